"""Turns an annealed network into steps with small whole weights, and prunes it.

Every choice shortens one description length: the bits that name the network's terms, plus the bits
that list the rows which it gets wrong. With the other units fixed, each row would gain or lose by a
unit being on, so a unit can be rounded, and its weights moved, by sums of those gains alone.

Naming the 2 wrong rows among 4 takes log₂ 6 bits:

>>> decisions = Decisions(chains=[[1, 0]], wanted=np.array([[1, 1, -1, -1]]))
>>> round(error_bits(decisions, fired=np.array([[True, False, True, False]])), 2)
2.58
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rulelang.base.arrays import Column
from rulelang.learn.backprop.conditions import Decisions
from rulelang.learn.backprop.training import Stack
from rulelang.learn.progress import Progress

MOST_WEIGHT = 9
_FINALISTS = 3
_SWEEPS = 4
_ROWS_TO_CHOOSE_BY = 10_000
_DOUBLING_BITS = 0.6
"""What it costs to make a weight twice as large."""
_ROUNDING_THRIFT = 0.15
"""The share of their cost that terms bear in rounding; polishing prunes with more care."""
_WEIGHTS = np.arange(-MOST_WEIGHT, MOST_WEIGHT + 1)
_SCALES = np.array([0, 0.7, 1, 1.4, 2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9], np.float32)


class Steps:
    """Hidden units, then output units. One is on when `weights · signals >= needed`.

    The signals are the conditions and then the hidden units, each 0 or 1.
    """

    def __init__(self, stack: Stack, index: int, truth: Column, decisions: Decisions) -> None:
        second = stack.second[index]
        used = np.flatnonzero(second.any(axis=0))
        units = [*used, *range(stack.hidden, stack.first.shape[1])]
        self.inputs, self.hidden, self._decisions = truth.shape[1], len(used), decisions
        self.weights = np.zeros((len(units), self.inputs + self.hidden), np.float32)
        self.weights[:, : self.inputs] = stack.first[index, units]
        self.weights[self.hidden :, self.inputs :] = 2 * second[:, used]
        self.needed = -stack.bias[index, units, 0]
        self.needed[self.hidden :] += second.sum(axis=1)
        on = truth @ self.weights[: self.hidden, : self.inputs].T >= self.needed[: self.hidden]
        self._signals = np.concatenate([truth, on], axis=1, dtype=np.float32)
        self._term_bits = term_bits(self.inputs)

    def fired(self) -> Column:
        """Whether each output unit is on in each row."""
        return self._margins() >= 0

    def bits(self) -> float:
        terms = np.count_nonzero(self.weights) + np.count_nonzero(self._live()[: self.hidden])
        sizes = float(_size_bits(self.weights).sum())
        return error_bits(self._decisions, self.fired()) + self._term_bits * int(terms) + sizes

    def round(self) -> None:
        for unit in range(len(self.weights)):
            self._round(unit)

    def polish(self) -> None:
        """Move one weight at a time while that pays, and drop the units that nothing reads."""
        for _ in range(_SWEEPS):
            moved = False
            for unit in reversed(range(len(self.weights))):
                if self._live()[unit]:
                    moved |= self._polish(unit)
                else:
                    self.weights[unit] = 0
            moved |= self._bypass_single_terms()
            if not moved:
                break
        self.weights[~self._live()] = 0

    def _live(self) -> Column:
        read = self.weights[:, self.inputs :].any(axis=0)
        return np.concatenate([read, np.ones(len(self.weights) - self.hidden, bool)])

    def _margins(self) -> Column:
        return self.weights[self.hidden :] @ self._signals.T - self.needed[self.hidden :, None]  # type: ignore[no-any-return]

    def _gains(self, unit: int) -> Column:
        """For each row, the bits saved by the unit being on rather than off."""
        margins = self._margins()
        wrong = self._decisions.wrong(margins >= 0)
        if unit < self.hidden:
            reads = self.weights[self.hidden :, self.inputs + unit, None]
            without = margins - reads * self._signals[:, self.inputs + unit]
            either = np.stack([without >= 0, without + reads >= 0])
        else:
            either = np.stack([margins >= 0] * 2)
            either[:, unit - self.hidden] = [[False], [True]]
        off, on = self._decisions.wrong(either).astype(np.float32)
        errors = wrong.sum(axis=1)
        rivals = np.array([len(chain) - 1 for chain in self._decisions.chains])
        worth = np.log2(rivals * np.maximum((wrong.shape[1] - errors) / (errors + 1), 2))
        return worth.astype(np.float32) @ (off - on)  # type: ignore[no-any-return]

    def _set(self, unit: int, weights: Column, needed: float) -> None:
        self.weights[unit], self.needed[unit] = weights, needed
        if unit < self.hidden:
            self._signals[:, self.inputs + unit] = self._signals @ weights >= needed

    def _round(self, unit: int) -> None:
        """Try each size for the largest weight, with its best threshold."""
        weights, gains = self.weights[unit], self._gains(unit)
        trials = np.round(np.outer(_SCALES, weights / max(np.abs(weights).max(initial=0), 1e-9)))
        # Between thresholds that are equally right, keep the unit as it was.
        gains = gains + np.where(self._signals @ weights >= self.needed[unit], 1e-3, -1e-3)
        sums = (trials @ self._signals.T).astype(np.intp)
        least, width = sums.min(), np.ptp(sums) + 2
        places = sums + (width * np.arange(len(trials))[:, None] - least)
        totals = np.bincount(places.ravel(), np.tile(gains, len(trials)), width * len(trials))
        worth = totals.reshape(-1, width)[:, ::-1].cumsum(axis=1)[:, ::-1]
        costs = _ROUNDING_THRIFT * self._term_bits * (trials != 0) + _size_bits(trials)
        worth -= costs.sum(axis=1, keepdims=True)
        trial, threshold = np.unravel_index(worth.argmax(), worth.shape)
        self._set(unit, trials[trial], threshold + least)

    def _polish(self, unit: int) -> bool:
        gains, weights, needed = self._gains(unit), self.weights[unit].copy(), self.needed[unit]
        rows = np.flatnonzero(gains)
        width = self.inputs if unit < self.hidden else len(weights)
        if not width:
            return False
        signals, gains, own = self._signals[rows, :width], gains[rows], weights[:width]
        # If only this unit reads a hidden unit, dropping that term also saves the hidden unit.
        upkeep = np.zeros(len(weights))
        alone = np.count_nonzero(self.weights[:, self.inputs :], axis=0) == (
            weights[self.inputs :] != 0
        )
        terms = np.count_nonzero(self.weights[: self.hidden], axis=1)
        upkeep[self.inputs :] = alone * np.where(terms, self._term_bits * (terms + 1), 1e9)
        prices = np.outer(_WEIGHTS != 0, self._term_bits + upkeep[:width])
        prices += _size_bits(_WEIGHTS)[:, None]
        moved = False
        while move := _best_move(signals, gains, own, needed, prices):
            signal, own[signal], needed = move
            moved = True
        self._set(unit, weights, needed)
        return moved

    def _bypass_single_terms(self) -> bool:
        """Replace each hidden unit that has only one term by that term's condition."""
        single = np.flatnonzero(np.count_nonzero(self.weights[: self.hidden], axis=1) == 1)
        moved = False
        for unit in single:
            (signal,) = np.flatnonzero(self.weights[unit])
            off, on = (int(s >= self.needed[unit]) for s in (0, self.weights[unit, signal]))
            reads = self.weights[:, self.inputs + unit].copy()
            merged = self.weights[:, signal] + (on - off) * reads
            if np.abs(merged).max() <= MOST_WEIGHT:
                self.weights[:, signal] = merged
                self.needed -= off * reads
                self.weights[:, self.inputs + unit] = self.weights[unit] = 0
                moved = True
        return moved


def _best_move(
    signals: Column, gains: Column, weights: Column, needed: float, prices: Column
) -> tuple[int, int, float] | None:
    """The signal, new weight and new threshold that save most, of all such triples."""
    most, columns = MOST_WEIGHT, np.arange(len(weights))
    margins = np.clip(signals @ weights - needed, -2 * most - 1, 2 * most)
    # Row t of this matrix is for a threshold that is t − 2·most above the present one.
    by_margin = np.zeros((4 * most + 2, len(gains)), np.float32)
    by_margin[margins.astype(np.intp) + 2 * most + 1, np.arange(len(gains))] = gains
    total = by_margin.sum(axis=1, dtype=float)[::-1].cumsum()[::-1][1:]
    holding = (by_margin @ signals)[::-1].cumsum(axis=0, dtype=float)[::-1][1:]
    failing = (total[:, None] - holding)[most : 3 * most + 1]
    # Raising a weight lowers the threshold for just the rows where its signal holds.
    shifted = sliding_window_view(holding, 2 * most + 1, axis=0)[::-1].transpose(0, 2, 1)
    worth = shifted + failing
    present = weights.astype(np.intp) + most
    proposed = present + _WEIGHTS[:, None]
    allowed = np.clip(proposed, 0, 2 * most)
    saved = worth.max(axis=1) - prices[allowed, columns] + prices[present, columns]
    saved[allowed != proposed] = -np.inf
    change, signal = np.unravel_index(saved.argmax(), saved.shape)
    if saved[change, signal] <= total[2 * most] + 0.02 + 1e-6 * np.abs(gains).sum():
        return None
    shift = worth[change, :, signal].argmax() - most
    return int(signal), int(proposed[change, signal] - most), float(needed + shift)


def term_bits(inputs: int) -> float:
    """The bits that a term costs: less than naming a condition and a sign, as order is free."""
    return 0.7 * math.log2(2 * inputs + 2)


def _size_bits(weights: Column) -> Column:
    return _DOUBLING_BITS * np.log2(np.maximum(np.abs(weights), 1))  # type: ignore[no-any-return]


def error_bits(decisions: Decisions, fired: Column) -> float:
    """log₂ of the number of ways to choose the wrong rows, and their right classes."""
    wrong = decisions.wrong(fired)
    rows, nats = wrong.shape[1], 0.0
    for errors, chain in zip(wrong.sum(axis=1).tolist(), decisions.chains, strict=True):
        k = min(errors, rows // 2)  # Past a half, more errors must not come cheaper.
        nats += math.lgamma(rows + 1) - math.lgamma(k + 1) - math.lgamma(rows - k + 1)
        nats += errors - k + errors * math.log(len(chain) - 1)
    return nats / math.log(2)


def harden(
    stack: Stack, truth: Column, decisions: Decisions, progress: Progress
) -> tuple[int, Steps]:
    """The network of the stack that is shortest once hardened, and its place there."""
    if len(truth) > 2 * _ROWS_TO_CHOOSE_BY:
        rows = np.random.default_rng(0).permutation(len(truth))[:_ROWS_TO_CHOOSE_BY]
        sample = decisions._replace(wanted=decisions.wanted[:, rows])
        index, _ = harden(stack, truth[rows], sample, lambda share: progress(share / 2))
        steps = Steps(stack, index, truth, decisions)
        steps.round()
        steps.polish()
        progress(1)
        return index, steps
    finalists: list[tuple[float, int, Steps]] = []
    for index in range(len(stack.flat)):
        steps = Steps(stack, index, truth, decisions)
        steps.round()
        # Polishing will remove many of the terms, so for now they count for less.
        errors = error_bits(decisions, steps.fired())
        promise = errors + 0.7 * (steps.bits() - errors)
        finalists = sorted([*finalists, (promise, index, steps)])[:_FINALISTS]
        progress(index / len(stack.flat) / 2)
    for place, (_, _, steps) in enumerate(finalists):
        steps.polish()
        progress((1 + (place + 1) / len(finalists)) / 2)
    _, index, steps = min(finalists, key=lambda each: each[2].bits())
    return index, steps
