"""The consultation in a browser: plain forms, with no script, over a `consult.Session`.

Each screen posts back all the answers so far in a hidden field, so the server remembers nothing
and no answer is in a URL. Names and listed values travel as JSON, because a browser would change
the line breaks in them.
"""

import json
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from pydantic_core import from_json
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from rulelang.checker.program import Variable
from rulelang.consult import Session
from rulelang.consult.dialogue import is_unlisted
from rulelang.errors import CaseError, nearest
from rulelang.explain.asking import why_ask
from rulelang.report.explanation import page_values
from rulelang.report.page import render
from rulelang.serve import wording
from rulelang.serve.api import Refusal, goal_of
from rulelang.serve.rule_file import RuleFile
from rulelang.values import Value, quoted, show

_HEADERS = {"Content-Security-Policy": "form-action 'self'; frame-ancestors 'none'"}


class Prompt(NamedTuple):
    """A question to show, with the answer to fill in and what is wrong with that answer."""

    variable: Variable
    answer: str = ""
    objection: str = ""
    awaits_confirmation: bool = False
    """Whether sending the same answer again confirms it."""


async def consultation(file: RuleFile, request: Request) -> Response:
    """The next screen: a question, the result, or a list of goals if the rules have no output."""
    form = dict(parse_qsl((await request.body()).decode(errors="replace")))
    shared: dict[str, Any] = {"title": wording.label(file.path.stem), "wording": wording}
    try:
        session, prompt = _advance(file, goal_of(request, file.rules), form)
    except (CaseError, Refusal) as error:
        problem = error.body["error"] if isinstance(error, Refusal) else str(error)
        return HTMLResponse(render("start.html", problem=problem, **shared), 422, _HEADERS)
    result = session.result
    shared |= {
        "result": result,
        "goals": session.goals,
        "as_json": partial(json.dumps, default=str),
    }
    if prompt:
        is_next = prompt.variable is session.question
        goal = session.asking_for if is_next else None
        why = goal and why_ask(result.evaluation, goal, prompt.variable.name).tree
        text = render("question.html", prompt=prompt, goal=goal, why=why, **shared)
    elif session.goals:
        text = render("result.html", **page_values(result, session.goals), **shared)
    else:
        text = render("start.html", problem="", **shared)
    return HTMLResponse(text, 200, _HEADERS)


def _advance(
    file: RuleFile, goal: str | None, form: dict[str, str]
) -> tuple[Session, Prompt | None]:
    """Do what the form asks. Gives the consultation after that, and the question to show."""
    answers = _field(form, "answers", dict) or {}
    # After a reload, the input that the form speaks of may be gone.
    changing = file.rules.inputs.get(_field(form, "change", str))
    asked = file.rules.inputs.get(_field(form, "asked", str))
    prompt = None
    if changing:
        session = file.session.fork(answers, goal)
        earlier = session.result.case.get(changing.name)
        return session, Prompt(changing, "" if earlier is None else show(earlier))
    if asked:
        text = _field(form, "choice", str) or form.get("text", "").strip()
        try:
            value = None if "unknown" in form else _read_answer(asked, text)
            if is_unlisted(asked, value) and _field(form, "confirmed", str) != text:
                prompt = Prompt(
                    asked, text, _unlisted_warning(asked, text), awaits_confirmation=True
                )
            else:
                session = file.session.fork(answers | {asked.name: value}, goal)
        except CaseError as error:
            prompt = Prompt(asked, text, str(error))
    if prompt or not asked:
        session = file.session.fork(answers, goal)
    return session, prompt or (Prompt(session.question) if session.question else None)


def _field(form: dict[str, str], name: str, kind: type) -> Any:
    """The value of a field that holds JSON of this `kind`, or None if the form lacks it."""
    if name not in form:
        return None
    with suppress(ValueError):
        if isinstance(value := from_json(form[name], cache_strings=False), kind):
            return value
    raise CaseError("the form was damaged on its way")


def _read_answer(variable: Variable, text: str) -> Value | None:
    if not text:
        raise CaseError("Give an answer, or choose “I don’t know”.")
    try:
        return variable.domain.read(text)  # type: ignore[no-any-return]
    except ValueError as reason:
        raise CaseError(f"{quoted(text)} {reason}") from None


def _unlisted_warning(variable: Variable, text: str) -> str:
    meant = nearest(text, [value for value, _ in wording.choices(variable)])
    hint = f" Did you mean {quoted(meant)}?" if meant else ""
    return f"{quoted(text)} is not among the listed answers.{hint} To keep it, continue again."
