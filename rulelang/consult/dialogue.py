"""A consultation in words: takes a line, and says what follows. It neither prints nor prompts."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from rulelang.checker.program import Variable
from rulelang.consult.lines import COMMANDS, bare, classify, facts_in
from rulelang.consult.saving import save_case, saved_case, test_statement
from rulelang.consult.session import Session
from rulelang.errors import (
    CaseError,
    FileError,
    RulelangError,
    counted,
    listing,
    nearest,
    suggestion,
)
from rulelang.explain import told_once
from rulelang.explain.asking import why_ask
from rulelang.explain.nodes import short_place
from rulelang.ir.circuit import Status
from rulelang.runtime.items import LENGTH
from rulelang.values import Bool, Category, Value, show
from rulelang.values.spelling import TRUTHS, fold

Argument = TypeVar("Argument")


class Dialogue:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.ended = False
        self._queried: set[tuple[str, str]] = set()
        """The unlisted values that have been asked about, with their inputs."""

    def question(self) -> str | None:
        """In the author's words, with the allowed answers."""
        variable = self.session.question
        if variable is None:
            return None
        return f"{variable.question or variable.name + '?'} [{_allowed(variable)}]"

    def opening(self) -> str:
        session = self.session
        if session.draft.path is None:
            return "Type rules and facts; 'goal NAME' starts the questions, and 'help' lists more."
        if not session.goals:
            return f"Choose what to find with 'goal NAME': {listing(session.rules.reported)}"
        return (
            self._progress()
            or f"Finding {listing(session.goals)}. 'why' explains a question; 'help' lists more."
        )

    def outcome(self) -> str:
        """The result on one line."""
        names = self.session.goals or self.session.rules.reported
        return "; ".join(map(self.session.result.describe, names)) or "nothing is concluded"

    def reply(self, line: str) -> str:
        """A line that cannot be taken raises RulelangError, with a hint, and changes nothing."""
        kind, text = classify(line, self.session.question)
        said = getattr(self, "_" + kind.replace(" ", "_"))(text)
        remarks, self.session.set_aside = self.session.set_aside, []
        return "\n".join(filter(None, [*remarks, said]))

    def objection(self, line: str) -> str | None:
        """What is wrong with a line so far, cheaply enough to ask at every key."""
        kind, text = classify(line, self.session.question)
        try:
            if kind.endswith("answer") and self.session.question:
                self.session.question.domain.read(text)
            elif kind in ("set", "facts", "what if") and "=" in text:
                self.session.checked(self._facts_in(text))
        except ValueError as reason:
            return f"'{text}' {reason}" if kind.endswith("answer") else str(reason)
        return None

    def completions(self, before: str) -> list[str]:
        """The words that may follow the finished words `before`."""
        session = self.session
        variables = session.rules.program.variables
        if named := re.search(
            r"(?i)([\w]+|`.*`)\s*(?:[:!]?=|\s(?:is|be)\s)\s*(?:not\s+)?$", before
        ):
            return _values(variables.get(bare(named[1])))
        if not before.strip():
            return [*_values(session.question), *COMMANDS, *session.rules.inputs]
        return list(variables)

    def _facts_in(self, text: str) -> dict[str, str | None]:
        """`unknown` is a value only of a variable that lists it."""
        facts, program = facts_in(text), self.session.rules.program
        listing_it = (n for n in facts if "unknown" in map(fold, _values(program.variable(n))))
        return facts | {name: "unknown" for name in listing_it if facts[name] is None}

    def _progress(self) -> str:
        """Once nothing more matters: the result and its reason."""
        session = self.session
        if not session.goals:
            return "\n".join(map(session.result.describe, session.rules.outputs))
        return "" if session.question else "\n".join(map(self._conclusion, session.goals))

    def _conclusion(self, goal: str) -> str:
        result, variable = self.session.result, self.session.rules.program.variables[goal]
        story = result.explain(goal).tree
        reasons = [
            each
            for each in story.children
            if each.state in ("true", "partly") and each.kind == "rule"
        ]
        lines = [
            f"  because {each.text}  [{short_place(each.span)}]"
            for each in reasons[:3]
            if each.span
        ]
        if not reasons or result.status(goal) is Status.CONFLICT:
            lines += [
                f"  {each.text}"
                for each in story.children
                if each.kind == "note" and "…" not in each.text
            ][-1:]
        if result.status(goal) is Status.DECIDED and "confidence" in variable.options:
            lines.append(
                f"  which reaches the confidence of {show(variable.options['confidence'])}"
            )
        if result.status(goal) is Status.DECIDED:
            return "\n".join([f"Decided: {result.describe(goal)}", *lines])
        if missing := result.missing(goal):
            lines.append(f"  these answers would help: {listing(missing)}")
        return "\n".join([f"Cannot decide: {result.describe(goal)}", *lines])

    def _blank(self, _: str) -> str:
        return ""

    def _answer(self, text: str | None) -> str:
        if question := self.session.question:
            self._confirm_unlisted({question.name: text})
        return self._quoted_answer(text)

    def _quoted_answer(self, text: str | None) -> str:
        question = self.session.question
        if question is None:
            raise CaseError("no question is open; to take an answer back, type: NAME = unknown")
        try:
            self.session.give({question.name: text})
        except CaseError as error:
            is_meant = "did you mean" in str(error) or fold(text or "") in TRUTHS
            command = None if is_meant else nearest(text or "", COMMANDS)
            hint = f"did you mean '{command}'?" if command else "if you do not know, type: unknown"
            raise CaseError(f"{error}\n{hint}") from None
        return self._progress()

    def _confirm_unlisted(self, facts: Mapping[str, str | None]) -> None:
        """A slip of the finger is also a value of an open category, so a new one is typed twice."""
        for name, text in facts.items():
            variable = self.session.input(name)
            typed = name, fold(text or "")
            if variable and is_unlisted(variable, text) and typed not in self._queried:
                self._queried.add(typed)
                values = _values(variable)
                hint = suggestion(text or "", values, f"the rules name {listing(values)}")
                message = f"'{text}' is not a listed value of '{name}'; {hint}"
                raise CaseError(f"{message}\nif you meant it, type it again")

    def _unknown(self, _: str) -> str:
        return self._answer(None)

    def _facts(self, text: str) -> str:
        session = self.session
        if not text:
            unused = session.answers.keys() - set(session.used)
            lines = (
                f"{name} = {_shown(value)}" + " (not used)" * (name in unused)
                for name, value in session.answers.items()
            )
            return "\n".join(lines) or "no answers yet"
        if bare(text) in session.rules.program.variables and bare(text) not in session.rules.inputs:
            return session.result.describe(bare(text))
        facts = facts_in(text)
        if "=" not in text and not facts.keys() <= session.rules.inputs.keys():
            command = nearest(text.split()[0], [*COMMANDS, "if", "input", "output"])
            if command or session.draft.path or not all(map(str.isidentifier, facts)):
                hint = f"did you mean '{command}'?" if command else "'help' lists the commands"
                raise CaseError(
                    f"no question is open, and '{text}' is not a command or a fact; {hint}"
                )
        return self._set(text)

    def _set(self, text: str) -> str:
        facts = _required(self._facts_in(text), "set")
        self._confirm_unlisted(facts)
        self.session.give(facts)
        early = [f"no rule reads '{name}' yet" for name in facts if not self.session.input(name)]
        return "\n".join(filter(None, [*early, self._progress()]))

    def _statement(self, text: str) -> str:
        doubts = self.session.add_statement(text)
        if self.session.draft.open_errors:
            return "\n".join(
                ["Kept, but the rules cannot run until this is mended (or type undo):", *doubts]
            )
        return "\n".join(filter(None, [*doubts, self._progress()]))

    def _help(self, _: str) -> str:
        rows = [
            f"  {f'{name} {arguments}':28}{purpose}"
            for name, (arguments, purpose) in COMMANDS.items()
        ]
        endings = (
            "A rule or a declaration may be typed at any prompt.",
            'Quotes make "undo" an answer, and a slash makes /undo a command.',
        )
        return "\n".join([*rows, *endings])

    def _why(self, text: str) -> str:
        session = self.session
        if text or not (session.question and session.asking_for):
            return self._how(text)
        asked = session.result.next_question(session.asking_for)
        return why_ask(session.result.evaluation, session.asking_for, asked or "")

    def _how(self, text: str) -> str:
        name, full = (
            re.subn(r"(?i)(^|\s+)all$", "", text) if text not in self.session.result else (text, 0)
        )
        names = [bare(name)] if name else self.session.goals or self.session.rules.reported
        stories = [self.session.result.explain(each, bool(full)) for each in names]
        return "\n".join(stories if full else told_once(stories))

    def _why_not(self, text: str) -> str:
        session, facts = self.session, _required(self._facts_in(text), "why not")
        variables = session.rules.program.variables
        if session.goals and "=" not in text and not facts.keys() <= variables.keys():
            having = (
                goal
                for goal in session.goals
                if fold(bare(text)) in map(fold, _values(variables[goal]))
            )
            facts = {next(having, session.goals[0]): bare(text)}
        return "\n".join(session.result.why_not(name, value) for name, value in facts.items())

    def _what_if(self, text: str) -> str:
        session = self.session
        imagined = session.run(session.with_facts(_required(self._facts_in(text), "what if")))
        concluded = [
            name for name, each in session.rules.program.variables.items() if each.concluded
        ]
        goals = session.goals or session.rules.reported
        changed = [
            name
            for name in concluded
            if name not in goals and imagined[name] != session.result[name]
        ]
        lines = []
        for name in (*goals, *changed[:12]):
            then, now = imagined.describe(name), session.result.describe(name)
            lines.append(f"then {then}" + (", as now" if then == now else ""))
        return "\n".join(lines)

    def _undo(self, _: str) -> str:
        if not self.session.undo():
            return "nothing to undo"
        return self._progress() if self.session.goals else "undone"

    def _forget(self, text: str) -> str:
        self.session.forget(bare(text))
        return self._progress()

    def _beliefs(self, _: str) -> str:
        result, lines = self.session.result, []
        for name, variable in self.session.rules.program.variables.items():
            if variable.concluded:
                beliefs = (
                    result.probabilities(name) if result.rules.circuit.port(name).beliefs else {}
                )
                spread = listing(f"{show(value)} {p:.3g}" for value, p in beliefs.items())
                lines.append(result.describe(name) + f"  [{spread}]" * bool(spread))
        return "\n".join(lines) or "nothing is concluded"

    def _goal(self, text: str) -> str:
        if text:
            self.session.choose_goal(bare(text))
        return self._progress() or f"Finding {listing(self.session.goals) or 'nothing'}."

    def _rules(self, _: str) -> str:
        return self.session.draft.text.rstrip() or "no rules yet"

    def _reload(self, _: str) -> str:
        session, answered = self.session, list(self.session.answers)
        session.draft.reload()
        session.refresh_or_set_aside()
        unused = [name for name in answered if name not in session.used]
        lines = [f"reloaded, with {counted(len(session.used), 'answer')}", self._progress()]
        return "\n".join(
            filter(None, [*lines, f"no longer used: {listing(unused)}" * bool(unused)])
        )

    def _save(self, text: str) -> str:
        session, draft = self.session, self.session.draft
        name, overwrite = re.subn(r"(?i)^over\s+", "", re.sub(r"(?i)^(case|rules)\s+", "", text))
        path = (
            Path(bare(name)).expanduser()
            if name
            else _required(draft.path if draft.typed else None, "save")
        )
        if path.suffix.lower() == ".rules":
            draft.save(path, bool(overwrite))
            session.saved()
            return f"saved the rules to {path}"
        save_case(session, path, bool(overwrite))
        return f"saved the case to {path}"

    def _load(self, text: str) -> str:
        path = Path(bare(_required(re.sub(r"(?i)^case\s+", "", text), "load"))).expanduser()
        case = saved_case(path)
        if case is None:
            raise FileError(f"{path} is not a saved case, which is one JSON object of answers")
        self.session.give(case, replacing=True)
        return "\n".join(filter(None, [f"loaded {counted(len(case), 'answer')}", self._progress()]))

    def _save_test(self, title: str) -> str:
        session, draft = self.session, self.session.draft
        had_typed, statement = bool(draft.typed), test_statement(session, bare(title))
        session.add_statement(statement)
        if draft.path is None or had_typed:
            return f"{statement}\nadded; 'save' writes it with the other typed rules"
        draft.save(draft.path, overwrite=True)
        session.saved()
        return f"{statement}\nadded to {draft.path}"

    def _quit(self, _: str) -> str:
        self.ended = True
        return ""


def is_unlisted(variable: Variable, answer: object) -> bool:
    """Whether an answer is a word that the input's open category takes, but does not list."""
    domain = variable.domain
    if not isinstance(domain, Category) or not domain.values or domain.numeric or domain.is_text:
        return False
    try:
        value = domain.read(answer)
    except ValueError:
        return False
    return value is not None and show(value) not in domain.by_text


def _required(argument: Argument | None, command: str) -> Argument:
    if not argument:
        raise RulelangError(f"the form is: {command} {COMMANDS[command][0]}")
    return argument


def _values(variable: Variable | None) -> list[str]:
    if variable is None:
        return []
    if isinstance(variable.domain, Category):
        return list(variable.domain.by_text)
    return ["yes", "no"] if isinstance(variable.domain, Bool) else []


def _allowed(variable: Variable) -> str:
    values = listing([*_values(variable), *["…"] * variable.domain.open])
    default = "" if variable.default is None else f"; if unknown, {show(variable.default)}"
    if variable.domain is LENGTH:
        return "0 or more"
    is_text = getattr(variable.domain, "is_text", False)
    return ("text" if is_text else values or str(variable.domain)) + default


def _shown(value: Value | None) -> str:
    return "unknown" if value is None else show(value)
