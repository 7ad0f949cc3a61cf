"""The `error` fitness: the loss on the training rows, with the ridge and the penalty for holes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rulelang.base.arrays import Column
from rulelang.compiler import lower
from rulelang.errors import CaseError, counted
from rulelang.ir.circuit import Status
from rulelang.learn.genetic.breeding import STAGES
from rulelang.learn.genetic.descent import UNROUNDED, Descent
from rulelang.learn.genetic.fences import Fences
from rulelang.learn.genetic.figures import Figures, is_convex
from rulelang.learn.genetic.genome import Genome
from rulelang.learn.genetic.loss import Loss
from rulelang.learn.genetic.observations import Observations, stretch
from rulelang.learn.genetic.parts import BACKUP, FIGURES
from rulelang.learn.genetic.probes import Probes
from rulelang.learn.genetic.readout import Readout
from rulelang.rulebase import RuleBase
from rulelang.values import Range

_HELD_OUT = 0.2
_FEWEST_ROWS = 5
_BATCH, _MOST_JUDGED = 1000, 5000
_SLOW_BATCH, _ROWS_FOR_A_GENE = 60, 3
"""Where rows are slow to score, the search sees few at a time. The last steps see them all."""
_SAY = 0.3
_FENCED_PROBES, _FINAL_PROBES = 5, 15
"""So many times the usual number."""
_RUNNERS_UP = 8
_MOST_PRIMED, _PRIMING_STEPS = 24, 3
_PRIMED_FOR_A_TRIAL, _TRIAL_STEPS = 6, 6
_MOST_WORK = 2e9
"""Rows times squared genes, that the priming or the last steps may take."""
_ROUNDING_COST, _NEGLIGIBLE = 0.005, 2e-5


class ErrorFitness:
    measure, shown_as = "loss on held-out rows", "held-out row"

    def __init__(
        self,
        rules: RuleBase,
        genome: Genome,
        table: Observations,
        founders: Column,
        random: np.random.Generator,
        remark: Callable[[str], None],
    ) -> None:
        self._genome, self._random, self._program = genome, random, rules.program
        self._circuit = circuit = lower(rules.program, genome.free_spans)
        self._is_convex = is_convex(genome.parts, table)
        if self._is_convex:
            self.measure, self.shown_as = "log-loss", "row"
            believed = {n: each for n, each in table.actual.items() if circuit.port(n).beliefs}
            table = replace(table, actual=believed)
        table = self._usable(table, founders[-16:], remark)
        ranges = {name: self._range(name, each) for name, each in table.actual.items()}
        self._loss = Loss(circuit, genome, ranges)
        self._is_final = False
        self._exact: dict[RuleBase, Loss] = {}
        self._fences = Fences(circuit, genome, table)
        self._descent = Descent(self._loss, self._fences, genome, rules.program, random)
        self._figures = Figures(circuit, genome, self._descent, random, remark)
        self._movable = genome.is_free & ~genome.of_forms(BACKUP)
        few = np.clip(_ROWS_FOR_A_GENE * genome.is_free.sum(), _SLOW_BATCH, _BATCH)
        self._batch_size = int(few) if self._loss.is_slow else _BATCH
        self.shown = self._table = self._training = self._batch = table
        if not self._is_convex:
            order, held = random.permutation(table.count), round(table.count * _HELD_OUT)
            self.shown = table.take(order[: min(held, _MOST_JUDGED)])
            self._training = table.take(order[held:])
            self._batch = self._training.some(self._batch_size, random)
        self._probes = Probes(circuit, genome, self._training, random)
        if self._fences and not self._is_convex:
            self._probes.draw(_FENCED_PROBES)
            self._fences.cases = [self._probes.cases]
            self._draw()

    def _draw(self, times: int = 1) -> None:
        self._probes.draw(times)
        if self._fences.cases:
            kept = self._fences.cases[:1] if times < _FENCED_PROBES else []
            self._fences.cases = [*kept, self._batch, self._probes.cases]

    def primed(self, founders: Column) -> Column:
        """The founders with their linear genes fitted to their sets, where that makes them fitter.

        Only some are fitted, among them the sets as written, whose fit the rest take over.
        """
        genome, descent = self._genome, self._descent
        linear = genome.is_linear & self._movable
        if not linear.any():
            return founders
        neutral = linear & genome.of_parts(lambda part: self._loss.ranges.keys() & part.variables)
        primed = genome.repaired(np.where(neutral, descent.centre, founders), UNROUNDED)
        count = min(len(founders) // 4, _MOST_PRIMED, self._steps_for(linear) // _PRIMING_STEPS)
        fitted = np.arange(len(founders) - count, len(founders))
        for index in (0, *fitted):
            primed[index] = descent.descended(self._batch, primed[index], linear, _PRIMING_STEPS)
        primed[1 : len(founders) - count, linear] = primed[0, linear]
        primed = genome.repaired(primed, UNROUNDED)
        # Which region is best shows only once its sets have moved a little.
        for index in self(primed).argsort(kind="stable")[: count // _PRIMED_FOR_A_TRIAL]:
            steps = descent.path(self._batch, primed[index], self._movable, _TRIAL_STEPS, self)
            *_, primed[index] = steps
        return np.where((self(primed) < self(founders))[:, None], primed, founders)

    def advance(self, share: float, best: Column) -> bool:
        if self._batch is self._training and round(share * STAGES) % 2:
            return False  # Fresh probes alone are not worth scoring everyone again so often.
        self._batch = self._training.some(self._batch_size, self._random)
        self._draw()
        return True

    def __call__(self, members: Column, cutoff: float = np.inf) -> Column:
        losses = self._descent.objective(self._batch, members)
        if (hopeful := losses < cutoff).any():
            losses[hopeful] += self._probes.penalty(members[hopeful])
        return losses

    def fit(self, members: Column) -> Column:
        """The fitness without the ridge, which would have every number moved."""
        return self._loss(self._batch, members) + self._probes.penalty(members)

    def offspring(self, best: Column) -> Column:
        return self._descent.children(self._batch, best, self._movable)

    def refined(self, candidates: Column, steps: int) -> Column:
        """The best candidates, and each of the gradient steps that lead on from the very best."""
        candidates = candidates[self.merit(candidates).argsort(kind="stable")[:_RUNNERS_UP]]
        steps = min(steps, self._steps_for(self._movable))
        path = self._descent.path(self._batch, candidates[0], self._movable, steps, self)
        return np.array([*candidates, *path])

    def settled(self, member: Column) -> Column:
        """The member as it would be written: its linear genes fitted on all rows, and rounded."""
        genome, linear = self._genome, self._genome.is_linear & self._movable
        if linear.any() and not self._is_convex:
            self.measure, self.shown_as = "loss", "row"
            self.shown = self._batch = self._table.some(_MOST_JUDGED, self._random)
            self._draw(_FINAL_PROBES)
            *_, member = self._descent.path(self._batch, member, linear, _PRIMING_STEPS, self)
        if genome.of_forms(*FIGURES).any():
            member = self._descent.centre if self._is_convex else member
            member = self._figures.fitted(self._table, member)
        return self._rounded(member)

    def judge(self, members: Column) -> Column:
        """The loss on the held-out rows."""
        return self._loss(self.shown, members)

    def merit(self, members: Column) -> Column:
        """What the winner is chosen by. A few held-out rows can favour a member by luck, and are
        too few to show its holes, so the other rows and many fresh probes have a say."""
        # Where steps are fenced, fresh probes would fault the best for what `settled` then mends.
        if not (self._is_final and self._fences):
            self._is_final, self._batch = True, self._training.some(_MOST_JUDGED, self._random)
            self._draw(_FINAL_PROBES)
        fit = self._loss(self._batch, members)
        return self.judge(members) + _SAY * fit + self._probes.penalty(members)  # type: ignore[no-any-return]

    def verdict(self, rules: RuleBase, member: Column) -> float:
        """As `judge`, but exactly, from the rules as they will be written."""
        if rules not in self._exact:
            self._exact[rules] = Loss(rules.circuit, self._genome, self._loss.ranges)
        return float(self._exact[rules](self.shown, member[None])[0])

    def _steps_for(self, genes: Column) -> int:
        return max(_PRIMING_STEPS, int(_MOST_WORK / (self._batch.count * genes.sum() ** 2 + 1)))

    def _rounded(self, member: Column) -> Column:
        """To the fewest places that cost next to nothing: the sets first, then what is linear."""
        genome, is_linear = self._genome, self._genome.is_linear
        if self._is_convex:
            return genome.repaired(member[None])[0]  # type: ignore[no-any-return]
        sugeno = is_linear & ~genome.of_forms(*FIGURES)
        # The loss is a share of the declared range, of which the rows may cover very little.
        ranges, actual = self._loss.ranges, self._table.actual
        covered = [stretch(actual[name]) / span for name, span in ranges.items() if span]
        most = self(member[None])[0] * (1 + _ROUNDING_COST) + _NEGLIGIBLE * min([1, *covered])
        finer = is_linear * 0
        for own in (~is_linear, sugeno):
            for places in range(UNROUNDED + 1):
                finer[own] = places
                later = sugeno & ~own
                trial = genome.repaired(member[None], np.where(later, UNROUNDED, finer))[0]
                *_, trial = self._descent.path(self._batch, trial, later, 1, self)
                if self(trial[None])[0] <= most and not genome.alike(trial[None]).any():
                    break
            member = trial
        return member

    def _usable(
        self, table: Observations, members: Column, remark: Callable[[str], None]
    ) -> Observations:
        """An output is blanked where it hangs on an empty cell, which no set could mend."""
        circuit, actual = self._circuit, {n: each.copy() for n, each in table.actual.items()}
        for name, numbers in actual.items():
            if circuit.port(name).beliefs:
                # A belief needs no input, but an open domain has values that have none.
                codes = [circuit.code(name, value) for value in circuit.beliefs(name)]
                numbers[~np.isin(numbers, codes)] = np.nan
                continue
            unknown = Readout(
                circuit, self._genome, [circuit.has_status(name, Status.UNKNOWN)], name
            )
            gaps = np.flatnonzero(np.isnan(sum(unknown.columns(table), np.zeros(table.count))))
            for block in table.take(gaps).blocks(members) if len(gaps) else ():
                numbers[gaps[unknown.values(table.take(gaps), block)[0].any(axis=0)]] = np.nan
        scored = ~np.isnan(np.array(list(actual.values())))
        usable = np.flatnonzero(scored.any(axis=0))
        if unused := table.count - len(usable):
            remark(f"{counted(unused, 'row')} of {table.count:,} left out for empty cells")
        if partly := len(usable) - int(scored.all(axis=0).sum()):
            remark(f"{counted(partly, 'row')} with empty cells used for only some outputs")
        if len(usable) < _FEWEST_ROWS:
            raise CaseError(
                f"tuning needs {_FEWEST_ROWS} rows with an output and the inputs that it depends "
                f"on, and the table has {len(usable)}"
            )
        actual = {name: each for name, each in actual.items() if not np.isnan(each).all()}
        return replace(table, actual=actual).take(usable)

    def _range(self, name: str, actual: Column) -> float | None:
        domain = self._program.variables[name].domain
        if not isinstance(domain, Range):
            return None
        if domain.bounded:
            return domain.high - domain.low
        return stretch(actual) or 1.0
