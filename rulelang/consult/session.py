"""The state of a consultation: the rules, the answers, the goal, and what to ask next."""

from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from dataclasses import replace
from math import inf
from pathlib import Path
from typing import Any

from rulelang.checker.program import Variable, place_of
from rulelang.consult.draft import Draft
from rulelang.errors import NOWHERE, CaseError
from rulelang.result import Result
from rulelang.rulebase import RuleBase
from rulelang.runtime.cases import cleaned
from rulelang.runtime.items import LENGTH, flattened, length_name
from rulelang.values import Value

Answers = dict[str, Value | None]


class Session:
    def __init__(self, path: str | Path | None = None, goal: str | None = None) -> None:
        self.draft = Draft(None if path is None else Path(path))
        self.answers: Answers = {}
        """Everything that was answered, including what the present rules have no use for."""
        self.set_aside: list[str] = []
        """A remark, yet to be shown, on each answer that a change of the rules took back."""
        self._goal = goal
        self._follows_outputs = path is not None
        self._history: list[tuple[Answers, list[str]]] = []
        if goal and path:
            self.rules.circuit.port(goal)
        self.refresh()

    @property
    def rules(self) -> RuleBase:
        return self.draft.rules

    @property
    def goals(self) -> list[str]:
        """The chosen variable; else a file's outputs, one after another."""
        if self._goal and self._goal in self.rules.program.variables:
            return [self._goal]
        return list(self.rules.outputs) if self._follows_outputs else []

    def fork(self, answers: Mapping[str, Value | None], goal: str | None = None) -> "Session":
        """Another consultation of the same rules, which starts from these answers."""
        if goal:
            self.rules.circuit.port(goal)
        other = copy(self)
        other.answers, other._goal, other._history = dict(answers), goal, []
        other.refresh()
        return other

    def refresh(self) -> None:
        self.result = self.run(self.answers)
        self.question: Variable | None = None
        self.asking_for: str | None = None
        for goal in self.goals:
            if name := self.result.next_question(goal):
                self.question, self.asking_for = self._question(name), goal
                break

    def _question(self, name: str) -> Variable:
        """Of a list, the question is how many items it has."""
        variable = self.result.rules.program.variables[name]
        if name not in self.rules.program.list_names:
            return variable
        words = f"{variable.question} (how many?)" if variable.question else f"how many {name}?"
        return replace(variable, name=length_name(name), domain=LENGTH, question=words)

    def input(self, name: str) -> Variable | None:
        """The input that an answer of this name is for: an item's and a list's length too."""
        program = self.rules.program
        if name in map(length_name, program.list_names):
            return Variable(name, "input", LENGTH, NOWHERE)
        variable = None if name in program.lists else program.variable(name)
        return variable if variable and variable.is_input else None

    @property
    def used(self) -> list[str]:
        """The answers that the result rests on."""
        case = self.result.evaluation.case
        return [n for n in self.answers if n in case or n in map(length_name, case)]

    def run(self, answers: Mapping[str, Value | None]) -> Result:
        """The result of these answers. Those that no longer fit the rules are left out."""
        case: dict[str, Any] = {}
        for name, answer in answers.items():
            # A goal never sees its own answer; nor do rules see one that no longer fits them.
            if (variable := self.input(name)) and not (name == self._goal and variable.concluded):
                with suppress(ValueError):
                    case[name] = variable.domain.read(answer)
        rules = self.rules
        if lists := rules.program.list_names:
            for name in list(case):
                place = place_of(name) if name not in rules.inputs else None
                if place and place[2] > (case.get(length_name(place[1]), inf) or 0):
                    del case[name]
            case = flattened(rules.program, case)
            rules = rules.unrolled(*(case.get(name) or 1 for name in lists))
        runner = rules.runner
        result = Result(rules, runner.read(case, ignore_extra=False), {})
        # While an answer that is yet to come could mend it, a result out of range is no error.
        for fault in rules.circuit.faults:
            evaluation = result.evaluation
            if evaluation.trace[fault.happens] and not evaluation.unasked.inputs(fault.happens):
                runner.fail(fault, evaluation.trace[fault.value], evaluation.checked)
        return result

    def checked(self, facts: Mapping[str, object]) -> Answers:
        """The facts in their domains' own spelling. Raises CaseError."""
        # While rules are being typed, a fact may come before the rule that reads it.
        early = {
            name: None if value is None else str(value)
            for name, value in facts.items()
            if not (self.draft.path or self.input(name) or name in self.rules.program.variables)
        }
        program, read = self.rules.program, dict[str, Any]()
        known = {name: value for name, value in facts.items() if name not in early}
        # Lists are kept item by item, so that each can be asked for, changed and taken back.
        flat: dict[str, Any] = flattened(program, known) if program.list_names else known
        for name in program.list_names:
            length = flat.pop(name, None)
            if name in known or length_name(name) in known:
                read[length_name(name)] = None if length is None else float(length)
        for name, value in cleaned(program, flat, ignore_extra=False).items():
            variable = self.input(name)
            read[name] = variable and variable.domain.read(value)
        return read | early

    def give(self, facts: Mapping[str, object], replacing: bool = False) -> None:
        """Record `facts` as answers, beside the others or `replacing` them. Raises CaseError."""
        self._become(self.with_facts(facts) if not replacing else self.checked(facts))

    def with_facts(self, facts: Mapping[str, object]) -> Answers:
        """The answers, with these facts. A whole list takes the place of all its items."""
        starts = tuple(f"{name}[" for name in facts if name in self.rules.program.list_names)
        kept = {name: value for name, value in self.answers.items() if not name.startswith(starts)}
        return kept | self.checked(facts)

    def forget(self, name: str) -> None:
        """Take back the answer to the input `name`, so that it may be asked again."""
        own = {
            key
            for key in self.answers
            if key in (name, length_name(name)) or key.startswith(f"{name}[")
        }
        if not own:
            raise CaseError(f"'{name}' has not been answered")
        self._become({key: value for key, value in self.answers.items() if key not in own})

    def add_statement(self, statement: str) -> list[str]:
        """Add a `statement` to the rules, and give what there is to remark on."""
        typed = list(self.draft.typed)
        warnings = self.draft.add(statement)
        self._history.append((self.answers, typed))
        self.refresh_or_set_aside()
        return list(map(str, warnings))

    def choose_goal(self, name: str) -> None:
        """Ask from now on about the variable `name`."""
        self.rules.circuit.port(name)
        self._goal = name
        self.refresh_or_set_aside()

    def saved(self) -> None:
        """Statements that are now in a file are beyond `undo`."""
        self._history = [(answers, []) for answers, _ in self._history]

    def undo(self) -> bool:
        while self._history:
            answers, typed = self._history.pop()
            if (answers, typed) != (self.answers, self.draft.typed):
                self.answers = answers
                self.draft.restore(typed)
                self.refresh_or_set_aside()
                return True
        return False

    def refresh_or_set_aside(self) -> None:
        """After the rules change: answers that drive a result out of its domain are set aside."""
        try:
            self.refresh()
        except CaseError:
            kept: Answers = {}
            for name, answer in self.answers.items():
                try:
                    self.run(kept | {name: answer})
                    kept[name] = answer
                except CaseError as error:
                    self.set_aside.append(f"the answer to '{name}' is taken back: {error}")
            self.answers = kept
            self.refresh()

    def _become(self, answers: Answers) -> None:
        self.run(answers)
        self._history.append((self.answers, list(self.draft.typed)))
        self.answers = answers
        self.refresh()
