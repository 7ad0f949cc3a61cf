"""Decides how a variable is defuzzified, what each of its terms then is, and its range."""

import math
from collections.abc import Collection

from rulelang.base import arithmetic
from rulelang.errors import RuleError
from rulelang.fuzzy.operators import WEIGHTED
from rulelang.fuzzy.shapes import MONOTONIC, has_area
from rulelang.importers.fuzzy import methods, terms
from rulelang.importers.fuzzy.formulas import indicator
from rulelang.importers.fuzzy.system import FUZZYLITE, IEC, System, Term, Variable
from rulelang.importers.messages import UNSUPPORTED, Notes, broken, refusal
from rulelang.syntax import tree
from rulelang.values.spelling import number_text

_FAR = 1e300


class Meanings:
    """Each term ends in one of `values`, `formulas`, `empty` and `refused`."""

    def __init__(
        self,
        variable: Variable,
        system: System,
        concluded: Collection[str],
        notes: Notes,
        strict: bool,
    ) -> None:
        self.variable = variable
        self._system = system
        self._notes = notes
        self._inputs = [each.name for each in system.variables.values() if each.role == "input"]
        self.concluded = [term for term in variable.terms.values() if term.name in concluded]
        self.values: dict[str, terms.Set | float] = {}
        self.formulas: dict[str, tree.Expression] = {}
        self.empty: set[str] = set()
        self.refused: dict[str, RuleError] = {}
        """What cannot be kept, which is an error only if a rule uses it."""
        for term in variable.terms.values():
            terms.check_count(term)
        self.method = None if variable.role == "input" else self._method()
        self.weighs = self.method in (methods.AVERAGE, *WEIGHTED)
        for term in variable.terms.values():
            try:
                self._take(term)
            except RuleError as error:
                if error.diagnostics[0].code != UNSUPPORTED:
                    raise
                self.refused[term.name] = error
        self.range = self._range(strict)
        for name, value in list(self.values.items()):
            if isinstance(value, terms.Set):
                self._fit(variable.terms[name], value, name in concluded)

    def _method(self) -> str | None:
        variable, written = self.variable, self.variable.defuzzifier
        own = self.concluded or list(variable.terms.values())
        crisp = [term for term in own if term.kind in terms.CRISP]
        if written is None or not methods.is_given(written):
            method = methods.AVERAGE if crisp else "centroid"
            if self.concluded:
                message = (
                    f"'{variable.name}' has no defuzzifier; the {method.replace('_', ' ')} is used"
                )
                self._notes.add(variable.span, message, "set defuzzify= for another")
            return method
        method = methods.defuzzifier(written)
        if method == "centroid" and self._system.dialect == IEC and crisp == own:
            return methods.AVERAGE
        if method in (methods.AVERAGE, "weighted_sum") and own and not crisp:
            if method != methods.AVERAGE or "takagisugeno" in written.text.lower():
                return method
            return method if self._system.dialect == IEC else "tsukamoto"
        return method

    def _take(self, term: Term) -> None:
        if self.weighs and self.method != "tsukamoto":
            if term.kind not in terms.CRISP:
                message = f"'{term.name}' is a set, but '{self.variable.name}' weighs numbers"
                raise refusal(term.span, message, "use a centroid, or make each term a number")
            self._take_formula(term, terms.as_number(term, self._inputs))
        elif terms.is_fixed(term) and (self.method or not terms.is_valley(term)):
            self.values[term.name] = self._set(term)
        elif self.method is None and term.formula and self._system.dialect == IEC:
            # jFuzzyLogic's FUNCTION is a singleton at the formula's value, not a membership.
            self._take_formula(term, indicator(self.variable.name, "=", term.formula))
        elif self.method is None:
            self._take_formula(term, terms.as_degree(term, self.variable.name, self._inputs))
        else:
            message = f"the set '{term.name}' is computed, and an output's sets must be fixed"
            raise refusal(term.span, message, "give it numbers, or make the output a Sugeno one")

    def _set(self, term: Term) -> terms.Set:
        found = terms.as_set(term)
        if self.method and found.height != 1:
            message = f"'{term.name}' has a height below 1, which a curved set of an output cannot"
            raise refusal(term.span, message, "remove it, and give its rules a weight")
        if self.method == "tsukamoto" and found.form not in MONOTONIC:
            message = f"'{term.name}' does not only rise or only fall to 1, as Tsukamoto's sets do"
            raise refusal(term.span, message, "use a centroid, or a ramp for each term")
        if found.form == "sigmoid_difference" and self._system.dialect != FUZZYLITE:
            first, first_slope, second, second_slope = found.numbers
            ends = self.variable.range or terms.universe(found)
            leads = {x: first_slope * (x - first) - second_slope * (x - second) for x in ends}
            if min(leads.values()) < 0:
                message = f"where the difference in '{term.name}' is below 0, its size is used"
                self._notes.add(term.span, message, "your tool may take 0 there")
        return found

    def _take_formula(self, term: Term, formula: tree.Expression) -> None:
        if self.method and isinstance(formula, tree.Literal) and isinstance(formula.value, float):
            self.values[term.name] = formula.value
        else:
            self.formulas[term.name] = self._resolved(formula, term)

    def _resolved(self, node: tree.Expression, term: Term) -> tree.Expression:
        variables = self._system.variables
        match node:
            case tree.Name("x") if self.method is None and term.formula and "x" not in variables:
                return tree.Name(self.variable.name)
            case tree.Name(name) if name.lower() == "pi" and name not in variables:
                return tree.Literal(math.pi)
            case tree.Name(name):
                read = self._system.variable(name, term.span)
                if read.role == "output" and self._system.dialect == FUZZYLITE:
                    order = list(variables)
                    if self.method is None or order.index(name) >= order.index(self.variable.name):
                        message = f"'{term.name}' reads the value that '{name}' had a row earlier"
                        raise refusal(term.span, message, "each case is decided on its own")
            case tree.Prefix(operator, operand):
                return tree.Prefix(operator, self._resolved(operand, term))
            case tree.Infix(operators, operands):
                return tree.Infix(operators, tuple(self._resolved(each, term) for each in operands))
            case tree.Call(function, arguments):
                return tree.Call(function, tuple(self._resolved(each, term) for each in arguments))
        return node

    def _range(self, strict: bool) -> tuple[float, float] | None:
        """None where a value outside the written range is no error, and is not pulled in."""
        variable, given = self.variable, self.variable.range
        cuts_sets = bool(self.method and not self.weighs and self.concluded)
        bounds_input = strict and self.method is None
        if given is None and (cuts_sets or bounds_input) and self._system.dialect == IEC:
            return self._spanned()
        finite = given is not None and math.isfinite(given[1] - given[0]) and given[0] < given[1]
        if cuts_sets and not finite:
            message = f"'{variable.name}' has no range to defuzzify over"
            raise broken(variable.span, message, "give it one with two different, finite ends")
        if given and variable.clamped and given != (-math.inf, math.inf):
            if not max(given[0], -_FAR) < min(given[1], _FAR):
                raise broken(variable.span, "the locked range has no width", "move its ends apart")
            return max(given[0], -_FAR), min(given[1], _FAR)
        if given is None or not finite:
            return None
        low, high = given
        if cuts_sets or bounds_input:
            return given
        results = [*self.values.values(), *([] if variable.default is None else [variable.default])]
        inside = all(low <= each <= high for each in results if isinstance(each, float))
        stays = self.method not in (None, *WEIGHTED) and not self.formulas and inside
        return given if stays else None

    def _spanned(self) -> tuple[float, float] | None:
        sets = {name: each for name, each in self.values.items() if isinstance(each, terms.Set)}
        if not sets:
            return None
        ends = [end for each in sets.values() for end in terms.universe(each)]
        low, high = float(f"{min(ends):.12g}"), float(f"{max(ends):.12g}")
        if not math.isfinite(high - low):
            raise broken(self.variable.span, "these sets span no finite range", "give a RANGE")
        if low == high:
            if self.method:
                self.values |= dict.fromkeys(sets, terms.Set("tri", (low,) * 3))
            return None
        if any(a < low or b > high for each in sets.values() for a, b in each.shape.support()):
            message = (
                f"'{self.variable.name}' has no RANGE, so it is cut to"
                f" {number_text(low)}..{number_text(high)}, which its sets span"
            )
            self._notes.add(self.variable.span, message, "give it a RANGE to choose another")
        return low, high

    def _fit(self, term: Term, found: terms.Set, concluded: bool) -> None:
        low, high = self.range or (-_FAR, _FAR)
        if found.shape.peak(arithmetic, low, high) < 1e-12:
            del self.values[term.name]
            message = f"'{term.name}' is 0 for every value of '{self.variable.name}'"
            hint = "move the set or widen the range"
            if self.weighs:
                self.refused[term.name] = refusal(term.span, message, hint)
            else:
                self.empty.add(term.name)
                self._notes.add(term.span, f"{message}, and is left out", hint)
        elif (
            concluded
            and self.method in ("centroid", "bisector")
            and not has_area(found.shape, low, high)
        ):
            message = f"'{term.name}' has no area, so it counts only when no other set fires"
            self._notes.add(term.span, message, "a tool that samples may or may not hit it")
