"""Writes a fit as rules: the base value, each input's own effect, and then the combinations."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from rulelang.base.arrays import Column
from rulelang.learn.bins import Test
from rulelang.learn.encoding import Attribute, namer
from rulelang.learn.fuzzy.fitting import Fit, Structure
from rulelang.learn.fuzzy.rounding import round_amounts, with_round_ends
from rulelang.learn.fuzzy.wording import Word, words_for
from rulelang.learn.writing import Writer, joined
from rulelang.syntax import tree
from rulelang.values.date import day_of

Paragraph: TypeAlias = list[tree.Statement | str]


class Text:
    """A fit with its sets named and its numbers rounded."""

    def __init__(self, fit: Fit, target: Attribute) -> None:
        self._table, self._target = fit.structure.table, target
        self._features = fit.structure.features
        self._words = self._named_sets(fit)
        self._fit = fit = with_round_ends(self._without_needless_negations(fit))
        self._amounts = round_amounts(fit)
        attributes = self._table.attributes
        names = [*attributes, target.name]
        self._writer, self._unused = Writer(names, attributes.values()), namer(names)
        self._days = {name: self._unused(f"{name}_day") for name in self._table.origins}
        effects = fit.amounts[:, None] * fit.degrees
        means = np.outer(effects @ self._table.roots / self._table.cases, self._table.roots)
        self._effects = effects - means

    def paragraphs(self) -> list[Paragraph]:
        """Inputs, and groups of rules, come in order of how much they move the result."""
        rules = [rule for rule, amount in enumerate(self._amounts) if rule and amount]
        by_input, alone = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
        together: list[int] = []
        for rule in rules:
            names = {str(self._features[each >> 1].name) for each in self._literals(rule)}
            for name in sorted(names):
                by_input[name].append(rule)
            (alone[min(names)] if len(names) == 1 else together).append(rule)
        inputs = sorted(by_input, key=lambda name: -self._strength(by_input[name]))
        used = {literal >> 1 for rule in rules for literal in self._literals(rule)}
        declarations: Paragraph = [each for name in inputs for each in self._input(name, used)]
        base = replace(self._rule(0, inputs), label=tree.Name(self._unused("base")))
        singles: Paragraph = ["Each input on its own."]
        for name in inputs:
            singles += [self._rule(rule, inputs) for rule in sorted(alone[name], key=self._order)]
        together.sort(key=lambda rule: -self._strength([rule]))
        combined: Paragraph = ["Inputs together, the strongest first."]
        combined += [self._rule(rule, inputs) for rule in together]
        return [
            declarations,
            [self._output(not used.isdisjoint(self._words)), base],
            singles,
            combined,
        ]

    def _named_sets(self, fit: Fit) -> dict[int, Word]:
        rules, middles = fit.structure.rules, fit.places.mean(axis=1)
        uses = np.bincount(rules[rules[:, 1] > 0].ravel(), minlength=2 * len(middles))
        sets = defaultdict(list)
        for feature in np.argsort(fit.ends.mean(axis=1), kind="stable").tolist():
            if self._features[feature].is_fuzzy:
                sets[self._features[feature].name].append(feature)
        words: dict[int, Word] = {}
        for own in sets.values():
            leanings = (uses[::2] - uses[1::2])[own]
            words.update(zip(own, words_for(middles[own].tolist(), leanings.tolist()), strict=True))
        return words

    def _without_needless_negations(self, fit: Fit) -> Fit:
        """A rule of one test can test the other side instead, with the opposite amount."""
        rules: Column = fit.structure.rules.copy()
        for rule in rules[1:]:
            feature = self._features[position := rule[0] >> 1]
            # With special codes the two sides are not opposites, as both leave the codes out.
            has_codes = feature.is_fuzzy and self._table.attributes[str(feature.name)].special
            if not (rule[1] or has_codes):
                rule[0] = 2 * position + (feature.is_fuzzy and not self._words[position].rises)
        rules = np.unique(rules, axis=0)
        return Fit(Structure(self._table, self._features, rules), fit.places, fit.variance)

    def _literals(self, rule: int) -> list[int]:
        return [literal for literal in self._fit.structure.rules[rule].tolist() if literal]

    def _strength(self, rules: list[int]) -> float:
        return float(np.linalg.norm(self._effects[rules].sum(axis=0)))

    def _order(self, rule: int) -> tuple[float, float]:
        """From low values to high ones, and a category's rules by their amounts."""
        return float(self._fit.places[self._literals(rule)[0] >> 1].sum()), self._amounts[rule]

    def _input(self, name: str, used: set[int]) -> list[tree.Declaration]:
        writer, form, sets = self._writer, "smooth_" * self._table.is_curved, []
        for feature, word in self._words.items():
            if feature in used and self._features[feature].name == name:
                ends = tuple(map(writer.value, self._fit.ends[feature].tolist()))
                shape = tree.Call(form + ("up" if word.rises else "down"), ends)
                sets.append(tree.Assignment(tree.Name(word.text), shape))
        declaration = writer.declaration("input", self._table.attributes[name])
        if name not in self._days or not sets:
            return [replace(declaration, sets=tuple(sets))]
        # A date has no sets, so they are on the days since the table's first date.
        first = tree.Literal(day_of(self._table.origins[name]))
        days = tree.Infix(("-",), (tree.Name(name), first))
        count = writer.declaration("var", Attribute(self._days[name], np.zeros(0)))
        return [declaration, replace(count, sets=tuple(sets), value=days)]

    def _output(self, has_sets: bool) -> tree.Declaration:
        """A target that is never negative, such as a price, is kept from going below 0."""
        options = self._writer.options(**{"and": "product"}, defuzzify="weighted_sum")
        # Without a set the rules are crisp, and have their own way to add up.
        options = options if has_sets else self._writer.options(collect="sum")
        output = tree.Declaration(
            "output", tree.Name(self._target.name), tree.Name("number"), options
        )
        base, *amounts = self._amounts
        if self._target.data.min() < 0 or base + np.minimum(amounts, 0).sum() >= 0:
            return output
        # A range needs two ends, so the upper one is put well out of the rules' reach.
        most = float(f"1e{math.ceil(math.log10(np.abs(self._amounts).sum())) + 1}")
        options = self._writer.options(clamp=True) + options
        return replace(output, domain=(tree.Literal(0.0), tree.Literal(most)), options=options)

    def _rule(self, rule: int, inputs: list[str]) -> tree.Rule:
        def order(literal: int) -> tuple[bool, int, int]:
            feature = self._features[literal >> 1]
            return feature.is_fuzzy, inputs.index(str(feature.name)), literal & 1

        tests = (t for each in sorted(self._literals(rule), key=order) for t in self._tests(each))
        condition = joined("and", list(dict.fromkeys(tests)))
        return self._writer.rule(condition, self._target.name, self._amounts[rule])

    def _tests(self, literal: int) -> list[tree.Expression]:
        """The literal's test, and one that keeps out the special codes which would pass it."""
        position, is_negated = divmod(literal, 2)
        name, test = str(self._features[position].name), self._features[position].test
        if test:
            return [self._writer.test(test.opposite() if is_negated else test)]
        word, (low, high) = self._words[position], self._fit.ends[position]
        label: tree.Expression = self._writer.value(word.text)
        label = tree.Prefix("not", label) if word.rises == bool(is_negated) else label
        membership = tree.Infix(("is",), (tree.Name(self._days.get(name, name)), label))
        origin, codes = self._table.origins.get(name, 0.0), self._table.attributes[name].special
        passing = tuple(c for c in codes if (c - origin < high if is_negated else c - origin > low))
        return [
            membership,
            *([self._writer.test(Test(name, "not in", passing))] if passing else []),
        ]
