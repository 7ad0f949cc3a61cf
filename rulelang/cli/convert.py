"""`rulelang convert`."""

import sys

import click

from rulelang.base import limits
from rulelang.base.files import text_of
from rulelang.cli import console
from rulelang.errors import Source


@click.command()
@click.argument("file")
@console.output_option
@click.option(
    "--dialect",
    type=click.Choice(["matlab", "octave", "iec", "jfuzzylogic", "fuzzylite"]),
    help="Whose meaning a FIS or FCL file has; by default, what the file suggests.",
)
@click.option("--block", metavar="NAME", help="Convert just this function block of an FCL file.")
@click.option(
    "--strict",
    is_flag=True,
    help="Declare the inputs' ranges and drop the outputs' defaults, so that check finds gaps.",
)
@console.encoding_option
def convert(
    file: str,
    output: str,
    dialect: str | None,
    block: str | None,
    strict: bool,
    encoding: str | None,
) -> None:
    """Turn a fuzzy system in FLL, FIS or FCL into rules."""
    from rulelang.importers import conversion

    if file == "-":
        text = text_of(sys.stdin.buffer, "standard input", limits.FILE_CHARACTERS, encoding)
        result = conversion.convert_source(Source("<stdin>", text), dialect, block, strict)
    else:
        result = conversion.convert(
            file, dialect=dialect, block=block, strict=strict, encoding=encoding
        )
    for note in result.notes:
        console.remark(str(note))
    console.write(result.text, output)
