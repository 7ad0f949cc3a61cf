"""The `error` fitness: how far the rules' results are from the table's, and their holes.

The loss is the mean over the outputs of RMSE / range, where a row with no result is an error of 1.
The fitness is the loss on the training rows, plus the probes' penalty for holes.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from rulelang.base.arrays import Column
from rulelang.compiler import lower
from rulelang.errors import CaseError, counted
from rulelang.ir.circuit import STATUSES, Status
from rulelang.learn.genetic.genome import Genome
from rulelang.learn.genetic.least_squares import descendants
from rulelang.learn.genetic.observations import Observations
from rulelang.learn.genetic.probes import Probes
from rulelang.rulebase import RuleBase
from rulelang.runtime.engine import Engine
from rulelang.values import Range

_HELD_OUT = 0.2
_FEWEST_ROWS = 5
_BATCH, _MOST_JUDGED = 1000, 5000
_SAY = 0.3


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
        circuit = lower(rules.program, genome.free_spans)
        self._engine = Engine(circuit)
        table = self._usable(table, founders[-16:], remark)
        self._ranges = {name: self._range(name, each) for name, each in table.actual.items()}
        order, held = random.permutation(table.count), round(table.count * _HELD_OUT)
        self.shown = table.take(order[: min(held, _MOST_JUDGED)])
        self._training = self._batch = table.take(order[held:])
        self._probes = Probes(self._engine, genome, self._training, random)

    def advance(self, share: float, best: Column) -> bool:
        self._batch = self._training.some(_BATCH, self._random)
        self._probes.draw()
        return True

    def __call__(self, members: Column, cutoff: float = np.inf) -> Column:
        losses = self._losses(self._engine, self._batch, members)
        if (hopeful := losses < cutoff).any():
            losses[hopeful] += self._probes.penalty(members[hopeful])
        return losses

    def offspring(self, best: Column) -> Column:
        def errors_of(members: Column) -> Column:
            blocks = self._errors(self._engine, self._batch, members)
            return np.concatenate([np.hstack(block) for block in blocks])

        return descendants(self._genome, best, errors_of, self._random)

    def judge(self, members: Column) -> Column:
        """The loss on the held-out rows."""
        return self._losses(self._engine, self.shown, members)

    def merit(self, members: Column) -> Column:
        """What the winner is chosen by. A few held-out rows can favour a member by luck, and are
        too few to show its holes, so the other rows and many fresh probes have a say."""
        self._probes.draw(15)
        fit = self._losses(self._engine, self._batch, members)
        return self.judge(members) + _SAY * fit + self._probes.penalty(members)  # type: ignore[no-any-return]

    def verdict(self, rules: RuleBase, member: Column) -> float:
        """As `judge`, but exactly, from the rules as they will be written."""
        return float(self._losses(rules.engine, self.shown, None)[0])

    def _usable(
        self, table: Observations, members: Column, remark: Callable[[str], None]
    ) -> Observations:
        """An output is blanked where it hangs on an empty cell, which no set could mend."""
        gaps = np.flatnonzero(
            np.isnan(np.array([np.zeros(table.count), *table.inputs.values()])).any(axis=0)
        )
        needed = self._engine.needs(tuple(self._engine.circuit.port(n).value for n in table.actual))
        gaps = gaps if table.inputs.keys() >= set(needed) else np.arange(table.count)
        actual = {name: numbers.copy() for name, numbers in table.actual.items()}
        roots = tuple(self._engine.circuit.port(name).status for name in actual)
        for statuses in table.take(gaps).run(self._engine, roots, self._genome, members):
            for numbers, status in zip(actual.values(), statuses, strict=True):
                numbers[gaps[(status == STATUSES.index(Status.UNKNOWN)).any(axis=0)]] = np.nan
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
        return float(np.nanmax(actual) - np.nanmin(actual)) or 1.0

    def _losses(self, engine: Engine, table: Observations, members: Column | None) -> Column:
        losses = []
        for block in self._errors(engine, table, members):
            total = 0.0
            for errors in block:
                np.putmask(errors, np.isnan(errors), 1.0)
                total += np.sqrt(np.einsum("ij,ij->i", errors, errors) / errors.shape[1])
            losses.append(total / len(block))
        return np.concatenate(losses)

    def _errors(
        self, engine: Engine, table: Observations, members: Column | None
    ) -> Iterator[list[Column]]:
        """Members × scored rows for each output, a few members at a time. NaN is no result."""
        scored = {n: ~np.isnan(each) for n, each in table.actual.items()}
        names = [name for name in scored if scored[name].any()]
        graph, port = engine.circuit.graph, engine.circuit.port
        faulty = graph.any(fault.happens for fault in engine.circuit.faults)
        roots = faulty, *(port(name).value for name in names)
        for faults, *results in table.run(engine, roots, self._genome, members):
            block = []
            for name, result in zip(names, results, strict=True):
                errors, span = result - table.actual[name], self._ranges[name]
                errors = np.sign(errors) if span is None else errors * (1 / span)
                np.putmask(errors, faults, np.nan)
                block.append(errors if scored[name].all() else errors[:, scored[name]])
            yield block
