"""A primal-dual interior-point method for `min f(x)` with `low <= x <= high`.

With the slacks `s = (x - low, high - x)` and their multipliers z, the central path is where
`∇f - z[0] + z[1] = 0` and `s z = μ`. Each step is Newton's for these equations, and μ falls toward
zero. A linear f gives the source's learning rule; training adds a limited-memory BFGS Hessian.

docs/rough.md names the source.

>>> linear_step(np.array([2.0, -3.0]), np.ones(2), 1e-9).round(3).tolist()
[-1.0, 1.0]
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from rulelang.base.arrays import Column
from rulelang.learn.progress import Progress, silent

Objective: TypeAlias = Callable[[Column], tuple[float, Column]]
"""The value at a point, and the gradient."""

_SIDES = np.array([[1.0], [-1.0]])
_TO_BOUNDARY = 0.9
_MEMORY = 10
_FIRST_GAP, _LAST_GAP = 1e-1, 1e-7
_FIRST_RADIUS = 0.02
_HALVINGS = 25


class Minimum(NamedTuple):
    point: Column
    value: float
    steps: int


class _Curvature:
    """The BFGS matrix of the last few steps, as `θI - Wᵀ K⁻¹ W`. It is zero before the first."""

    def __init__(self) -> None:
        self.moves: list[Column] = []
        self._changes: list[Column] = []

    def record(self, move: Column, change: Column) -> None:
        if move @ change > 1e-10 * (change @ change):
            self.moves = [*self.moves, move][-_MEMORY:]
            self._changes = [*self._changes, change][-_MEMORY:]

    def solve(self, diagonal: Column, right: Column) -> Column:
        """d in `(B + diagonal) d = right`, by Woodbury's identity."""
        if not self.moves:
            return right / diagonal
        count, last = len(self.moves), self._changes[-1]
        theta = (last @ last) / (last @ self.moves[-1])
        w = np.array(self.moves + self._changes)
        products = w[:count] @ w.T
        w[:count] *= theta
        below = np.tril(products[:, count:], -1)
        k = np.empty((2 * count, 2 * count))
        k[:count, :count], k[:count, count:] = theta * products[:, :count], below
        k[count:, :count], k[count:, count:] = below.T, -np.diag(products[:, count:].diagonal())
        scaled = w / (diagonal + theta)
        try:
            correction = np.linalg.solve(k - scaled @ w.T, scaled @ right) @ scaled
        except np.linalg.LinAlgError:
            correction = 0.0
        return right / (diagonal + theta) + correction  # type: ignore[no-any-return]


def _newton(
    gradient: Column, slacks: Column, duals: Column, mu: Column | float, curvature: _Curvature
) -> tuple[Column, Column]:
    """The steps of x and of z, each coordinate cut short of its boundary."""
    push, stiffness = mu / slacks, duals / slacks
    move = curvature.solve(stiffness.sum(axis=0), push[0] - push[1] - gradient)
    dual_move = push - duals - stiffness * _SIDES * move
    # Shortening the whole step would stall it at the nearest of hundreds of bounds.
    return np.clip(move, *(-_TO_BOUNDARY * _SIDES * slacks)), np.maximum(dual_move, -0.995 * duals)


def linear_step(gradient: Column, radius: Column | float, mu: float = 1e-12) -> Column:
    """The source's rule: the point at μ on the central path of `min gᵀd` with `|d| <= radius`.

    As μ falls to 0 it reaches the answer, `-radius sign(g)`.
    """
    slacks = np.ones((2, len(gradient))) * radius
    level = max(mu, float(np.abs(gradient * radius).max()))
    duals, flat = level / slacks, _Curvature()
    for _ in range(200):
        move, dual_move = _newton(gradient, slacks, duals, level, flat)
        slacks, duals = slacks + _SIDES * move, duals + dual_move
        off_path = float(np.abs(move / slacks).max() + np.abs(slacks * duals / level - 1).max())
        if level == mu and off_path < 1e-10:
            break
        if off_path < 1:
            level = max(mu, level / 5)
    return (slacks[0] - slacks[1]) / 2  # type: ignore[no-any-return]


def minimise(
    objective: Objective,
    start: Column,
    low: Column,
    high: Column,
    steps: int,
    progress: Progress = silent,
) -> Minimum:
    """A local minimum within finite bounds, after at most `steps` steps."""
    margin = 1e-3 * (high - low)
    point = np.clip(start, low + margin, high - margin)
    value, gradient = objective(point)
    slacks = np.array([point - low, high - point])
    # μ times the number of bounds is the duality gap, so the schedule suits a problem of any size.
    mu, last_mu = _FIRST_GAP / slacks.size, _LAST_GAP / slacks.size
    decay = (last_mu / mu) ** (1 / (0.8 * steps))
    duals, curvature = mu / slacks, _Curvature()
    for step in range(steps):
        progress(step / steps)
        slope = gradient - mu / slacks[0] + mu / slacks[1]
        move, dual_move = _newton(gradient, slacks, duals, mu, curvature)
        is_linear = not curvature.moves or slope @ move >= 0
        if is_linear:
            radius = np.minimum(_FIRST_RADIUS * (high - low), slacks.min(axis=0) / 2)
            move = linear_step(slope, radius, max(mu, float(np.abs(slope * radius).max()) / 10))
        barrier = value - mu * np.log(slacks).sum()
        for _ in range(_HALVINGS):
            new_slacks = slacks + _SIDES * move
            new_value, new_gradient = objective(point + move)
            gain = barrier - new_value + mu * np.log(new_slacks).sum()
            if gain >= -1e-4 * (slope @ move):
                curvature.record(move, new_gradient - gradient)
                point, slacks, value, gradient = point + move, new_slacks, new_value, new_gradient
                break
            move = move / 2
        else:
            gain, curvature = 0.0, _Curvature()
        is_centred = gain < 1e-5 * mu * slacks.size
        if is_centred and mu == last_mu:
            return Minimum(np.clip(point, low, high), value, step + 1)
        mu = max(last_mu, mu * (min(decay, 0.2) if is_centred else decay))
        # A multiplier that strays far from μ/s would misstate the barrier's curvature.
        duals = np.clip(duals + dual_move, mu / slacks / 100, mu / slacks * 100)
    return Minimum(np.clip(point, low, high), value, steps)
