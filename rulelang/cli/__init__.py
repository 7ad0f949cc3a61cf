"""The command line. Only this package prints or prompts."""

import gc
import os
import signal
import sys
import threading
import warnings
from functools import cache
from importlib import import_module
from typing import Any

import click

from rulelang.base.files import protect_what_is_read
from rulelang.cli.console import FINDING, UNUSABLE, remark
from rulelang.errors import MissingColumnError, Remark, RuleError, RulelangError

_Groups = dict[str, dict[str, tuple[str, str]]]
"""Under each title, each command's module and summary."""


class _Commands(click.Group):
    """Lists its commands in groups, and imports a command's module only when it is wanted."""

    def __init__(self, name: str, groups: _Groups, **settings: Any) -> None:
        super().__init__(name, **settings)
        self._groups = groups
        self._modules = {name: each[0] for own in groups.values() for name, each in own.items()}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._modules)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if not (module := self._modules.get(cmd_name)):
            return super().get_command(ctx, cmd_name)
        return getattr(import_module(f"{__name__}.{module}"), cmd_name)  # type: ignore[no-any-return]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self._modules))
        for title, own in self._groups.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), each[1]) for name, each in own.items()])


_COMMANDS: _Groups = {
    "Start": {
        "run": ("run", "Run the rules on a table, or on one case."),
        "consult": ("consult", "Answer only the questions that matter."),
        "explain": ("explain", "Show how one case is decided."),
    },
    "Write": {
        "convert": ("convert", "Turn a DMN model or a fuzzy system into rules."),
        "library": ("library", "List the standard library, or print one of its files."),
        "lsp": ("lsp", "Be an editor's language server."),
    },
    "Review": {
        "check": ("check", "Report mistakes, gaps, conflicts and dead rules."),
        "test": ("test", "Run the tests of rule files."),
        "diff": ("diff", "Show who is treated differently by two versions."),
        "fmt": ("fmt", "Put rule files in the usual layout."),
        "score": ("score", "Compare the rules' results with a table's own columns."),
        "plot": ("plot", "Draw the results against one input or two, and the sets."),
    },
    "Learn": {
        "learn": ("", "Learn rules from a table."),
        "tune": ("genetic", "Fit the numbers in a rule file to a table."),
        "extract": ("backprop", "Write proved rules for a trained network."),
        "reducts": ("rough", "Find which few columns are enough to decide."),
        "sample": ("genetic", "Draw a table from fuzzy rules."),
    },
    "Deploy": {
        "serve": ("serve", "Answer over HTTP, and consult in a browser."),
        "compile": ("compile", "Write the rules as SQL, an ONNX model or a picture."),
    },
}
_LEARNERS: _Groups = {
    "For a class": {
        "itrule": ("itrule", "Probabilistic rules; the usual choice."),
        "scorecard": ("scorecard", "A points score that fits on a card."),
        "rough": ("rough", "Crisp rules over the few columns that decide."),
        "bp": ("backprop", "Crisp rules from a trained network."),
    },
    "For a number": {"fuzzy": ("fuzzy", "A base value, and fuzzy rules that add to it.")},
}
_learn = _Commands("learn", _LEARNERS, help="Learn rules from a table.")


@click.group(
    cls=_Commands,
    groups=_COMMANDS,
    commands=[_learn],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="rulelang")
def commands() -> None:
    """Check, run and explain crisp, fuzzy and probabilistic rules."""


class _WithoutPandas:
    """Arrow would spend a third of a second importing pandas, to ask if a list is a data frame."""

    def find_spec(self, fullname: str, path: object, target: object = None) -> None:
        if fullname == "pandas":
            raise ImportError(fullname)


def _print_remarks() -> None:
    say_once, show_warning = cache(remark), warnings.showwarning

    def show(message: Any, category: type[Warning], *details: Any) -> None:
        say_once(str(message)) if category is Remark else show_warning(message, category, *details)

    warnings.simplefilter("always", Remark)
    warnings.showwarning = show  # type: ignore[assignment]


def main() -> None:
    # Start-up is most of a short run, and a pool of BLAS threads would add to it.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.meta_path.insert(0, _WithoutPandas())
    # As an exception, a termination still removes a half-written file.
    for each in signal.Signals:
        if each.name in ("SIGTERM", "SIGHUP") and signal.getsignal(each) == signal.SIG_DFL:
            signal.signal(each, lambda number, _: sys.exit(128 + number))
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # The caller has closed it.
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    protect_what_is_read()
    _print_remarks()
    try:
        status = commands(prog_name="rulelang", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        status = UNUSABLE
    except (click.Abort, KeyboardInterrupt):
        remark("interrupted")
        status = 128 + signal.SIGINT
    except RuleError as error:
        remark(str(error))
        status = FINDING
    except MissingColumnError as error:
        remark(f"error: {error.advice(f'--missing {error.names[0]}')}")
        status = UNUSABLE
    except (RulelangError, OSError, MemoryError) as error:
        remark(f"error: {str(error) or 'out of memory'}")
        status = UNUSABLE
    except Exception as error:
        if os.environ.get("RULELANG_DEBUG"):
            raise
        remark(
            f"internal error: {error!r}\nplease report it; RULELANG_DEBUG=1 shows where it arose"
        )
        status = UNUSABLE
    if status == UNUSABLE:
        # What could not be written must not be tried again, with a traceback, at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if any(thread.daemon for thread in threading.enumerate()) and "z3" in sys.modules:
        # A solver that would not stop is still running, and an orderly exit would crash under it.
        sys.stderr.flush()
        os._exit(status or 0)
    gc.freeze()
    sys.exit(status)
