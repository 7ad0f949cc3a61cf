"""The OpenAPI 3.1 document of the JSON endpoints, typed from the rules' declarations."""

import re
from typing import Any, TypeAlias

from rulelang.base import limits
from rulelang.checker.program import Variable
from rulelang.ir.circuit import STATUSES
from rulelang.rulebase import RuleBase
from rulelang.runtime.schema import json_schema

Schema: TypeAlias = dict[str, Any]
_TEXT, _NULL = {"type": "string"}, {"type": "null"}
_REFUSALS = {
    "400": "The body is not JSON.",
    "413": f"The body is over {limits.REQUEST_BYTES:,} bytes or {limits.REQUEST_CASES:,} cases,"
    f" or a case is over {limits.UNROLLED_ITEMS:,} items.",
    "422": "A field does not fit its input, or a result leaves its domain.",
}


def document(rules: RuleBase, title: str, version: str) -> Schema:
    """The document for a service of these `rules`, with this `title` and `version`."""
    case, result = _named("Case"), _named("Result")
    variables, lists = rules.program.variables, rules.program.lists
    goals = [name for name, each in variables.items() if each.concluded or name not in lists]
    goal = {"name": "goal", "in": "query", "schema": _one_of(goals)}
    paths = {
        "/run": _post(
            "run",
            "Infer a case, or each case of an array.",
            {"oneOf": [case, _array(case) | {"maxItems": limits.REQUEST_CASES}]},
            {"oneOf": [result, _array(result)]},
        ),
        "/explain": _post("explain", "Explain a case.", case, _named("Explanations"), goal),
        "/next": _post("next", "Choose the next question.", case, _named("Next"), goal),
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": title, "version": version},
        "paths": paths,
        "components": {"schemas": _schemas(rules)},
    }


def _schemas(rules: RuleBase) -> dict[str, Schema]:
    case = {key: value for key, value in rules.json_schema().items() if key != "$schema"}
    for name in map(re.escape, rules.program.list_names):
        # These are the names by which /next asks for a list, and takes the answers.
        length = {"type": ["integer", "null"], "minimum": 0}
        patterns = {rf"^count\({name}\)$": length, rf"^{name}\[[0-9]+\]": {}}
        case["patternProperties"] = case.get("patternProperties", {}) | patterns
    explanation = _record({"text": _TEXT, "tree": _named("Node")})
    node = dict.fromkeys(("kind", "text", "state", "note"), _TEXT)
    question = _record(dict.fromkeys(("input", "text", "goal", "why"), _TEXT))
    return {
        "Case": case,
        "Result": _result(rules),
        "Explanations": _record({"explanations": _mapping(explanation), "rules_hash": _TEXT}),
        "Node": _record(node | {"children": _array(_named("Node"))}),
        "Next": _record({"question": {"anyOf": [question, _NULL]}, "rules_hash": _TEXT}),
        "Error": _record({"error": _TEXT}, field=_TEXT, case={"type": "integer"}),
    }


def _result(rules: RuleBase) -> Schema:
    concluded = {name: rules.program.variables[name] for name in rules.program.concluded}
    values = {name: _value(rules, each) for name, each in concluded.items()}
    beliefs = _mapping({"type": "number", "minimum": 0, "maximum": 1})
    believed = (n for n, each in concluded.items() if each.priors and n not in rules.program.lists)
    always = {
        "values": _record(values),
        "status": _record(dict.fromkeys(concluded, _one_of([each.value for each in STATUSES]))),
        "probabilities": _record(dict.fromkeys(believed, beliefs)),
        "missing": _record(dict.fromkeys(concluded, _array(_TEXT))),
        "rules_hash": _TEXT,
    }
    return _record(always, causes=_mapping(_array(_TEXT)))


def _value(rules: RuleBase, variable: Variable) -> Schema:
    """A result has the variable's whole name as its key, and is a list if each item has one."""
    schema: Schema = json_schema({"": variable}, rules.program.variables)["properties"][""]
    if "sentinel" in variable.options:
        schema["anyOf"].append({"const": variable.default})
    is_list = variable.is_collected or variable.name in rules.program.lists
    return {"anyOf": [_array(schema), _NULL]} if is_list else schema


def _post(name: str, summary: str, body: Schema, answer: Schema, *parameters: Schema) -> Schema:
    refusals = {
        status: {"description": meaning, **_as_json(_named("Error"))}
        for status, meaning in _REFUSALS.items()
    }
    refusals["413"]["content"]["text/plain"] = {"schema": _TEXT}
    operation = {
        "operationId": name,
        "summary": summary,
        "parameters": list(parameters),
        "requestBody": {"required": True, **_as_json(body)},
        "responses": {"200": {"description": "The answer.", **_as_json(answer)}, **refusals},
    }
    return {"post": operation}


def _as_json(schema: Schema) -> Schema:
    return {"content": {"application/json": {"schema": schema}}}


def _named(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _one_of(texts: list[str]) -> Schema:
    return _TEXT | {"enum": texts}


def _array(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _mapping(values: Schema) -> Schema:
    return {"type": "object", "additionalProperties": values}


def _record(required: dict[str, Schema], **optional: Schema) -> Schema:
    return {"type": "object", "properties": required | optional, "required": list(required)}
