"""Steps down the loss by the method of Levenberg (1944) and Marquardt (1963).

A step solves `(H + λD) step = −gradient`, and is tried for many dampings λ at once. The damping
`D` is much lighter for the genes that results are linear in. So, as in Jang's hybrid rule (1993),
the coefficients follow by least squares wherever the sets go.

A ridge holds back what the rows say little about. It is a normal prior on each linear gene, whose
centre does not depend on the written number.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from rulelang.base.arrays import Column
from rulelang.checker.order import is_graded
from rulelang.checker.program import Program
from rulelang.learn.genetic.fences import Fences, Limits, within
from rulelang.learn.genetic.genome import Genome
from rulelang.learn.genetic.loss import Expansion, Loss
from rulelang.learn.genetic.observations import Observations
from rulelang.learn.genetic.parts import (
    BACKUP,
    BIAS,
    CHANCES,
    CONSTANT,
    EVIDENCE,
    FIGURES,
    PRIORS,
    TERM,
    Part,
)
from rulelang.learn.itrule.fitting import GRADED_PENALTY

UNROUNDED = 5
"""So many more places than usual lose nothing."""
_DAMPINGS = np.logspace(-7, 5, 13)
_LINEAR_DAMPING = 1e-5
_REFITTED = 4
_MOST_AT_ONCE = 1200
_SETTLED, _SETTLED_IF_LINEAR = 1e-3, 1e-4
"""A step that gains a smaller share is the last. Linear genes make long, shallow valleys."""
_RIDGES = {EVIDENCE: 0.3, BACKUP: 0.1, CHANCES: 0.05, PRIORS: 2.0, BIAS: 1e-3}
_SPREAD = 1.5
"""Of a Sugeno constant, in ranges of the output; of a coefficient, in those per range of input."""


class Descent:
    def __init__(
        self,
        loss: Loss,
        fences: Fences,
        genome: Genome,
        program: Program,
        random: np.random.Generator,
    ) -> None:
        self._fences = fences
        self.loss, self._genome, self._random = loss, genome, random
        self.centre, self.ridge = genome.start.copy(), np.zeros(len(genome.start))
        for part, own in genome.genes.items():
            if part.free and part.form in FIGURES:
                is_soft = part.form in (EVIDENCE, BACKUP) and is_graded(
                    part.rules[0].condition, program.lets
                )
                self.centre[own] = 0.0
                self.ridge[own] = _RIDGES[part.form] * (GRADED_PENALTY if is_soft else 1.0)
            elif part.free and part.form in (CONSTANT, TERM) and part.variables[0] in loss.ranges:
                self.centre[own], self.ridge[own] = self._sugeno_prior(part)
        self._is_figure = genome.of_forms(*FIGURES)

    def _sugeno_prior(self, part: Part) -> tuple[float, float]:
        axis = self._genome.axes[part]
        runs = math.prod(self._genome.factors[name].length for name in part.factors)
        ridge = (runs / (_SPREAD * axis.length)) ** 2
        if part.factors or axis.is_of_amounts:
            return 0.0, ridge
        # An intercept lies as far from the rows as the inputs' origin does.
        return float(axis.quantiles.mean()), ridge * (1e-8 if part.form == TERM else 1.0)

    def objective(self, table: Observations, members: Column) -> Column:
        """The loss with the ridge's penalty."""
        losses = self.loss(table, members)
        if not self.ridge.any():
            return losses
        squares = (members - self.centre) ** 2
        return losses + (self._weights(losses[:, None], table) * squares).sum(axis=1) / 2  # type: ignore[no-any-return]

    def _weights(self, loss: Column | float, table: Observations) -> Column:
        """The ridge in units of the loss. For a number, it fades with the noise."""
        return (  # type: ignore[no-any-return]
            self.ridge * np.where(self._is_figure, 1 / len(self.loss.ranges), loss) / table.count
        )

    def expansion(self, table: Observations, member: Column, genes: Column) -> Expansion:
        """The loss near a member, with the ridge in its gradient and curvature."""
        loss, gradient, curvature = self.loss.expansion(table, member, genes)
        weights = self._weights(loss, table)[genes]
        pull = weights * (member - self.centre)[genes]
        return Expansion(loss, gradient + pull, curvature + np.diag(weights))

    def children(self, table: Observations, member: Column, movable: Column) -> Column:
        """Steps from a member, in the `movable` genes or a random part of them.

        A step moves the coefficients along a straight line, while their best values follow a curve.
        So after the longer steps, which would otherwise be lost, they are fitted again.
        """
        children = self._steps(table, member, movable, _DAMPINGS)
        coefficients = movable & self._genome.of_forms(CONSTANT, TERM)
        if not coefficients.any() or self._genome.is_linear[movable].all():
            return children
        best = self.objective(table, children).argmin()
        longer = children[max(best - _REFITTED + 1, 0) : best + 1]
        refitted = (self._steps(table, each, coefficients, _DAMPINGS[:1]) for each in longer)
        return np.concatenate([children, *refitted])

    def _steps(
        self, table: Observations, member: Column, movable: Column, dampings: Column
    ) -> Column:
        genome, genes = self._genome, np.flatnonzero(movable)
        if len(genes) > _MOST_AT_ONCE:
            genes = self._random.choice(genes, _MOST_AT_ONCE, replace=False)
        with np.errstate(all="ignore"):
            _, gradient, curvature = self.expansion(table, member, genes)
            slopes, *leeway = self._fences.limits(member, genes)
        room = np.where(gradient > 0, (member - genome.low)[genes], (genome.high - member)[genes])
        can_move = (room > 0) & (curvature.diagonal() > 0) & (curvature.diagonal() < 1e300)

        def steps(own: Column) -> Column:
            children = np.tile(member, (len(dampings), 1))
            if own.any():
                near = Expansion(0.0, gradient[own], curvature[np.ix_(own, own)])
                limits = Limits(slopes[own], *leeway)
                children[:, genes[own]] += self._moves(genes[own], near, limits, dampings)
            return genome.repaired(children, UNROUNDED)

        children = steps(can_move)
        # Where two sets would become alike, their variable stays and the others go on.
        if (alike := genome.alike(children)).any():
            spoilt = alike.any(axis=1)
            children[spoilt] = steps(can_move & ~alike.any(axis=0)[genes])[spoilt]
            children[genome.alike(children).any(axis=1)] = member
        return children

    def _moves(self, genes: Column, near: Expansion, limits: Limits, dampings: Column) -> Column:
        _, gradient, curvature = near
        is_linear, scale = self._genome.is_linear[genes], self._genome.scale[genes]
        usual = (curvature.diagonal() * scale**2)[~is_linear].mean() if not is_linear.all() else 0
        units = (
            np.where(is_linear, _LINEAR_DAMPING * curvature.diagonal(), usual / scale**2) ** -0.5
        )
        bends, directions = np.linalg.eigh(curvature * units * units[:, None])
        # Each spread times its own transpose is the inverse of the damped curvature.
        spreads = (directions * units[:, None] * (abs(bends) + each) ** -0.5 for each in dampings)
        return np.array([within(limits, -each @ (gradient @ each), each) for each in spreads])

    def path(
        self,
        table: Observations,
        member: Column,
        movable: Column,
        most_steps: int,
        fitness: Callable[[Column], Column] | None = None,
    ) -> Iterator[Column]:
        """The member and each step from it, while the fitness (or else the objective) falls."""
        fitness = fitness or (lambda members: self.objective(table, members))
        best = fitness(member[None])[0]
        least_gain = _SETTLED_IF_LINEAR if self._genome.is_linear[movable].any() else _SETTLED
        yield member
        for _ in range(most_steps if movable.any() else 0):
            children = self.children(table, member, movable)
            theirs = fitness(children)
            gain, best = best - theirs.min(), theirs.min()
            if gain > 0:
                yield (member := children[theirs.argmin()])
            if not gain > least_gain * best:
                return

    def descended(
        self, table: Observations, member: Column, movable: Column, most_steps: int
    ) -> Column:
        """Where the path ends."""
        return list(self.path(table, member, movable, most_steps))[-1]
