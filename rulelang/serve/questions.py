"""What the page asks of a consultation's inputs, lists among them, and the answers so far.

A session keeps a list item by item, under names such as `count(lines)` and `lines[2].price`, and
the page asks for each in turn. But a list of listed values, in which a repeat changes nothing, is
one question with a box to tick for each value.
"""

from dataclasses import replace
from typing import Any

from rulelang.checker.dependencies import all_nodes
from rulelang.checker.program import Program, Query, Total, Variable, place_of
from rulelang.consult import Session
from rulelang.explain.asking import why_ask
from rulelang.explain.nodes import Explanation
from rulelang.runtime.items import LENGTH, length_name
from rulelang.values import Category, List

_COUNTING = ("count", "sum", "mean")


def question_for(session: Session, name: str | None) -> Variable | None:
    """The input behind a name, called by the name that its answer has; None if there is none."""
    program = session.rules.program
    for listed in program.list_names:
        place = place_of(name)
        is_whole = name in (listed, length_name(listed))
        if (is_whole or (place and place[1] == listed)) and _is_ticked(program, listed):
            return program.variables[listed]
        if is_whole:
            return replace(program.variables[listed], name=length_name(listed), domain=LENGTH)
    variable = session.input(name) if name is not None else None
    return replace(variable, name=name) if variable and name else variable


def _is_ticked(program: Program, listed: str) -> bool:
    domain = program.variables[listed].domain
    item = domain.fields.get("") if isinstance(domain, List) else None
    if not isinstance(item, Category) or item.is_text or not item.by_text:
        return False
    return not any(
        (isinstance(each, Total) and each.list == listed and each.function in _COUNTING)
        or (isinstance(each, Query) and (each.name, each.operator) == (listed, "count"))
        for each in all_nodes(program)
    )


def reason_for_asking(session: Session) -> Explanation:
    """The rules through which the session's next question bears on its goal."""
    assert session.question and session.asking_for
    name = _lists(session).get(session.question.name, session.question.name)
    return why_ask(session.result.evaluation, session.asking_for, name)


def _lists(session: Session) -> dict[str, str]:
    """Each list by the name of its length. To the rules, the length is the list."""
    return {length_name(name): name for name in session.rules.program.list_names}


def answers_of(session: Session) -> dict[str, Any]:
    """The answers that the result rests on, as the session keeps them."""
    case, lists = session.result.evaluation.case, _lists(session)
    return {name: case[lists.get(name, name)] for name in session.used}


def answered(session: Session) -> list[tuple[Variable, Any]]:
    """Each question that was answered, with its answer."""
    rows, whole = {}, session.result.case
    for name, value in answers_of(session).items():
        if variable := question_for(session, name):
            is_list = isinstance(variable.domain, List)
            rows[variable.name] = variable, whole[variable.name] if is_list else value
    return list(rows.values())
