"""One small language for crisp, fuzzy and probabilistic rules."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rulelang.analysis.difference import diff
    from rulelang.analysis.formatter import format_file, format_text
    from rulelang.analysis.library import library
    from rulelang.analysis.review import review
    from rulelang.analysis.revisions import load_revision
    from rulelang.analysis.rows import diff_table
    from rulelang.errors import CaseError, Diagnostic, FileError, RuleError, RulelangError
    from rulelang.importers.conversion import convert
    from rulelang.ir.circuit import Status
    from rulelang.result import Result
    from rulelang.rulebase import RuleBase, dumps, load, loads
    from rulelang.runtime.cluster.files import run_files
    from rulelang.runtime.files import run_file
    from rulelang.scoring import cross_validate, score
    from rulelang.tables.source import TableFile
    from rulelang.testing import run_suite, run_tests

__all__ = [
    "CaseError",
    "Diagnostic",
    "FileError",
    "Result",
    "RuleBase",
    "RuleError",
    "RulelangError",
    "Status",
    "TableFile",
    "convert",
    "cross_validate",
    "diff",
    "diff_table",
    "dumps",
    "format_file",
    "format_text",
    "library",
    "load",
    "load_revision",
    "loads",
    "review",
    "run_file",
    "run_files",
    "run_suite",
    "run_tests",
    "score",
]

# Imported on first use: one case need not wait for NumPy, and a command catches Ctrl-C sooner.
_NAMES = {
    "analysis.difference": "diff",
    "analysis.formatter": "format_file format_text",
    "analysis.library": "library",
    "analysis.review": "review",
    "analysis.revisions": "load_revision",
    "analysis.rows": "diff_table",
    "runtime.files": "run_file",
    "ir.circuit": "Status",
    "runtime.cluster.files": "run_files",
    "importers.conversion": "convert",
    "errors": "CaseError Diagnostic FileError RuleError RulelangError",
    "result": "Result",
    "rulebase": "RuleBase dumps load loads",
    "scoring": "cross_validate score",
    "tables.source": "TableFile",
    "testing": "run_suite run_tests",
}


def __getattr__(name: str) -> object:
    if name == "learn":
        return import_module("rulelang.learn")
    for module, names in _NAMES.items():
        if name in names.split():
            return globals().setdefault(name, getattr(import_module(f"rulelang.{module}"), name))
    raise AttributeError(f"module 'rulelang' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__all__, "learn"]
