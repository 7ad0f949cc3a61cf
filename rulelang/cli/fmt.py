"""`rulelang fmt`."""

import io
import sys

import click

from rulelang.analysis.formatter import format_file, format_text
from rulelang.base import limits
from rulelang.base.files import saved_like, text_of
from rulelang.cli import console
from rulelang.cli.check import annotation, format_option, rule_files, show_diagnostic
from rulelang.errors import RuleError, RulelangError, counted


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option("--check", "only_check", is_flag=True, help="Change nothing; fail if it would.")
@format_option
def fmt(files: tuple[str, ...], only_check: bool, style: str) -> int:
    """Put rule files, or folders of them, in the canonical layout. `-` is a filter."""
    changed = kept = status = 0
    for file in rule_files(files):
        try:
            differs = _filter(only_check) if file == "-" else format_file(file, not only_check)
        except RuleError as error:
            say = console.remark if style == "text" else console.emit
            say("\n".join(show_diagnostic(each, style) for each in error.diagnostics))
            console.remark(f"{file} has errors, so it was left as it is")
            status = max(status, console.FINDING)
            continue
        except RulelangError as error:
            console.remark(f"error: {error}")
            status = console.UNUSABLE
            continue
        changed, kept = changed + differs, kept + (not differs)
        if differs and only_check:
            note = annotation("error", "layout", "run: rulelang fmt", file)
            console.emit(f"would format {file}" if style == "text" else note)
        elif differs and file != "-":
            console.remark(f"formatted {file}")
    if files != ("-",):
        verb = "to format" if only_check else "formatted"
        console.remark(f"{counted(changed, 'file')} {verb}, {kept} in order")
    return status or (console.FINDING if changed and only_check else 0)


def _filter(only_check: bool) -> bool:
    original = sys.stdin.buffer.read(limits.FILE_CHARACTERS + 1)
    text = text_of(io.BytesIO(original), "standard input", limits.FILE_CHARACTERS)
    printed = format_text(text, name="<stdin>")
    if not only_check:
        sys.stdout.buffer.write(saved_like(original, printed, "standard input"))
    return printed != text
