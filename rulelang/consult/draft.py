"""The rule text of a consultation: a file, if there is one, and what has been typed since."""

import os
from pathlib import Path

from rulelang.base import limits
from rulelang.base.files import is_same_file, read_text, replacing, rewrite_text
from rulelang.errors import Diagnostic, FileError, RuleError
from rulelang.rulebase import RuleBase, dumps, loads

# Mistakes that a later statement can mend, so that statements may be typed in any order.
_MENDABLE = ("unknown-name", "never-read", "needs-domain", "outside-domain", "bad-option")


class Draft:
    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.typed: list[str] = []
        """Statements that are in no file yet."""
        self.open_errors: tuple[Diagnostic, ...] = ()
        self._saved = self._read()
        self.rules = self._load(self._saved)

    @property
    def text(self) -> str:
        return _joined(self._saved, self.typed)

    def add(self, statement: str) -> list[Diagnostic]:
        """The doubts that it raises. Raises RuleError, and keeps nothing, if it is a mistake."""
        start = len(self.text)
        known = {(each.code, each.message) for each in self.open_errors}
        try:
            self.rules, self.open_errors = self._load(_joined(self.text, [statement])), ()
        except RuleError as error:
            new = [each for each in error.diagnostics if (each.code, each.message) not in known]
            if not all(each.code in _MENDABLE and not _is_typo(each, start) for each in new):
                raise RuleError(new) from None
            self.open_errors = error.diagnostics
        self.typed.append(statement)
        doubts = [each for each in self.rules.warnings if each.span.start >= start]
        return list(self.open_errors) or [
            each for each in doubts if not each.code.startswith(("unused", "no-rules"))
        ]

    def restore(self, typed: list[str]) -> None:
        if typed != self.typed:
            self.typed = list(typed)
            try:
                self.rules, self.open_errors = self._load(self.text), ()
            except RuleError as error:
                self.open_errors = error.diagnostics

    def reload(self) -> None:
        """Raises, and changes nothing, if the file now has mistakes."""
        saved = self._read()
        self.rules = self._load(_joined(saved, self.typed))
        self._saved, self.open_errors = saved, ()

    def save(self, path: Path, overwrite: bool) -> None:
        is_own = self.path is not None and path.resolve() == self.path.resolve()
        if path.exists() and not (is_own or overwrite):
            raise FileError(f"{path} exists; choose another name, or type: save over {path}")
        # Whatever an editor has changed in the file meanwhile stays.
        text = _joined(self._read() if is_own and path.exists() else self._saved, self.typed)
        here = self.path.parent if self.path else Path()
        has_paths = any(getattr(each, "path", None) for each in self.rules.file.statements)
        if path.parent.resolve() != here.resolve() and has_paths and not self.open_errors:
            text = dumps(self.rules, path.parent)
        if is_own and path.exists():
            rewrite_text(path, text)
        else:
            self.refuse_to_overwrite(path)
            with replacing(path, in_place=True) as file:
                file.write(text.encode())
        self.path, self._saved, self.typed = path, text, []

    def refuse_to_overwrite(self, path: Path) -> None:
        """Raise if the rules are read from this file."""
        if any(is_same_file(path, each) for each in (self.path or "", *self.rules.program.files)):
            raise FileError(f"the rules are read from {path}; choose another name")

    def rescue(self, folder: Path) -> Path:
        """Save under a name that no file has."""
        names = (f"unsaved{f'-{number}' * (number > 1)}.rules" for number in range(1, 10**6))
        path = next(folder / name for name in names if not os.path.lexists(folder / name))
        self.save(path, overwrite=False)
        return path

    def _read(self) -> str:
        return read_text(self.path, limits.FILE_CHARACTERS) if self.path else ""

    def _load(self, text: str) -> RuleBase:
        return loads(text, self.path and self.path.parent, str(self.path or "typed"))


def _joined(text: str, statements: list[str]) -> str:
    ended = text if text.endswith("\n") or not text or not statements else text + "\n"
    return ended + "".join(statement + "\n" for statement in statements)


def _is_typo(error: Diagnostic, start: int) -> bool:
    is_fixed_domain = error.code in ("outside-domain", "bad-option") and "suit" not in error.message
    return error.span.start >= start and (error.hint.startswith("did you mean") or is_fixed_domain)
