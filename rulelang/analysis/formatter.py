"""The canonical layout of a rule file."""

import os
from dataclasses import replace
from pathlib import Path

from rulelang.base import limits
from rulelang.base.files import read_text, rewrite_text
from rulelang.checker import check
from rulelang.checker.warnings import HYPHENATED
from rulelang.errors import RulelangError, Source
from rulelang.syntax import tree
from rulelang.syntax.parser import parse
from rulelang.syntax.printer import print_file
from rulelang.tables.memory import read_named


def format_text(
    text: str, folder: str | os.PathLike[str] | None = None, name: str = "<text>"
) -> str:
    """Put rule text in the canonical layout.

    Args:
        text: The rules.
        folder: Where `use` looks; by default the current folder.
        name: What diagnostics call the text.

    Returns:
        The new text.

    Raises:
        RuleError: It has mistakes, which `.diagnostics` lists.
    """
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    file, program = check(Source(name, text), None, Path(folder or ""), read_named)
    # With spaces, a word such as low-risk would lose its warning and look meant as arithmetic.
    words = (each.span for each in program.warnings if each.code == HYPHENATED)
    kept = {span: tree.Literal(0.0, span.text, span=span) for span in words}
    printed = print_file(
        replace(file, statements=tree.replaced(file.statements, kept)) if kept else file
    )
    if printed != text:
        # A formatter rewrites people's files, so it reads its own work back first.
        again = parse(Source(name, printed))
        comments = [[each.text.rstrip() for each in one.comments] for one in (file, again.file)]
        if again.errors or again.file != file or comments[0] != comments[1]:
            raise RulelangError(f"cannot format {name} without changing it; please report this")
    return printed


def format_file(path: str | os.PathLike[str], write: bool = True) -> bool:
    """Put a rule file in the canonical layout. It keeps its encoding and its line ends.

    Args:
        path: The file.
        write: Whether to rewrite it, and not just to look.

    Returns:
        Whether it was out of layout.

    Raises:
        RuleError: It has mistakes, which `.diagnostics` lists.
    """
    path = Path(path)
    text = read_text(path, limits.FILE_CHARACTERS)
    printed = format_text(text, path.parent, str(path))
    if printed != text and write:
        rewrite_text(path, printed)
    return printed != text
