"""A consultation's case as a JSON file, and as a `test` statement."""

import json
from pathlib import Path

from rulelang.base import limits
from rulelang.base.files import read_text, replacing
from rulelang.consult.session import Session
from rulelang.errors import CaseError, FileError
from rulelang.ir.circuit import Status
from rulelang.syntax import tree
from rulelang.syntax.printer import print_file
from rulelang.values import Value, for_json


def save_case(session: Session, path: Path, overwrite: bool) -> None:
    names = {*session.rules.inputs, *session.answers}
    old = saved_case(path) if path.exists() and not overwrite else {}
    if old is None or not old.keys() <= names:
        raise FileError(f"{path} exists and is not a case; rename, or type: save over {path}")
    session.draft.refuse_to_overwrite(path)
    with replacing(path, in_place=True) as file:
        file.write(json.dumps(for_json(session.answers), indent=2).encode() + b"\n")


def saved_case(path: Path) -> dict[str, Value | None] | None:
    try:
        case = json.loads(read_text(path, limits.FILE_CHARACTERS))
    except (ValueError, RecursionError):
        return None
    is_flat = isinstance(case, dict) and not any(
        isinstance(each, dict | list) for each in case.values()
    )
    return case if is_flat else None


def test_statement(session: Session, title: str) -> str:
    result, rules = session.result, session.rules
    expected = [
        tree.Infix(
            ("is" if result[name] is None else "=",), (tree.Name(name), tree.Literal(result[name]))
        )
        for name in session.goals or rules.reported
        if result.status(name) in (Status.DECIDED, Status.UNKNOWN)
    ]
    if not expected:
        raise CaseError("a test expects a value or 'unknown', and this case ends in neither")
    given = tuple(
        tree.Assignment(tree.Name(name), tree.Literal(value)) for name, value in result.case.items()
    )
    expect = (
        expected[0]
        if len(expected) == 1
        else tree.Infix(("and",) * (len(expected) - 1), tuple(expected))
    )
    return print_file(
        tree.File((tree.Test(title or f"case {len(rules.program.tests) + 1}", given, expect),))
    ).rstrip()
