"""Finds every place where a name is written, and what it names there.

The checker decides what a name means, but it sees tables and functions only after it has written
them out, and it skips a used file's tests. So this walks the trees as they were written, and asks
the checker about each name. With `use "std/bmi" as body`, both `bmi` in that file and `body_bmi`
in this one are occurrences of `Target("variable", "body_bmi")`.
"""

from collections import defaultdict
from dataclasses import fields
from typing import Literal, NamedTuple

from rulelang.checker.mentions import RULE_OPTIONS, unhedged
from rulelang.checker.modules import Module
from rulelang.checker.names import Meaning, Names
from rulelang.checker.program import place_of
from rulelang.errors import Span
from rulelang.lsp.tokens import column_name, is_quoted, subject_of, tokens, word_of, words
from rulelang.syntax import tree
from rulelang.syntax.words import HEDGES

Kind = Literal["variable", "type", "function", "parameter", "set", "value"]


class Target(NamedTuple):
    """What a name stands for, in one rule base."""

    kind: Kind
    name: str
    owner: "Target | Span | None" = None
    """For a set or a value, the variable or type that has it; for a function or a parameter, the
    function's statement."""


class Occurrence(NamedTuple):
    span: Span
    word: str
    """The name as this file knows it."""
    target: Target
    defines: bool
    token: Span
    """More than the span in `lines[2].price`, which has an occurrence of a list and of a field."""
    before: str = ""
    after: str = ""
    """The rest of the token's word."""


class Occurrences:
    def __init__(self, written: dict[Module, tree.File], names: Names) -> None:
        self.found: list[Occurrence] = []
        self.declarations: dict[Target, tuple[tree.Declaration, Module]] = {}
        self.functions: dict[Module, dict[str, tree.Function]] = {}
        """The functions that each file can call."""
        self._names = names
        self._function: tree.Function | None = None
        self._subjects: dict[Span, list[str]] = defaultdict(list)
        """The variables left of each name, of which a function's body may have several."""
        for each in names.mentions.pairings:
            self._subjects[unhedged(each.right)[1].span].append(each.name)
        for module, file in written.items():
            self._gather(module, file)
        for self._module, file in written.items():
            self._walk(file.statements)

    def _gather(self, module: Module, file: tree.File) -> None:
        plain = (m for m in module.used if m.use and not m.use.alias and not m.use.bindings)
        own = {name: each for used in plain for name, each in self.functions.get(used, {}).items()}
        self.functions[module] = own
        for node in file.statements:
            if isinstance(node, tree.Function):
                own.setdefault(node.name, node)
            elif isinstance(node, tree.Declaration):
                self.declarations.setdefault(_declared(node, module), (node, module))

    def _member(self, variable: str, word: str) -> Target:
        """A variable's set or value, which a type that it is built on may have declared."""
        name = self._names.target(variable)
        if (place := place_of(name)) and place[1] in self._names.lists:
            name = place[0]
        return self._member_of(Target("variable", name.removesuffix("[]")), word)

    def _member_of(self, first: Target, word: str) -> Target:
        owner, seen = first, set()
        while owner in self.declarations and owner not in seen:
            seen.add(owner)
            node, module = self.declarations[owner]
            if any(each.name.text == word for each in node.sets):
                return Target("set", word, owner)
            if isinstance(node.domain, tree.Values):
                return Target("value", word, owner)
            owner = Target("type", module.qualify(getattr(node.domain, "text", "")))
        return Target("value", word, first)

    def _add(self, span: Span, target: Target, defines: bool = False) -> None:
        # A name's span takes in the brackets around it, and a call's its arguments.
        for token in words(span)[:1]:
            word = word_of(token) or ""
            whole = Occurrence(token, word, target, defines, token)
            self.found += self._parted(whole) if target.kind == "variable" else [whole]

    def _parted(self, whole: Occurrence) -> list[Occurrence]:
        """A name such as `lines[2].price` as its list and its field."""
        name, word = whole.target.name, whole.word
        start = whole.token.start + is_quoted(whole.token)
        ends = (
            len(each) for each in self._names.lists if name.startswith((f"{each}.", f"{each}["))
        )
        if (end := next(ends, None)) is None or len(name) - end >= len(word):
            return [whole]
        listed, after = name[:end], name[end:]
        head, field = word.removesuffix(after), after.partition(".")[2]

        def part(first: int, text: str, target: str, defines: bool) -> Occurrence:
            span = Span(whole.token.source, start + first, start + first + len(text))
            rest = word[:first], word[first + len(text) :]
            return Occurrence(span, text, Target("variable", target), defines, whole.token, *rest)

        found = [part(0, head, listed, False)]
        if field:
            found.append(part(len(word) - len(field), field, f"{listed}.{field}", whole.defines))
        return found

    def _walk(self, node: object) -> None:
        match node:
            case tuple():
                for each in node:
                    self._walk(each)
            case tree.Name():
                self._name(node)
            case tree.Declaration():
                self._declaration(node)
            case tree.Definition(_, name, value):
                self._add(name.span, self._variable(name.text), defines=True)
                self._right(name.text, value)
            case tree.Function():
                self._function_statement(node)
            case tree.Use():
                self._use(node)
            case tree.Table():
                self._table(node)
            case tree.Rule(branches):
                self._walk(branches)
            case tree.Branch(condition, conclusions):
                self._walk((condition, conclusions))
            case tree.Prior(subject) | tree.Rate(subject):
                self._walk(subject)
            case tree.Test(_, given, expect):
                for fact in given:
                    self._name(fact.name)
                    self._members(fact.name.text, tree.children(fact.value) or (fact.value,))
                self._walk(expect)
            case tree.Assignment(left, right):
                self._name(left)
                self._right(left.text, right)
            case tree.Infix(("is" | "=" | "!=",), (tree.Name() as left, right)):
                self._name(left)
                self._right(left.text, right)
            case tree.In(subject, values):
                self._walk(subject)
                self._members(getattr(subject, "text", ""), values.members)
            case tree.Call("in", (subject, tree.Name() as values)):
                if self._is_type(qualified := self._module.qualify(values.text)):
                    self._walk(subject)
                    self._add(values.span, Target("type", qualified))
                else:
                    self._name(values)
                    self._right(values.text, subject)
            case tree.Call(function, arguments):
                self._call(function, node.span)
                self._walk(arguments)
            case tree.Node():
                self._walk(tuple(getattr(node, f.name) for f in fields(node) if f.name != "span"))

    def _variable(self, word: str) -> Target:
        return Target("variable", self._module.qualify(word))

    def _parameter(self, word: str) -> Target | None:
        function = self._function
        if function and any(each.text == word for each in function.parameters):
            return Target("parameter", word, function.span)
        return None

    def _name(self, node: tree.Name) -> None:
        self._add(node.span, self._parameter(node.text) or self._variable(node.text))

    def _call(self, name: str, span: Span) -> None:
        if function := self.functions[self._module].get(name.lower()):
            self._add(span, Target("function", function.name, function.span))

    def _left(self, word: str, right: tree.Expression) -> list[str]:
        """The variables that a word on the left stands for: a parameter may be several."""
        return self._subjects[right.span] if self._parameter(word) else [self._module.qualify(word)]

    def _right(self, left: str, node: tree.Expression) -> None:
        core = unhedged(node)[1]
        if isinstance(core, tree.Name) and self._parameter(core.text):
            self._name(core)
        elif isinstance(core, tree.Call) and core.function == tree.ITEMS:
            self._members(left, core.arguments)
        elif isinstance(core, tree.Name | tree.Literal):
            for variable in self._left(left, core) or [""]:
                self._right_of(variable, core)
        else:
            self._walk(core)

    def _right_of(self, variable: str, node: tree.Name | tree.Literal) -> None:
        if isinstance(node, tree.Literal):
            if isinstance(node.value, str):
                self._add(node.span, self._member(variable, node.value))
        elif self._names.meaning(variable, node, self._module) is Meaning.VARIABLE:
            self._name(node)
        else:
            self._add(node.span, self._member(variable, node.text))

    def _members(self, left: str, nodes: tuple[tree.Expression, ...]) -> None:
        for node in nodes:
            for variable in self._left(left, node) if (word := _word(node)) else ():
                self._add(node.span, self._member(variable, word))

    def _declaration(self, node: tree.Declaration) -> None:
        own = _declared(node, self._module)
        self._add(node.name.span, own, defines=True)
        if isinstance(node.domain, tree.Name):
            base = Target("type", self._module.qualify(node.domain.text))
            if base in self.declarations:
                self._add(node.domain.span, base)
        for value in getattr(node.domain, "members", ()):
            if word := _word(value):
                self._add(value.span, Target("value", word, own), defines=True)
        for each in node.sets:
            self._add(each.name.span, Target("set", each.name.text, own), defines=True)
        for option in node.options:
            if option.name.text.lower() == "default" and (word := _word(option.value)):
                self._add(option.value.span, self._member_of(own, word))
        if node.value:
            self._right(node.name.text, node.value)

    def _function_statement(self, node: tree.Function) -> None:
        self._add(words(node.span)[1], Target("function", node.name, node.span), defines=True)
        for each in node.parameters:
            self._add(each.span, Target("parameter", each.text, node.span), defines=True)
        self._function = node
        self._walk(node.value)
        self._function = None

    def _use(self, node: tree.Use) -> None:
        for used in (each for each in self._module.used if each.use is node):
            for binding in node.bindings:
                bound = used.qualify(binding.name.text)
                self._add(binding.name.span, Target("variable", bound))
                if isinstance(core := unhedged(binding.value)[1], tree.Name | tree.Literal):
                    self._right_of(bound, core)
                else:
                    self._walk(core)

    def _table(self, node: tree.Table) -> None:
        self._walk((*node.tested, *node.concluded))
        header, *rows = [each.cells for each in node.rows if not each.is_dashes] or [()]
        is_concluded = False
        for i, head in enumerate(header):
            # An option's column is never named like a variable.
            is_variable = self._module.qualify(head.text) in self._module.visible
            if is_concluded and head.text.lower() in (*RULE_OPTIONS, "ref") and not is_variable:
                break
            is_concluded |= any(each.text.lower() == "then" for each in tokens(head.span))
            self._cell(head.span, None)
            for row in (each for each in rows if i < len(each)):
                self._cell(row[i].span, column_name(head.span))

    def _cell(self, cell: Span, column: str | None) -> None:
        parts = list(tokens(cell))
        for i, token in enumerate(parts):
            word, after = word_of(token), parts[i + 1].text if i + 1 < len(parts) else ""
            if word is None:
                continue
            is_text, qualified = token.text[0] == '"', self._module.qualify(word)
            subject = subject_of(parts[:i], column)
            if after == "(":
                self._call(word, token)
            elif i and parts[i - 1].text.lower() == "in" and self._is_type(qualified):
                self._add(token, Target("type", qualified))
            elif subject and token.text.lower() not in HEDGES:
                name = tree.Name(word, token.text[0] == "`", span=token)
                right = tree.Literal(word, span=token) if is_text else name
                self._right_of(self._module.qualify(subject), right)
            elif not is_text and qualified in self._module.visible:
                self._add(token, self._variable(word))

    def _is_type(self, name: str) -> bool:
        return Target("type", name) in self.declarations


def _declared(node: tree.Declaration, module: Module) -> Target:
    return Target("type" if node.role == "type" else "variable", module.qualify(node.name.text))


def _word(node: tree.Expression) -> str:
    """The word that a name or a text spells; empty for anything else."""
    word = node.text if isinstance(node, tree.Name) else getattr(node, "value", None)
    return word if isinstance(word, str) else ""
