"""Fits the numbers of probabilistic rules by log-loss, while the sets stay where they are.

This is Newton's method on a logistic regression, with the slopes from the graph. The rows choose
the ridge on `evidence=` (MacKay, 1992). As in `learn itrule`, `backup=` weights are fitted last, on
copies of the rows with cells hidden at random.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from rulelang.base.arrays import Column
from rulelang.checker.program import Query, walk
from rulelang.compiler.evidence import probit_scale
from rulelang.errors import listing
from rulelang.ir.circuit import Circuit
from rulelang.learn.genetic.descent import Descent
from rulelang.learn.genetic.genome import Genome
from rulelang.learn.genetic.observations import Observations
from rulelang.learn.genetic.parts import BACKUP, CHANCES, EVIDENCE, FIGURES, PRIORS, Part
from rulelang.learn.genetic.readout import Readout

_MOST_STEPS, _RIDGE_ROUNDS = 40, 4
_LEAST_RIDGE, _MOST_RIDGE, _SHRINKING = 0.02, 8.0, 1.5
_STAND_IN_NATS = 6.0
"""What a rule written as a stand-in, with `evidence=0` and a backup, must save to get evidence."""
_HIDDEN_ROWS = 4000, 20_000
_UNHIDDEN_SHARE = 0.6
_MOST_CANCELLED = 0.8
_PRIOR_NATS = 0.5
"""What a prior must save to differ from its value's share."""


def is_convex(parts: Sequence[Part], table: Observations) -> bool:
    """Whether only the numbers of beliefs that have columns are free, so no search is needed."""
    return all(
        part.form in FIGURES and part.variables[0] in table.actual for part in parts if part.free
    )


class Figures:
    def __init__(
        self,
        circuit: Circuit,
        genome: Genome,
        descent: Descent,
        random: np.random.Generator,
        remark: Callable[[str], None],
    ) -> None:
        self._circuit, self._genome, self._descent = circuit, genome, descent
        self._random, self._remark = random, remark

    def fitted(self, table: Observations, member: Column) -> Column:
        """The member with its figures fitted. Those of a rule that never applies stay put."""
        genome, descent = self._genome, self._descent
        backups = genome.of_forms(BACKUP)
        movable = genome.of_forms(*FIGURES) & ~backups
        # A rule that tests a belief applies only once that belief has been fitted.
        member = descent.descended(table, member, movable, _MOST_STEPS)
        degrees = self._degrees(table, member)
        if idle := [part for part, (mean, _) in degrees.items() if not mean]:
            names = dict.fromkeys(part.name for part in idle)
            self._remark(f"numbers left alone, as their rules apply to no row: {listing(names)}")
        is_idle = genome.of_parts(set(idle).__contains__)
        member, movable = np.where(is_idle, genome.start, member), movable & ~is_idle
        member, movable = self._with_counted_priors(table, member, movable)
        if (genome.of_forms(EVIDENCE) & movable).any():
            member, movable = self._with_best_ridge(table, member, movable)
        if (backups := backups & ~is_idle).any():
            member = self._with_backups(table, member, backups, degrees)
            if any(np.isnan(each).any() for each in table.inputs.values()):
                member = descent.descended(table, member, movable, _MOST_STEPS)
        return member

    def _degrees(self, table: Observations, member: Column) -> dict[Part, tuple[float, float]]:
        """The mean and the variance of the degree of each rule's condition."""
        circuit, found = self._circuit, {}
        units = {r: each.degree for d, each in circuit.side.evidence.items() for r in d.rules}
        parts = [p for p in self._genome.parts if p.form in (EVIDENCE, BACKUP, CHANCES)]
        for name in dict.fromkeys(part.variables[0] for part in parts):
            own = [part for part in parts if part.variables[0] == name]
            readout = Readout(circuit, self._genome, [units[part.rules[0]] for part in own], name)
            for part, degrees in zip(own, readout.values(table, member[None]), strict=True):
                found[part] = float(degrees.mean()), float(degrees.var())
        return found

    def _with_counted_priors(
        self, table: Observations, member: Column, movable: Column
    ) -> tuple[Column, Column]:
        """A prior is its value's share of the rows, unless another fits them better.

        If some rule applies to every row, any prior fits as well, and the ridge would choose one.
        """
        genome, descent = self._genome, self._descent
        priors = movable & genome.of_parts(
            lambda p: p.form == PRIORS and p.variables[0] in table.actual
        )
        if not priors.any():
            return member, movable
        rest = movable & ~priors
        counted = descent.descended(table, np.where(priors, 0.0, member), rest, _MOST_STEPS)
        before, after = descent.loss(table, np.array([member, counted])) * table.count
        return (counted, rest) if after - before < _PRIOR_NATS else (member, movable)

    def _with_best_ridge(
        self, table: Observations, member: Column, movable: Column
    ) -> tuple[Column, Column]:
        """The fit under the likeliest ridge, and the genes that are left without the stand-ins."""
        genome, descent = self._genome, self._descent
        is_evidence, ridge = genome.of_forms(EVIDENCE), descent.ridge
        stand_ins = genome.of_parts(lambda p: p.form == EVIDENCE and p.rules[0].option(BACKUP))
        # Where all the evidence is 0, it is only a placeholder.
        stand_ins &= (genome.start == 0) & genome.start[is_evidence].any()
        for _ in range(_RIDGE_ROUNDS):
            genes = np.flatnonzero(movable)
            curvature = descent.expansion(table, member, genes).curvature
            covariance = np.linalg.inv(curvature * table.count * len(table.actual))
            weights, kept = _without_weak(member[genes], covariance, stand_ins[genes])
            own = is_evidence[genes] & kept
            determined = (1 - ridge[genes] * covariance.diagonal())[own].sum()
            old = ridge[is_evidence].max()
            size = (ridge[genes] * weights**2)[own].sum() / old
            new = np.clip(_SHRINKING * (determined + 1) / (size + 1), _LEAST_RIDGE, _MOST_RIDGE)
            if kept.all() and 0.8 < new / old < 1.25:
                break
            ridge[is_evidence] *= new / old
            member, movable = member.copy(), movable.copy()
            member[genes], movable[genes] = weights, kept
            member = descent.descended(table, member, movable, _MOST_STEPS)
        return member, movable

    def _with_backups(
        self,
        table: Observations,
        member: Column,
        backups: Column,
        degrees: dict[Part, tuple[float, float]],
    ) -> Column:
        """No backup may turn round its own rule's evidence, even at its most shrunk."""
        genome, random, program = self._genome, self._random, self._circuit.program
        count = np.clip(2 * table.count, *_HIDDEN_ROWS)
        copies = table.take(np.resize(random.permutation(table.count), count))
        shown = random.random(copies.count)
        if any(_tests_blank(part) for part in degrees):
            # The backups also count in the table's own rows with blanks, and must not spoil them.
            shown[random.random(copies.count) < _UNHIDDEN_SHARE] = 1.0
        inputs = {
            name: np.where(random.random(copies.count) < shown, numbers, np.nan)
            for name, numbers in copies.inputs.items()
        }
        copies = replace(copies, inputs=inputs)
        # However often a row is repeated, it is one observation.
        self._descent.ridge[backups] *= max(1.0, copies.count / table.count)
        evidence = {p: member[genome.genes[p]][0] for p in degrees if p.form == EVIDENCE}
        of_rules = {part.rules[0]: weight for part, weight in evidence.items()}
        member = np.where(backups, 0.0, member)
        for name in dict.fromkeys(part.variables[0] for part in evidence):
            own = [part for part in degrees if part.variables[0] == name]
            variance = sum(evidence.get(part, 0.0) ** 2 * degrees[part][1] for part in own)
            shrink = (1 + probit_scale(len(program.variables[name].priors)) * variance) ** -0.5
            for part in (part for part in own if part.form == BACKUP and part.free):
                weight, gene = of_rules[part.rules[0]], genome.genes[part]
                if weight:
                    bounds = genome.low if weight > 0 else genome.high
                    limit = np.trunc(-100 * _MOST_CANCELLED * shrink * weight) / 100
                    bounds[gene] = limit.clip(genome.low[gene], genome.high[gene])
        return self._descent.descended(copies, member, backups, _MOST_STEPS)


def _tests_blank(part: Part) -> bool:
    nodes = walk(part.rules[0].condition)
    return any(isinstance(node, Query) and node.operator == "absent" for node in nodes)


def _without_weak(weights: Column, covariance: Column, doubted: Column) -> tuple[Column, Column]:
    """Set to 0, one by one, the doubted weights that save too little; the others make up for it."""
    kept = np.ones(len(weights), bool)
    while len(own := np.flatnonzero(doubted & kept)):
        savings = weights[own] ** 2 / (2 * covariance.diagonal()[own])
        if savings.min() >= _STAND_IN_NATS:
            break
        weakest = own[savings.argmin()]
        effects = covariance[weakest] / covariance[weakest, weakest]
        weights = weights - effects * weights[weakest]
        covariance = covariance - np.outer(effects, covariance[weakest])
        kept[weakest] = False
    return np.where(kept, weights, 0.0), kept
