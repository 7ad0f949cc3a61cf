"""The JSON endpoints: /run, /explain and /next. `openapi.py` describes what they take and give."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import PurePath
from typing import Any, TypeAlias

from pydantic_core import from_json, to_json
from starlette.requests import Request
from starlette.responses import Response

from rulelang.base import limits
from rulelang.consult import Session
from rulelang.errors import CaseError
from rulelang.result import Result
from rulelang.rulebase import RuleBase
from rulelang.runtime.cases import cleaned
from rulelang.runtime.items import flattened
from rulelang.serve.questions import reason_for_asking
from rulelang.serve.rule_file import RuleFile

Document: TypeAlias = dict[str, Any]
_FEW_ITEMS = 64


class Refusal(Exception):
    """A request that cannot be answered. `place` says which `field` of which `case` is at fault."""

    def __init__(self, status: int, message: str, **place: str | int) -> None:
        self.status = status
        self.body: dict[str, str | int] = {"error": message, **place}


def json_response(document: object, status: int = 200) -> Response:
    return Response(to_json(document, inf_nan_mode="null"), status, None, "application/json")


async def run(file: RuleFile, request: Request) -> Response:
    """The results of one case, or of each case in an array."""
    body = await _read_json(request)
    # A reload during an array must not change the rules halfway.
    rules, stamp = file.rules, {"rules_hash": file.hash}
    if not isinstance(body, list):
        return json_response(await _answer(_results, rules, body) | stamp)
    if len(body) > limits.REQUEST_CASES:
        raise Refusal(413, f"a request may have at most {limits.REQUEST_CASES:,} cases")
    documents = []
    for position, case in enumerate(body):
        try:
            documents.append(await _answer(_results, rules, case) | stamp)
        except Refusal as refusal:
            refusal.body["case"] = position
            raise
        await asyncio.sleep(0)  # Other clients are served between the cases.
    return json_response(documents)


def _results(rules: RuleBase, case: Any) -> Document:
    return _run_case(rules, case).to_dict()


async def explain(file: RuleFile, request: Request) -> Response:
    """For each goal, the explanation as text and as a tree."""
    case, stamp = await _read_json(request), {"rules_hash": file.hash}
    work = partial(_explanations, goal_of(request, file.rules))
    return json_response(await _answer(work, file.rules, case) | stamp)


def _explanations(goal: str | None, rules: RuleBase, case: Any) -> Document:
    result = _run_case(rules, case)
    stories = {name: result.explain(name) for name in ([goal] if goal else rules.reported)}
    explanations = {
        name: {"text": str(story), "tree": _without_folders(story.to_dict())}
        for name, story in stories.items()
    }
    return {"explanations": explanations}


async def next_question(file: RuleFile, request: Request) -> Response:
    """The question that a consultation would ask next, or null when no answer matters."""
    case, stamp = await _read_json(request), {"rules_hash": file.hash}
    work = partial(_question, file.session, goal_of(request, file.rules))
    return json_response(await _answer(work, file.rules, case) | stamp)


def _question(start: Session, goal: str | None, rules: RuleBase, case: Any) -> Document:
    _check_fields(rules, case)
    session = start.fork(start.checked(case), goal)
    if not session.goals:
        raise Refusal(422, "the rules have no output, so name a goal", field="goal")
    if not session.question:
        return {"question": None}
    question = {
        "input": session.question.name,
        "text": session.question.question or f"{session.question.name}?",
        "goal": session.asking_for,
        "why": str(reason_for_asking(session)),
    }
    return {"question": question}


async def _answer(
    work: Callable[[RuleBase, Any], Document], rules: RuleBase, case: Any
) -> Document:
    """Long lists take seconds, so a thread works on them while other clients are served."""
    if not isinstance(case, dict):
        raise Refusal(422, "a case must be a JSON object that maps inputs to their values")
    try:
        if lists := rules.program.list_names:
            flat = flattened(rules.program, case)
            items = sum(flat.get(name) or 0 for name in lists)
            if items > limits.UNROLLED_ITEMS:
                raise Refusal(413, f"a case may have at most {limits.UNROLLED_ITEMS:,} items")
            if items > _FEW_ITEMS:
                return await asyncio.to_thread(work, rules, case)
        return work(rules, case)
    except CaseError as error:
        for field, fault in error.fields.items():
            raise Refusal(422, fault, field=field) from None
        raise Refusal(422, str(error)) from None


def goal_of(request: Request, rules: RuleBase) -> str | None:
    """The variable that `?goal=` names, if there is one. Raises Refusal if the rules lack it."""
    goal = request.query_params.get("goal") or None
    try:
        if goal:
            rules.circuit.port(goal)
    except CaseError as error:
        raise Refusal(422, str(error), field="goal") from None
    return goal


async def _read_json(request: Request) -> Any:
    try:
        return from_json(await request.body(), allow_inf_nan=False, cache_strings=False)
    except ValueError as error:
        raise Refusal(400, f"the body is not JSON: {error}") from None


def _run_case(rules: RuleBase, case: dict[str, Any]) -> Result:
    # Refusing extra keys in `run` would look up a hint for each, and a body can hold thousands.
    program = rules.program
    if program.list_names or not case.keys() <= rules.inputs.keys():
        found = map(program.variable, flattened(program, case))
        if not all(each and each.is_input for each in found):
            _check_fields(rules, case)
    return rules.run(case, extra="ignore")


def _check_fields(rules: RuleBase, case: dict[str, Any]) -> None:
    """Raises CaseError for the first field that is no input, or whose value does not fit it."""
    for name, value in flattened(rules.program, case).items():
        if name not in rules.program.list_names:
            cleaned(rules.program, {name: value}, ignore_extra=False)


def _without_folders(node: dict[str, Any]) -> dict[str, Any]:
    """Where the server keeps its files is no business of a client's."""
    if "file" in node:
        node["file"] = PurePath(node["file"]).name
    return node | {"children": [_without_folders(child) for child in node["children"]]}
