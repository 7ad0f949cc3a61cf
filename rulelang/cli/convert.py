"""`rulelang convert`."""

import sys

import click

from rulelang.cli import console
from rulelang.errors import Source


@click.command()
@click.argument("file")
@console.output_option
@click.option(
    "--goal", metavar="NAME", help="Convert just what this decision of a DMN model needs."
)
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
    goal: str | None,
    dialect: str | None,
    block: str | None,
    strict: bool,
    encoding: str | None,
) -> None:
    """Turn a DMN model, or a fuzzy system, into rules."""
    from rulelang.importers import conversion
    from rulelang.importers.dmn.model import text_in

    if file == "-":
        text = text_in(sys.stdin.buffer, "standard input", encoding)
        result = conversion.convert_source(Source("<stdin>", text), dialect, block, strict, goal)
    else:
        result = conversion.convert(
            file, goal=goal, dialect=dialect, block=block, strict=strict, encoding=encoding
        )
    for note in result.notes:
        console.remark(str(note))
    console.write(result.text, output)
