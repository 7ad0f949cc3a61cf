"""Chooses the next question, by running the network on imagined continuations of the case.

Each imagined case has plausible answers to all open questions, of which a random share is already
revealed. An input's progress is how much revealing it too would bring: for a crisp or fuzzy goal,
how often the result then becomes the final one; for a probabilistic goal, the information gained.
Counting the later stages gives credit to an input that decides nothing alone.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rulelang.base.arrays import Column
from rulelang.base.collector import collector_paused
from rulelang.base.decimals import TOLERANCE
from rulelang.checker.program import Program
from rulelang.ir.circuit import Status
from rulelang.runtime.answers import DRAWS, plausible_answers
from rulelang.runtime.engine import Engine
from rulelang.runtime.evaluation import Evaluation
from rulelang.runtime.rows import Rows
from rulelang.tables.columns import Encoded
from rulelang.values import Length

_MOST_CANDIDATES = 30
_NEGLIGIBLE = 1e-10
"""Keeps a ratio or a logarithm of 0 finite."""
_MOST_CELLS = 200_000
_FEWEST_DRAWS = 64
# Beside what a question tells at once, what it would tell later only breaks near ties.
_WEIGHT_OF_LATER = 0.05


@collector_paused()
def next_question(evaluation: Evaluation, engine: Engine, goal: str) -> str | None:
    circuit = evaluation.circuit
    port, variables = circuit.port(goal), circuit.program.variables
    if "confidence" in variables[goal].options and evaluation.status(goal) is Status.DECIDED:
        return None
    mattering = evaluation.mattering(goal, evaluation.unasked)
    if len(mattering) < 2:
        return next(iter(mattering), None)
    # Until a list's length is known, its items cannot be imagined.
    if lengths := [name for name in mattering if isinstance(variables[name].domain, Length)]:
        return min(lengths, key=lambda name: variables[name].cost)
    candidates = sorted(_in_turn(mattering, circuit.program), key=lambda name: variables[name].cost)
    if len(candidates) > _MOST_CANDIDATES:
        candidates = _most_promising(evaluation, engine, goal, candidates)
    draws = _draws(len(candidates) * len(mattering))
    hidden = _hidden(len(mattering), draws, bool(port.beliefs))
    revealing = [np.equal.outer(mattering, [name]) for name in candidates]
    stages = np.stack(
        [hidden, np.zeros_like(hidden), *(hidden & ~each for each in revealing)], axis=1
    )
    results = _imagine(evaluation, engine, goal, mattering, stages)
    progress = (
        _information(results)
        if port.beliefs
        else _reached(results)[2:].mean(axis=1) - _reached(results)[0].mean()
    )
    costs = np.array([variables[name].cost for name in candidates])
    return candidates[
        int(np.argmax((np.maximum(progress, 0.0) + _NEGLIGIBLE) / np.maximum(costs, _NEGLIGIBLE)))
    ]


def _in_turn(names: list[str], program: Program) -> list[str]:
    """Without the fields of an item whose list has an earlier one that is still to be asked."""
    places = {name: program.items[name] for name in names if name in program.items}
    first = dict(sorted(places.values(), reverse=True))
    return [n for n in names if n not in places or places[n] in first.items()]


def _draws(cells_a_draw: int) -> int:
    return min(DRAWS, max(_FEWEST_DRAWS, _MOST_CELLS // cells_a_draw))


def _hidden(inputs: int, draws: int, half_at_start: bool) -> Column:
    """For each input and draw, whether its answer is yet to be revealed."""
    random = np.random.default_rng(1)
    # Early stages count for more, as most consultations end long before the last question.
    revealed_share = np.linspace(0, 1, draws) ** 2
    if half_at_start:
        revealed_share = np.maximum(np.linspace(-1, 1, draws), 0.0)
    return random.random((inputs, draws)) >= revealed_share


def _imagine(
    evaluation: Evaluation, engine: Engine, goal: str, names: Sequence[str], hidden: Column
) -> Column:
    """The goal's beliefs, or its value and status, at each stage of each draw."""
    circuit, (_, stages, draws) = evaluation.circuit, hidden.shape
    answers, count = plausible_answers(engine), stages * draws
    columns: dict[Any, Column] = {
        name: np.broadcast_to(evaluation.trace[unit], count)
        for name, unit in circuit.inputs.items()
    }
    for name, hide in zip(names, hidden, strict=True):
        columns[name] = np.where(hide, np.nan, answers[name][:draws]).ravel()
    for each, leaf in circuit.measures.items():
        imagined = (
            np.tile(answers[each][:draws], stages) if each.name in names else evaluation.trace[leaf]
        )
        columns[each] = np.broadcast_to(imagined, count)
    rows = Rows(count, {name: Encoded(each) for name, each in columns.items()}, {})
    port = circuit.port(goal)
    results = engine.evaluate(port.beliefs or (port.value, port.status), rows, threads=1)
    return np.reshape(results, (-1, stages, draws))


def _reached(results: Column) -> Column:
    """Whether each stage already has the result of the second, in which everything is revealed."""
    same = np.isclose(results, results[:, 1:2], rtol=TOLERANCE, atol=0, equal_nan=True)
    return np.asarray(same.all(axis=0))


def _information(beliefs: Column) -> Column:
    """The expected divergence of the beliefs after each answer from those before it."""
    beliefs = beliefs + _NEGLIGIBLE
    beliefs /= beliefs.sum(axis=0)
    before, after = beliefs[:, :1], beliefs[:, 2:]
    gains = (after * np.log(after / before)).sum(axis=0)
    start = gains.shape[1] // 2
    # Answers are as likely as it takes for the expected belief to be the present one: an answer
    # that would move it far, against one that would move it a little, must be the rarer.
    shifts = (after - before)[before[:, 0, 0].argmax(), :, :start]
    rises, falls = (np.maximum(side * shifts, 0).sum(axis=1, keepdims=True) for side in (1, -1))
    moves = np.abs(shifts) > _NEGLIGIBLE
    weights = np.where(shifts > 0, falls, rises) * moves
    weights = np.where((rises > 1e-6) & (falls > 1e-6), weights, moves) + 1e-300
    at_once = np.average(gains[:, :start], axis=1, weights=weights) * moves.mean(axis=1)
    return at_once + _WEIGHT_OF_LATER * gains[:, start:].mean(axis=1)  # type: ignore[no-any-return]


def _most_promising(
    evaluation: Evaluation, engine: Engine, goal: str, names: list[str]
) -> list[str]:
    """From too many to try one by one: those whose being revealed goes with nearing the end."""
    hidden = _hidden(len(names), _draws(len(names)), False)
    results = _imagine(
        evaluation, engine, goal, names, np.stack([hidden, np.zeros_like(hidden)], axis=1)
    )
    is_belief = bool(evaluation.circuit.port(goal).beliefs)
    distance = (
        np.abs(results[:, 0] - results[:, 1]).sum(axis=0) if is_belief else ~_reached(results)[0]
    )
    promise = (hidden - hidden.mean(axis=0)) @ distance
    costs = [max(evaluation.circuit.program.variables[name].cost, _NEGLIGIBLE) for name in names]
    best = np.argsort(-(np.maximum(promise, 0.0) + _NEGLIGIBLE) / costs, kind="stable")
    return [names[index] for index in sorted(best[:_MOST_CANDIDATES])]
