"""Converts a model's decisions in the order of their requirements, and their boxed expressions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from lark import Tree

from rulelang.errors import listing
from rulelang.importers.dmn import values as v
from rulelang.importers.dmn.choices import collect
from rulelang.importers.dmn.draft import Draft, Row, Rules
from rulelang.importers.dmn.expressions import Evaluator, Scope
from rulelang.importers.dmn.inputs import KINDS, declared, declared_list, scalar, typed
from rulelang.importers.dmn.model import ANY, Element, Model, Type, blaming
from rulelang.importers.dmn.tables import Table
from rulelang.importers.dmn.values import NULL, TRUE, Items, Refusal, Untyped, Value

_REQUIREMENTS = "informationRequirement knowledgeRequirement"


def required(element: Element) -> list[Element]:
    links = [link for each in element.all(_REQUIREMENTS) for link in each.children if link["href"]]
    links += element.all("outputDecision inputDecision inputData")
    return [element.model.target(link) for link in links]


def in_order(goals: Sequence[Element]) -> Iterator[Element]:
    """The goals and all that they require, each after its requirements."""
    graph: dict[Element, list[Element]] = {}
    waiting = list(goals)
    for element in waiting:
        if element not in graph:
            with blaming(element, f"the requirements of {element.name}"):
                graph[element] = [each for each in required(element) if each is not element]
            waiting += graph[element]
    try:
        yield from TopologicalSorter(graph).static_order()
    except CycleError as error:
        with blaming(error.args[1][0]):
            raise Refusal(
                f"it is recursive: {listing(each.name for each in error.args[1])}"
            ) from None


class Converter(Evaluator):
    def __init__(self, draft: Draft, model: Model) -> None:
        super().__init__(draft)
        self._model = model
        self.values: dict[Element, Value] = {}
        self._names: set[str] = set()

    def convert(self, element: Element, is_goal: bool) -> None:
        draft = self.draft
        draft.origin = element
        earlier = len(draft.variables)
        if element.tag == "businessKnowledgeModel":
            self.values[element] = self._knowledge(element)
        elif element.tag == "decisionService":
            self.values[element] = self._service(element)
        elif element.logic is None:
            name = element.name if element.name not in self._names else self._qualified(element)
            self._names.add(name)
            self.values[element] = self._input(Untyped(name), element.type)
        else:
            self.values[element] = self._decision(element, element.logic, is_goal)
        for variable in list(draft.variables.values())[earlier:]:
            if variable.role == ("output" if element.logic else "input"):
                uses = [each.name for each in required(element) if each.tag.startswith("business")]
                variable.remarks += [element.text("question description")]
                variable.remarks += [f"Knowledge model: {each}" for each in uses]
                break

    def declare_unused(self) -> None:
        """Let a case give the inputs that have no type and that nothing reads."""
        used = {name.partition(".")[0] for name in self.draft.variables} | {*self.draft.variables}
        for element, value in self.values.items():
            is_declared = element.first("variable") or element.tag == "decision"
            if isinstance(value, Untyped) and value.name not in used and is_declared:
                declared(self.draft, value, v.TEXT)

    def _qualified(self, element: Element) -> str:
        if element.model is self._model:
            return element.name
        imports = self._model.root.all("import")
        aliases = (
            each["name"] for each in imports if each["namespace"] == element.model.root["namespace"]
        )
        return f"{next(aliases, '') or element.model.root.name}.{element.name}"

    def _decision(self, element: Element, logic: Element, is_goal: bool) -> Value:
        draft, name = self.draft, self._qualified(element)
        if name in draft.facts.inputs or name in draft.variables or name in self._names:
            name = draft.reserve(f"{name} decision")
            draft.note(f"'{element.name}' is also another's name, so this decision is '{name}'")
        self._names.add(name)
        own = draft.reserve(f"unchecked {name}") if element.name in draft.facts.restricted else name
        value = self.value(logic, self._scope(element, self.values), own)
        with blaming(logic, logic.text()):
            value = self.conformed(value, element.type, name)
        if element.model is not self._model:
            return draft.named(name, value)
        try:
            with blaming(logic, logic.text()):
                return self._published(name, value)
        except Refusal:
            if is_goal:
                raise
            return value

    def _published(self, name: str, value: Value) -> Value:
        """Make outputs of a decision's value."""
        draft, value = self.draft, typed(self.draft, value)
        if isinstance(value, dict):
            return {key: self._published(f"{name}.{key}", each) for key, each in value.items()}
        if isinstance(value, Items):
            if any(part.over for part in value.parts) or not value.parts:
                raise Refusal(
                    "it gives a list that rules cannot: an empty one, or one made of an input list"
                )
            if value.known != TRUE:
                draft.note(f"'{name}' is an empty list where DMN gives null")
            rules = Rules([Row([part.guard], part.item) for part in value.parts], "all")
            earlier, lists = value.collected or ("", NULL)
            self._published(name, lists if earlier == name else collect(draft, name, rules))
            return value
        result = scalar(draft, value)
        if result.kind in (v.DAYS, v.MONTHS):
            raise Refusal("it gives a duration, which is no value in rules")
        if result == NULL:
            name = draft.declare(name, v.NUMBER).text
        elif getattr(result.node, "text", "") != name or result.recased:
            result = draft.define(name, result)
        draft.variables[getattr(result.node, "text", name)].role = "output"
        return result

    def _scope(self, element: Element, values: Mapping[Element, Value]) -> Scope:
        model, names = element.model, dict[str, Any]()
        aliases = {each["namespace"]: each["name"] for each in model.root.all("import")}
        needs = [each for each in required(element) if each in values]
        for each in needs:
            alias = aliases.get(each.model.root["namespace"]) if each.model is not model else ""
            home = names.setdefault(alias, {}) if alias else names
            home |= dict.fromkeys({each.name, (each.first("variable") or each).name}, values[each])
            model.fields |= {each.name, *each.model.fields} if each.model is not model else set()
        for each in needs if model.engine else ():
            # Camunda 8 knows a decision by its id, and the other engines its outputs by name.
            value, outputs = values[each], (each.logic or each).all("output")
            names[each["id"]] = value
            for output in outputs if model.engine != "zeebe" else ():
                names[output.name] = self._field(value, output.name) if outputs[1:] else value
        is_declared = any(each.first("variable") for each in model.root.all("inputData"))
        return Scope(model, names, bool(model.engine) or not is_declared)

    def _knowledge(self, element: Element) -> Value:
        if not (logic := element.first("encapsulatedLogic")):
            return v.Unusable(f"'{element.name}' has no logic")
        itself = {element.name: v.Unusable("it is recursive")}
        return self._function(logic, self._scope(element, self.values).extended(itself))

    def _function(self, element: Element, scope: Scope) -> Value:
        if element["kind"].upper() not in ("", "FEEL"):
            return v.Unusable(f"it calls a function in {element['kind']}")
        parameters = {each.name: each.type for each in element.all("formalParameter")}
        return self.function(parameters, element.logic or Tree("null", []), scope)

    def _service(self, element: Element) -> v.Function:
        given, results = (
            [element.model.target(link) for tag in tags for link in element.all(tag)]
            for tags in (("inputData", "inputDecision"), ("outputDecision",))
        )

        def call(arguments: dict[str, Value], name: str) -> Value:
            values = {each: value for each, value in self.values.items() if each.tag != "decision"}
            values |= {
                each: self.draft.named("", arguments.get(each.name, NULL), each.name)
                for each in given
            }
            for each in in_order(results):
                if each.logic and each not in values:
                    own = self.draft.reserve(each.name)
                    value = self.value(each.logic, self._scope(each, values), own)
                    values[each] = self.draft.named(own, self.conformed(value, each.type))
            if len(results) == 1:
                return values[results[0]]
            return {each.name: values[each] for each in results}

        return v.Function([each.name for each in given], call)

    def _input(self, source: Untyped, wanted: Type) -> Value:
        self.step(10)
        name = source.name
        if wanted.is_list:
            if self.draft.within:
                return v.Unusable(f"'{name}' is a list inside a list, which rules do not have")
            with self.draft.inside(name):
                item = self._input(Untyped(name, True), replace(wanted, is_list=False))
            return declared_list(self.draft, name, item)
        if wanted.fields:
            fields = wanted.fields.items()
            return {key: self._input(Untyped(f"{name}.{key}"), each) for key, each in fields}
        if wanted.kind == ANY:
            return typed(self.draft, source)
        if wanted.kind not in KINDS:
            if wanted.is_timed:
                # A case may still give it.
                declared(self.draft, source, v.TEXT)
            return v.Unusable(f"'{name}' has the type {wanted.kind}, which rules do not have")
        value = declared(self.draft, source, wanted.kind)
        if value.kind in (v.TEXT, v.NUMBER):
            test = self.allows(wanted.allowed, replace(value, known=TRUE, values=None))
            value = declared(self.draft, source, wanted.kind, *v.domain(test))
        return self.restricted(value, wanted.allowed)

    def boxed(self, element: Element, scope: Scope, name: str) -> Value:
        with blaming(element, element.text()):
            if element.tag == "decisionTable":
                return Table(self, element, scope).value(name)
            if element.tag == "functionDefinition":
                return self._function(element, scope)
            return self.value(self._as_feel(element, scope), scope, name)

    def _as_feel(self, element: Element, scope: Scope) -> Any:
        """The tree that the same expression would have as text, with elements for its parts."""

        def logic(holder: Element) -> Any:
            return holder.logic or Tree("null", [])

        def parts(*tags: str) -> list[Any]:
            return [logic(element.one(tag)) for tag in tags]

        def entries(tag: str, key_tag: str) -> list[Any]:
            pairs = ((each, each.first(key_tag)) for each in element.all(tag))
            return [Tree("entry", [k.name if k else "", logic(e), (k or e).type]) for e, k in pairs]

        match element.tag:
            case "context":
                return Tree("context", entries("contextEntry", "variable"))
            case "invocation":
                callee = self._as_feel(logic(element), scope) if element.logic else logic(element)
                return Tree("call", [callee, *entries("binding", "parameter")])
            case "list":
                return Tree("list", [*element.expressions])
            case "relation":
                keys = [each.name for each in element.all("column")]
                rows = (zip(keys, row.expressions, strict=False) for row in element.all("row"))
                records = ([Tree("entry", [*pair]) for pair in row] for row in rows)
                return Tree("list", [Tree("context", [*each]) for each in records])
            case "conditional":
                return Tree("if", parts("if", "then", "else"))
            case "filter":
                return Tree("filter", parts("in", "match"))
            case "for" | "some" | "every":
                source, body = parts("in", "return satisfies")
                loops = Tree("loops", [element["iteratorVariable"], source])
                return Tree(element.tag, [loops, body])
        first, *more = self.parsed(element, scope) or [Tree("null", [])]
        if more:
            raise Refusal("',' cannot be read here")
        return first
