"""Works a FEEL expression out symbolically: names stand for rule expressions, not for values.

A knowledge model is written out where it is called, and a record is a `dict` of its fields.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from math import isfinite
from typing import Any

from lark import Tree

from rulelang.errors import suggestion
from rulelang.importers.dmn import feel
from rulelang.importers.dmn import operators as op
from rulelang.importers.dmn import values as v
from rulelang.importers.dmn.choices import choose, covers, only_if
from rulelang.importers.dmn.draft import Draft, Row, Rules
from rulelang.importers.dmn.functions import BUILT_IN, field_of, indexed, temporal
from rulelang.importers.dmn.inputs import KINDS, LIST, alike, items, scalar, typed
from rulelang.importers.dmn.model import ANY, INTEGER, Element, Model, Type, blaming
from rulelang.importers.dmn.values import NULL, TRUE, Items, Refusal, Scalar, Untyped, Value
from rulelang.importers.trees import walk
from rulelang.syntax import tree
from rulelang.syntax.words import unquote
from rulelang.values.spelling import loses_digits

SPARE_STEPS, MOST_TERMS = 100_000, 10_000
# These are JUEL's, and would pass for part of a name with spaces.
_OPERATOR_WORDS = {"?", "not", "empty", "eq", "ne", "lt", "le", "gt", "ge", "div", "mod"}
_METHODS = {"startsWith": "starts with", "endsWith": "ends with", "contains": "contains"}


@dataclass(frozen=True)
class Scope:
    model: Model
    names: Mapping[str, Value]
    implies_inputs: bool = False
    """Whether any other name is an input."""
    item: Untyped | None = None
    """In a filter on an untyped list, any other name is a field of this."""

    def extended(self, names: Mapping[str, Value]) -> "Scope":
        return replace(self, names={**self.names, **names})


class Evaluator:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self._steps = -len(draft.origin.span.source.text)
        self._allowed: dict[tuple[Element, Scalar], tree.Expression] = {}

    def boxed(self, element: Element, scope: Scope, name: str) -> Value:
        """An expression that is XML, not text."""
        raise NotImplementedError

    def step(self, count: int) -> None:
        """Count terms as they are written out, since calls can double them at each level."""
        self._steps += count
        if self._steps > SPARE_STEPS:
            raise Refusal(f"written out, the model grows by more than {SPARE_STEPS:,} terms")

    def parsed(self, element: Element, scope: Scope) -> list[Any]:
        """The expressions in an element's text: none, one, or several with commas."""
        language = element["expressionLanguage"] or element.model.root["expressionLanguage"]
        text = re.sub(r"(?s)^[$#]\{(.*)\}$", r"\1", element.text())
        if element.first("importedValues"):
            raise Refusal("its values are in another file")
        if text in ("", "-"):
            return []
        if not re.search(r"(?i)feel|^juel$|^$", language):
            raise Refusal(f"it is a script in {language}")
        # Flowable leaves the subject out before a method, as in .startsWith("a").
        text = re.sub(r"^(?=\.[a-z])", "?", text)
        text = re.sub(r"^(\W*)date:toDate\(", r"\1date(", text)
        return feel.parse(text, scope.names, scope.model.fields).children

    def tested(
        self, subject: Value, tests: Sequence[Any], scope: Scope, own: str = "?"
    ) -> tree.Expression:
        """The condition that unary tests hold. The subject is called `?`, and also `own`."""
        match tests:
            case [Tree("call", [Tree("name", ["not"]), *inner])] if not _mentions(tests[0], own):
                return v.negated(self.tested(subject, inner, scope, own))
        results = []
        for test in tests:
            value = self.value(test, scope.extended({"?": subject, own: subject}))
            is_condition = isinstance(value, Scalar) and value.kind == v.BOOL
            is_other = isinstance(subject, Scalar) and subject.kind != v.BOOL
            if is_condition and (
                _mentions(test, own) or (is_other and test.data not in ("true", "false"))
            ):
                results.append(scalar(self.draft, value, v.BOOL))
            else:
                results.append(op.passes(self.draft, subject, value))
        return v.factored(op.either(results).holds, subject) if results else TRUE

    def allows(self, allowed: Element | None, value: Scalar) -> tree.Expression:
        """The condition that a value is among these allowed values."""
        if allowed is None or value == NULL:
            return TRUE
        scope, present = Scope(allowed.model, {}), replace(value, known=TRUE)
        if (key := (allowed, value)) not in self._allowed:
            with blaming(allowed, allowed.text()):
                tests = [each for each in self.parsed(allowed, scope) if each.data != "null"]
                test = self.tested(present, tests, scope)
            self._allowed[key] = (
                TRUE if covers([[test]], [present]) else v.all_of([value.known, test])
            )
        return self._allowed[key]

    def restricted(self, value: Scalar, allowed: Element | None) -> Scalar:
        """A value that is not allowed is an error in DMN, so what reads it is left unknown."""
        if (condition := self.allows(allowed, value)) == TRUE:
            return value
        draft, name = self.draft, f"allowed {getattr(value.node, 'text', 'value')}"
        if value.kind == v.TEXT:
            # A text with no rule would just equal nothing, so here it is an error as well.
            test = self.allows(allowed, replace(value, known=TRUE, values=None))
            if not (texts := v.domain(test)[0]):
                raise Refusal(f"rules can only list the values that '{name}' may have")
            return draft.define(draft.reserve(name), replace(value, values=texts))
        rules = Rules([Row([condition], value)], "any")
        checked = scalar(draft, choose(draft, draft.reserve(name), rules))
        draft.variables[next(iter(rules.conclusions))].remarks = ["allow: gap"]
        return replace(checked, known=value.known)

    def conformed(self, value: Value, wanted: Type, name: str = "") -> Value:
        """DMN makes null of a value that its type does not allow."""
        if wanted.is_list or isinstance(value, Items | v.Unusable):
            return value
        if isinstance(value, dict) and wanted.fields:
            kept = (wanted.fields.get(key, Type(ANY)) for key in value)
            pairs = zip(value.items(), kept, strict=True)
            return {key: self.conformed(e, t, name and f"{name}.{key}") for (key, e), t in pairs}
        if wanted.is_timed and getattr(value, "kind", "") in (v.TEXT, v.DATE, v.NUMBER):
            raise Refusal(f"its type is {wanted.kind}, and rules have no times of day")
        if wanted.kind not in KINDS:
            return value
        value = typed(self.draft, value, wanted.kind)
        if value == NULL:
            return NULL
        value = scalar(self.draft, value, wanted.kind.replace(INTEGER, v.NUMBER))
        condition = self.allows(wanted.allowed, value)
        if condition != TRUE and name in self.draft.variables:
            self.draft.facts.restricted.add(self.draft.origin.name)
        return only_if(self.draft, name, condition, value)

    def value(self, node: Any, scope: Scope, name: str = "") -> Value:
        """`name` is for the variable, if the result needs one."""
        if isinstance(node, Element):
            return self.boxed(node, scope, name)
        result = typed(self.draft, self._value(node, scope, name))
        parts = (result.node, result.known, result.holds) if isinstance(result, Scalar) else ()
        size = sum(1 for _ in islice(walk(*parts), 3 * MOST_TERMS))
        if size == 3 * MOST_TERMS:
            raise Refusal(f"written out, it has more than {MOST_TERMS:,} terms")
        self.step(len(result.parts) + 1 if isinstance(result, Items) else 1 + size // 10)
        return result

    def _value(self, node: Any, scope: Scope, name: str) -> Value:
        draft, children = self.draft, node.children

        def value(child: Any) -> Value:
            return self.value(child, scope)

        match node.data, children:
            case "number", [digits]:
                if not isfinite(float(digits)) or (digits.isdigit() and loses_digits(digits)):
                    raise Refusal(f"{digits} has more digits than a number holds")
                return v.literal(float(digits))
            case "string", [token]:
                return v.literal(unquote(re.sub(r"\\(.)", _escape, token)))
            case "temporal", [token]:
                return temporal(token[1:-1])
            case "true" | "false" | "null" as word, _:
                return NULL if word == "null" else v.literal(word == "true")
            case "name", _:
                return self._named(feel.name_of(node), scope)
            case "path", [base, key]:
                return self._field(value(base), feel.name_of(key))
            case "sum" | "product" | "power", [first, *rest]:
                result = value(first)
                for sign, right in zip(rest[::2], rest[1::2], strict=True):
                    result = op.calculate(draft, result, str(sign).replace("**", "^"), value(right))
                return result
            case "negative", [_, operand]:
                return op.negative(scalar(draft, value(operand), guess=v.NUMBER))
            case "not", [operand]:
                return v.negation(scalar(draft, value(operand), v.BOOL))
            case "and" | "or" as word, _:
                operands = [scalar(draft, value(each), v.BOOL) for each in children]
                return v.connected(True, operands) if word == "and" else op.either(operands)
            case "compare", [left, sign, right]:
                return op.compare(draft, value(left), str(sign).replace("==", "="), value(right))
            case "unary_test", [sign, end]:
                return v.Test([(str(sign).replace("==", "="), value(end))])
            case "range", [opening, low, _, high, closing]:
                above, below = ">" + "=" * (opening == "["), "<" + "=" * (closing == "]")
                return v.Test([(above, value(low)), (below, value(high))])
            case "between", [subject, low, high]:
                ends = v.Test([(">=", value(low)), ("<=", value(high))])
                return op.passes(draft, value(subject), ends)
            case "in", [subject, test]:
                return op.passes(draft, value(subject), typed(draft, value(test), LIST))
            case "list", _:
                return Items([v.Part(value(each)) for each in children])
            case "context", _:
                return self._context(children, scope, name)
            case "if", _:
                return self._conditional(node, scope, name)
            case "filter", [base, test]:
                return self._filtered(items(draft, value(base)), test, scope)
            case "for" | "some" | "every" as word, [loops, body]:
                return self._loop(word, loops.children, body, scope)
            case "function", [*parameters, body]:
                names = (feel.name_of(each.children[0]) for each in parameters)
                return self.function(dict.fromkeys(names, Type(ANY)), body, scope)
            case "call", [callee, *arguments]:
                return self._call(callee, arguments, scope, name)
        raise Refusal(f"rules have no '{node.data.replace('_', ' ')}'")

    def _named(self, name: str, scope: Scope) -> Value:
        if name in scope.names:
            return scope.names[name]
        if scope.item:
            return self._field(scope.item, name)
        if scope.implies_inputs and not _OPERATOR_WORDS & set(name.split()):
            return Untyped(name)
        raise Refusal(
            f"'{name}' is not known here; {suggestion(name, scope.names, 'is it required?')}"
        )

    def _field(self, value: Value, key: str) -> Value:
        if isinstance(value := typed(self.draft, value), Untyped):
            return Untyped(f"{value.name}.{key}")
        if isinstance(value, Items):
            parts = [part._replace(item=self._field(part.item, key)) for part in value.parts]
            return Items(parts, value.known)
        if isinstance(value, dict) and key in value:
            return value[key]
        if isinstance(value, Scalar):
            return NULL if value == NULL else field_of(self.draft, value, key)
        raise Refusal(f"{v.described(value)} has no field '{key}'")

    def _context(self, entries: Sequence[Any], scope: Scope, name: str) -> Value:
        """An entry is a key, an expression and perhaps a type. One with no key is the result."""
        record: dict[str, Value] = {}
        is_record = all(entry.children[0] for entry in entries)
        for written, body, *wanted in (entry.children for entry in entries):
            if not (key := feel.name_of(written)):
                return self.value(body, scope.extended(record), name)
            own = f"{name}.{key}" if name and is_record else self.draft.reserve(key)
            value = self.value(body, scope.extended(record), own)
            record[key] = self.draft.named(own, self.conformed(value, *wanted) if wanted else value)
        return record

    def _conditional(self, node: Any, scope: Scope, name: str) -> Value:
        rows: list[Row] = []
        while isinstance(node, Tree) and node.data == "if":
            test, then, node = node.children
            condition = scalar(self.draft, self.value(test, scope), v.BOOL).holds
            if condition == TRUE:
                node = then
            elif condition != v.FALSE:
                rows.append(Row([condition], self.value(then, scope)))
        if not rows:
            return self.value(node, scope, name)
        rows.append(Row([], self.value(node, scope)))
        if [row.value for row in rows] == [v.literal(True), v.literal(False)]:
            return Scalar(v.BOOL, rows[0].tests[0])
        kinds = {
            each.kind if isinstance(each, Scalar) and each.known == TRUE else ""
            for _, each, *_ in rows
        }
        if name or len(rows) > 2 or kinds not in ({v.NUMBER}, {v.DATE}):
            return choose(self.draft, name, Rules(rows, "first"))
        then, otherwise = alike(self.draft, [row.value for row in rows])
        return v.applied("if", then.kind, Scalar(v.BOOL, rows[0].tests[0]), then, otherwise)

    def _filtered(self, given: Items, test: Any, scope: Scope) -> Value:
        def result(item: Value) -> Value:
            fields = item if isinstance(item, dict) else {}
            inner = scope.extended({"item": item, **fields})
            if isinstance(item, Untyped) and not _mentions(test, "item"):
                inner = replace(inner, item=item)
            return self.value(test, inner)

        results = op.mapped(self.draft, given, result)
        if results and isinstance(index := results[0][1], Scalar) and index.kind == v.NUMBER:
            return indexed(self.draft, given, index)
        kept = ((part, scalar(self.draft, each, v.BOOL).holds) for part, each in results)
        parts = [part._replace(guard=v.all_of([part.guard, holds])) for part, holds in kept]
        return Items([part for part in parts if part.guard != v.FALSE or part.over], given.known)

    def _loop(self, word: str, loops: Sequence[Any], body: Any, scope: Scope) -> Value:
        variable, source, *later = loops

        def result(item: Value) -> Value:
            inner = scope.extended({feel.name_of(variable): item})
            value = self._loop(word, later, body, inner) if later else self.value(body, inner)
            # Unlike `or`, `some` takes null for false.
            return (
                value if word == "for" else Scalar(v.BOOL, scalar(self.draft, value, v.BOOL).holds)
            )

        given = items(self.draft, self.value(source, scope))
        if word != "for":
            return op.quantified(self.draft, word == "every", given, result)
        if later:
            raise Refusal("rules go through one list at a time")
        results = op.mapped(self.draft, given, result)
        return Items([part._replace(item=each) for part, each in results], given.known)

    def function(self, parameters: Mapping[str, Type], body: Any, scope: Scope) -> v.Function:
        is_active = False

        def call(arguments: dict[str, Value], name: str) -> Value:
            nonlocal is_active
            if is_active:
                raise Refusal("it is recursive")
            given = {
                key: self.conformed(arguments.get(key, NULL), t) for key, t in parameters.items()
            }
            bound = {key: self.draft.named("", each, key) for key, each in given.items()}
            self.step(50)
            is_active = True
            try:
                return self.value(body, scope.extended(bound), name)
            finally:
                is_active = False

        return v.Function([*parameters], call)

    def _call(self, callee: Any, arguments: Sequence[Any], scope: Scope, name: str) -> Value:
        match callee:
            case Tree("path", [base, key]) if method := _METHODS.get(feel.name_of(key)):
                callee, arguments = Tree("name", [method]), [base, *arguments]
        called = feel.name_of(callee) if getattr(callee, "data", "") == "name" else ""
        own = scope.names.get(called) if called else self.value(callee, scope)
        if not isinstance(own, v.Function) and called not in BUILT_IN:
            v.refuse_unusable(own)
            lacking = "times of day" if re.search(r"\btime$|^now$", called) else "such function"
            raise Refusal(f"rules have no {lacking}: {called}()")
        signature = own.parameters if isinstance(own, v.Function) else BUILT_IN[called][0].split()
        keys = [each.strip("[]") for each in signature]
        by_name = {
            feel.name_of(a.children[0]): a.children[1] for a in arguments if a.data == "entry"
        }
        if by_name and isinstance(own, v.Function) and set(by_name) <= set(keys):
            return own.call({key: self.value(each, scope) for key, each in by_name.items()}, name)
        ordered = [by_name.get(key) for key in keys[: len(by_name)]] or arguments
        fewest = sum(each[0] not in "[*" for each in signature)
        if (
            None in ordered
            or len(ordered) < max(fewest, len(arguments))
            or ("*" not in keys and len(ordered) > len(keys))
        ):
            raise Refusal(f"the function takes ({', '.join(keys)})")
        values = [self.value(each, scope) for each in ordered]
        if isinstance(own, v.Function):
            return own.call(dict(zip(keys, values, strict=True)), name)
        return BUILT_IN[called][1](self.draft, *values)


def _escape(found: re.Match[str]) -> str:
    """FEEL and rules have the same escapes, apart from the single quote."""
    return "'" if found[1] == "'" else found[0]


def _mentions(node: Any, name: str) -> bool:
    names = node.find_data("name") if isinstance(node, Tree) else ()
    return any(feel.name_of(each) in ("?", name) for each in names)
