"""The JSON endpoints: /run, /explain and /next. `openapi.py` describes what they take and give."""

import asyncio
from pathlib import PurePath
from typing import Any

from pydantic_core import from_json, to_json
from starlette.requests import Request
from starlette.responses import Response

from rulelang.base import limits
from rulelang.errors import CaseError
from rulelang.explain.asking import why_ask
from rulelang.result import Result
from rulelang.rulebase import RuleBase
from rulelang.serve.rule_file import RuleFile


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
        return json_response(_run_case(rules, body).to_dict() | stamp)
    if len(body) > limits.REQUEST_CASES:
        raise Refusal(413, f"a request may have at most {limits.REQUEST_CASES:,} cases")
    documents = []
    for position, case in enumerate(body):
        try:
            documents.append(_run_case(rules, case).to_dict() | stamp)
        except Refusal as refusal:
            refusal.body["case"] = position
            raise
        await asyncio.sleep(0)  # Other clients are served between the cases.
    return json_response(documents)


async def explain(file: RuleFile, request: Request) -> Response:
    """For each goal, the explanation as text and as a tree."""
    case = await _read_json(request)
    goal = goal_of(request, file.rules)
    result = _run_case(file.rules, case)
    stories = {name: result.explain(name) for name in ([goal] if goal else file.rules.reported)}
    explanations = {
        name: {"text": str(story), "tree": _without_folders(story.to_dict())}
        for name, story in stories.items()
    }
    return json_response({"explanations": explanations, "rules_hash": file.hash})


async def next_question(file: RuleFile, request: Request) -> Response:
    """The question that a consultation would ask next, or null when no answer matters."""
    case = await _read_json(request)
    goal = goal_of(request, file.rules)
    _check_fields(file.rules, case)
    session = file.session.fork(case, goal)
    if not session.goals:
        raise Refusal(422, "the rules have no output, so name a goal", field="goal")
    question = None
    if session.question and session.asking_for:
        name = session.question.name
        question = {
            "input": name,
            "text": session.question.question or f"{name}?",
            "goal": session.asking_for,
            "why": str(why_ask(session.result.evaluation, session.asking_for, name)),
        }
    return json_response({"question": question, "rules_hash": file.hash})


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


def _run_case(rules: RuleBase, case: Any) -> Result:
    try:
        # Refusing extra keys here would look up a hint for each, and a body can hold thousands.
        result = rules.run(case, extra="ignore")
    except CaseError as error:
        _check_fields(rules, case)
        raise Refusal(422, str(error)) from None
    if len(result.case) < len(case) or rules.program.records:
        _check_fields(rules, case)
    return result


def _check_fields(rules: RuleBase, case: Any) -> None:
    """Raises Refusal for the first field that is no input, or whose value does not fit it."""
    if not isinstance(case, dict):
        raise Refusal(422, "a case must be a JSON object that maps inputs to their values")
    for name, value in case.items():
        try:
            rules.runner.read({name: value}, ignore_extra=False)
        except CaseError as error:
            raise Refusal(422, str(error), field=name) from None


def _without_folders(node: dict[str, Any]) -> dict[str, Any]:
    """Where the server keeps its files is no business of a client's."""
    if "file" in node:
        node["file"] = PurePath(node["file"]).name
    return node | {"children": [_without_folders(child) for child in node["children"]]}
