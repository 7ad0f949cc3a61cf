"""Backpropagation, for a stack of small networks at once.

Each has one hidden layer of sigmoids (as tanh, from −1 to 1), and its outputs also read the inputs
directly. They differ in their random start and in the L1 penalty, which drives needless weights to
exactly 0. Training ends by annealing the hidden units into steps: the forward pass moves from the
sigmoid to its sign, while the backward pass keeps the sigmoid's slope.

With no hidden unit, the output unit alone learns that the answer is its second input:

>>> truth = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 20, np.float32)
>>> trained = train(truth, 2 * truth.T[1:] - 1, 0, np.random.default_rng(0), lambda share: None)
>>> (trained.annealed.forward(truth[:4], 1)[2][0, 0] > 0).tolist()
[False, True, False, True]
"""

from typing import NamedTuple

import numpy as np

from rulelang.base.arrays import Column
from rulelang.learn.progress import Progress

_MOST_WEIGHTS = 70_000
"""In the whole stack: of large networks, fewer are trained."""
_BATCH = 96
_RATE = 0.1
_SOFT_SHARE = 0.55
"""Of the steps, those before annealing."""
_PENALTIES = (0.012, 0.4)
"""The least and the most, to be divided by the square root of the number of rows."""


class Stack:
    """The weights of several networks, as views of one array with a row for each network."""

    def __init__(self, flat: Column, inputs: int, hidden: int, outputs: int) -> None:
        self.flat, self.shape, self.hidden = flat, (inputs, hidden, outputs), hidden
        units = hidden + outputs
        first, second, bias = np.split(flat, [units * inputs, flat.shape[1] - units], axis=1)
        self.first = first.reshape(len(flat), units, inputs)
        """From the inputs, to the hidden units and then to the outputs."""
        self.second = second.reshape(len(flat), outputs, hidden)
        self.bias = bias.reshape(len(flat), units, 1)

    @classmethod
    def zeros(cls, count: int, inputs: int, hidden: int, outputs: int) -> "Stack":
        size = (hidden + outputs) * (inputs + 1) + outputs * hidden
        return cls(np.zeros((count, size), np.float32), inputs, hidden, outputs)

    def like(self, flat: Column) -> "Stack":
        return Stack(flat, *self.shape)

    def forward(self, rows: Column, hardness: float) -> tuple[Column, Column, Column]:
        """The sigmoids, what the outputs see of them, and the outputs' log-odds; rows come last."""
        sums = self.first @ rows.T
        sums += self.bias
        soft = seen = np.tanh(sums[:, : self.hidden])
        if hardness:
            seen = soft + hardness * (np.sign(soft) - soft)
        return soft, seen, self.second @ seen + sums[:, self.hidden :]

    def backward(self, rows: Column, wanted: Column, hardness: float, into: "Stack") -> None:
        """The gradient of the mean over rows of Σ log(1 + exp(−wanted · log-odds))."""
        soft, seen, odds = self.forward(rows, hardness)
        error = (np.tanh(odds / 2) - wanted) * (np.abs(wanted) / (2 * len(rows)))
        back = self.second.transpose(0, 2, 1)
        # A product of matrices is slow when they meet in a single column.
        blame = back * error if error.shape[1] == 1 else back @ error
        blame *= 1 - soft * soft
        deltas = np.concatenate([blame, error], axis=1)
        np.matmul(deltas, rows, out=into.first)
        np.matmul(error, seen.transpose(0, 2, 1), out=into.second)
        np.matmul(deltas, np.ones((len(rows), 1), deltas.dtype), out=into.bias)


class Trained(NamedTuple):
    soft: Stack
    """As the networks were before annealing."""
    annealed: Stack


def train(
    truth: Column, wanted: Column, hidden: int, random: np.random.Generator, progress: Progress
) -> Trained:
    """Adam on batches, with the penalty applied as a shrinkage after each step."""
    count, inputs = truth.shape
    affordable = _MOST_WEIGHTS // (inputs * (hidden + len(wanted)))
    networks = max(5, min(8 if count < 1000 else 12, affordable))
    stack = Stack.zeros(networks, inputs, hidden, len(wanted))
    centre = truth.mean(axis=0)
    spread = np.sqrt(np.sum(centre * (1 - centre))) + 1e-3
    stack.first[:, :hidden] = random.normal(0, 1 / spread, (networks, hidden, inputs))
    stack.bias[:, :hidden] = random.normal(0, 0.5, (networks, hidden, 1))
    stack.second[:] = random.normal(0, 0.5, stack.second.shape)
    penalty = _penalty(stack, count)
    gradient, mean, square = (np.zeros_like(stack.flat) for _ in range(3))
    into, soft = stack.like(gradient), stack
    steps = int(min(200 + 8 * count**0.5, 4000))
    softly = int(_SOFT_SHARE * steps)
    rate = _RATE * min(1, 3 / spread)
    for step, batch in enumerate(_batches(count, steps, random)):
        if step == softly:
            soft = stack.like(stack.flat.copy())
        late = max(0, step - softly) / (steps - softly)
        stack.backward(truth[batch] - centre, wanted[:, batch], min(1, 1.5 * late), into)
        mean += 0.1 * (gradient - mean)
        square += max(0.02, 1 / (step + 1)) * (gradient * gradient + 1e-12 - square)
        pace = float(rate * (1 - 0.9 * late)) / np.sqrt(square)
        stack.flat -= pace * mean
        pace *= penalty
        pace *= min(1, (2 * step / softly) ** 2)
        stack.flat -= np.minimum(np.maximum(stack.flat, -pace), pace)
        if step % 50 == 0:
            # The momentum of zeroed weights would decay into subnormal numbers, which are slow.
            mean[np.abs(mean) < 1e-12] = 0
            progress(step / steps)
    for each in (soft, stack):
        each.bias -= each.first @ centre[:, None]
    return Trained(soft, stack)


def _penalty(stack: Stack, rows: int) -> Column:
    """Each weight's L1 penalty. Biases have none, and half the networks penalise shortcuts more."""
    penalty = stack.like(np.ones_like(stack.flat))
    penalty.bias[:] = 0
    penalty.second[:] = 0.4
    if stack.hidden:
        penalty.first[::2, stack.hidden :] = 30
    penalty.flat *= np.geomspace(*_PENALTIES, len(stack.flat))[:, None] / rows**0.5
    return penalty.flat


def _batches(rows: int, steps: int, random: np.random.Generator) -> Column:
    size = min(rows, _BATCH if rows < 10_000 else 2 * _BATCH)
    passes = [random.permutation(rows) for _ in range(steps * size // rows + 1)]
    return np.concatenate(passes)[: steps * size].reshape(steps, size)
