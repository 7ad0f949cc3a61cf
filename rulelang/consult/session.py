"""The state of a consultation: the rules, the answers, the goal, and what to ask next."""

from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from pathlib import Path

from rulelang.checker.program import Variable
from rulelang.consult.draft import Draft
from rulelang.errors import CaseError
from rulelang.result import Result
from rulelang.rulebase import RuleBase
from rulelang.values import Value

Answers = dict[str, Value | None]


class Session:
    def __init__(self, path: str | Path | None = None, goal: str | None = None) -> None:
        self.draft = Draft(None if path is None else Path(path))
        self.answers: Answers = {}
        """Everything that was answered, including what the present rules have no use for."""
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
                self.question, self.asking_for = self.rules.inputs[name], goal
                break

    def run(self, answers: Mapping[str, Value | None]) -> Result:
        """The result of these answers. Those that no longer fit the rules are left out."""
        case = {}
        for name, answer in answers.items():
            # A goal never sees its own answer; nor do rules see one that no longer fits them.
            if name in self.rules.inputs and not (
                name == self._goal and self.rules.inputs[name].concluded
            ):
                with suppress(ValueError):
                    case[name] = self.rules.inputs[name].domain.read(answer)
        runner = self.rules.runner
        result = Result(self.rules, runner.read(case, ignore_extra=False), {})
        # While an answer that is yet to come could mend it, a result out of range is no error.
        for fault in self.rules.circuit.faults:
            evaluation = result.evaluation
            if evaluation.trace[fault.happens] and not evaluation.unasked.inputs(fault.happens):
                runner.fail(fault, evaluation.trace[fault.value], evaluation.checked)
        return result

    def checked(self, facts: Mapping[str, object]) -> Answers:
        """The facts in their domains' own spelling. Raises CaseError."""
        # While rules are being typed, a fact may come before the rule that reads it.
        early = (
            {}
            if self.draft.path
            else {n: v for n, v in facts.items() if n not in self.rules.program.variables}
        )
        known = {name: value for name, value in facts.items() if name not in early}
        self.rules.runner.read(known, ignore_extra=False)
        read = {name: self.rules.inputs[name].domain.read(value) for name, value in known.items()}
        return read | {name: None if value is None else str(value) for name, value in early.items()}

    def give(self, facts: Mapping[str, object], replacing: bool = False) -> None:
        """Record `facts` as answers, beside the others or `replacing` them. Raises CaseError."""
        self._become(({} if replacing else self.answers) | self.checked(facts))

    def forget(self, name: str) -> None:
        """Take back the answer to the input `name`, so that it may be asked again."""
        if name not in self.answers:
            raise CaseError(f"'{name}' has not been answered")
        self._become({key: value for key, value in self.answers.items() if key != name})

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
        """After the rules change: answers that drive a result out of its domain are dropped."""
        while True:
            try:
                return self.refresh()
            except CaseError:
                if not self.answers:
                    raise
                self.answers = dict(list(self.answers.items())[:-1])

    def _become(self, answers: Answers) -> None:
        self.run(answers)
        self._history.append((self.answers, list(self.draft.typed)))
        self.answers = answers
        self.refresh()
