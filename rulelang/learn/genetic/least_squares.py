"""Children bred by least squares: Levenberg-Marquardt steps from one member.

Mutation moves a few numbers at a time, and so is slow along the narrow valleys that a Sugeno
system's coefficients make. The slopes come from one run of a population of nudged members.
"""

from collections.abc import Callable

import numpy as np

from rulelang.base.arrays import Column
from rulelang.learn.genetic.genome import Genome

_MOST_NUDGED = 300
_NUDGE = 0.01
_DAMPINGS = np.logspace(-4, 1, 8)


def descendants(
    genome: Genome,
    member: Column,
    errors_of: Callable[[Column], Column],
    random: np.random.Generator,
) -> Column:
    """A step for each damping. `errors_of` gives members × cells, with NaN where one has none."""
    genes = random.permutation(np.flatnonzero(genome.is_free))[:_MOST_NUDGED]
    nudged = np.tile(member, (len(genes), 1))
    nudged[np.arange(len(genes)), genes] += (
        genome.scale[genes] * _NUDGE * random.choice([-1, 1], len(genes))
    )
    nudged = genome.repaired(nudged)
    errors = errors_of(np.concatenate([[member], nudged]))
    slopes = np.nan_to_num(errors[1:] - errors[0], posinf=0, neginf=0)
    curvatures, directions = np.linalg.eigh(slopes @ slopes.T)
    pulls = directions.T @ (slopes @ np.nan_to_num(errors[0], posinf=0, neginf=0))
    steps = pulls / (curvatures + _DAMPINGS[:, None] * curvatures.mean() + 1e-300)
    return genome.repaired(member - steps @ directions.T @ (nudged - member))
