"""Converts a decision model from DMN, or a fuzzy system from FLL, FIS or FCL."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from rulelang.base.collector import collector_paused
from rulelang.errors import Diagnostic, RuleError, RulelangError, Source
from rulelang.importers import dmn, fuzzy
from rulelang.importers.dmn.model import read_source
from rulelang.importers.messages import UNSUPPORTED
from rulelang.rulebase import RuleBase, loads


@dataclass(frozen=True)
class Conversion:
    text: str
    """The rule file, with the original's names and comments."""
    rules: RuleBase
    notes: tuple[Diagnostic, ...]
    """What was left out, assumed or behaves differently, each with its line in the original."""


def convert(
    path: str | os.PathLike[str],
    *,
    goal: str | None = None,
    dialect: str | None = None,
    block: str | None = None,
    strict: bool = False,
    encoding: str | None = None,
) -> Conversion:
    """Read a DMN, FLL, FIS or FCL file as rules that give the same results.

    Args:
        path: The file.
        goal: One decision of a DMN model, to convert just what it needs.
        dialect: The tool whose meaning the file has.
        block: One of an FCL file's function blocks.
        strict: Whether to refuse inputs outside their ranges and drop defaults, so that gaps show.
        encoding: The file's, if it is not Unicode or Windows-1252.

    Returns:
        The rule text, its rule base, and notes on what could not be kept exactly.

    Raises:
        RuleError: Something is broken or cannot be said, on the line that it names.
    """
    source = read_source(Path(path), encoding)
    return convert_source(source, dialect, block, strict, goal, Path(path).parent)


@collector_paused()
def convert_source(
    source: Source,
    dialect: str | None,
    block: str | None,
    strict: bool,
    goal: str | None = None,
    folder: Path | None = None,
) -> Conversion:
    # Old Windows editors end a file with Ctrl-Z.
    source = Source(source.name, source.text.rstrip("\x1a\x00"))
    if source.name.lower().endswith(".dmn") or re.match(r"\s*<", source.text):
        if dialect or block or strict:
            raise RulelangError("a DMN model takes no dialect, block or strict")
        return Conversion(*dmn.to_rules(source, folder, goal))
    if goal is not None:
        raise RulelangError("only a DMN model has decisions to choose a goal from")
    draft = fuzzy.to_rules(source, dialect, block, strict)
    try:
        return Conversion(draft.text, loads(draft.text, name="<converted>"), draft.notes)
    except RuleError as error:
        placed = (
            replace(each, code=UNSUPPORTED, span=draft.origins[each.line - 1])
            for each in error.diagnostics
        )
        raise RuleError(list(dict.fromkeys(placed))) from None
