"""Draws a table from a rule base: a cluster of rows for each rule, with each set as a density."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rulelang.base.arrays import Column
from rulelang.checker.program import FuzzySet, Variable
from rulelang.errors import RulelangError, counted, listing, suggestion
from rulelang.fuzzy.shapes import Shape, has_area
from rulelang.learn.genetic.clusters import Cluster, Density, NoMixture, clusters_of
from rulelang.rulebase import RuleBase
from rulelang.tables.frames import Answers
from rulelang.values import Date, Range

MOST_ROWS = 20_000_000
_LEVELS = np.array([1e-12, 1e-9, 1e-6, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.25, 0.5, 0.75])


def sample(
    rules: RuleBase,
    rows: int = 200,
    *,
    proportions: Sequence[float] | Mapping[str, float] | None = None,
    seed: int = 0,
) -> dict[str, Column]:
    """Draw a table from fuzzy rules, with a cluster of rows for each.

    An input that a rule does not test is uniform. An output that is not concluded as sets is
    inferred from the row's inputs.

    Args:
        rules: The rule base.
        rows: How many to draw.
        proportions: The clusters' sizes, in the file's order or by the rules' labels. One that is
            not named counts 1.
        seed: For the draws.

    Returns:
        A column for each input and output, in shuffled order.
    """
    if not 1 <= rows <= MOST_ROWS:
        raise RulelangError(f"the number of rows must be from 1 to {MOST_ROWS:,}")
    random = np.random.default_rng(seed)
    try:
        clusters = clusters_of(rules.program)
        if not clusters:
            raise RulelangError("cannot sample these rules: only fuzzy rules describe clusters")
        counts = _counts(_shares(clusters, proportions), rows)
        concluded = {name for cluster in clusters for name in cluster.conclusions}
        drawn = {**rules.inputs, **{n: each for n, each in rules.outputs.items() if n in concluded}}
        order, table = random.permutation(rows), {}
        for name, variable in drawn.items():
            pieces = [
                _draw(variable, cluster, count, random)
                for cluster, count in zip(clusters, counts, strict=True)
            ]
            is_date = isinstance(variable.domain, Date)
            table[name] = Answers(np.concatenate(pieces)[order], None, is_date).to_numpy()
    except NoMixture as error:
        raise RulelangError(f"cannot sample these rules: {error}") from None
    if inferred := [name for name in rules.outputs if name not in table]:
        table |= rules.compile().run({name: table[name] for name in rules.inputs}, goals=inferred)
    return {name: table[name] for name in (*rules.inputs, *rules.outputs)}


def _shares(
    clusters: Sequence[Cluster], proportions: Sequence[float] | Mapping[str, float] | None
) -> Column:
    if proportions is None:
        return np.ones(len(clusters))
    if isinstance(proportions, Mapping):
        labels = [[rule.label for rule in each.rules if rule.label] for each in clusters]
        known = dict.fromkeys(label for own in labels for label in own)
        for label in proportions:
            if label not in known:
                hint = suggestion(label, known, f"the labels are {listing(known) or 'none'}")
                raise RulelangError(f"no fuzzy rule is labelled '{label}'; {hint}")
        proportions = [next((proportions[n] for n in own if n in proportions), 1) for own in labels]
    shares = np.array(proportions, float)
    if len(shares) != len(clusters):
        lines = listing(each.rules[0].span.line for each in clusters)
        raise RulelangError(
            f"{counted(len(shares), 'proportion')} for {counted(len(clusters), 'cluster')}; "
            f"give one for each of the rules at lines {lines}"
        )
    if not (np.isfinite(shares).all() and shares.min() >= 0 and shares.max() > 0):
        raise RulelangError("proportions must be 0 or more, and not all 0")
    return shares / shares.max()  # type: ignore[no-any-return]


def _counts(shares: Column, rows: int) -> list[int]:
    """Whole numbers that add up to `rows`, each within 1 of its share."""
    reached = np.cumsum(shares)
    return np.diff(np.round(reached / reached[-1] * rows), prepend=0).astype(int).tolist()  # type: ignore[no-any-return]


def _draw(variable: Variable, cluster: Cluster, count: int, random: np.random.Generator) -> Column:
    density: Density | None = cluster.densities.get(variable.name)
    domain, name, span = variable.domain, variable.name, cluster.rules[0].span
    if density is None and not variable.is_input:
        return np.full(count, np.nan if isinstance(domain, Range) else None)
    if not isinstance(domain, Range):
        allowed = domain.values if density is None else density
        assert not isinstance(allowed, FuzzySet)
        values = [value for value in domain.values if value in allowed]
        if not values:
            raise NoMixture(span, f"'{name}' has no declared values to draw from")
        return np.array(values, object)[random.integers(len(values), size=count)]
    domain = Range(places=0) if domain == Date() else domain
    if not isinstance(density, FuzzySet):
        if not domain.bounded:
            raise NoMixture(
                span, f"the rule does not test '{name}', which has no range; give it one"
            )
        # So that each end of the range is as likely as any other value that it is rounded to.
        half = 0.0 if domain.places is None else 10.0**-domain.places / 2
        low, high = domain.low - half, domain.high + half
        return _allowed(_rounded(random.uniform(low, high, count), low, high), domain)
    shape, called = density.shape, f"the set '{density.label or density.span.text}' of '{name}'"
    if not has_area(shape, domain.low, domain.high):
        raise NoMixture(density.span, f"{called} has no area, so it is no density; widen it")
    edges = _edges(shape, domain)
    if not np.isfinite(edges).all():
        raise NoMixture(density.span, f"{called} has no end; give '{name}' a range")
    tried = _allowed(np.linspace(edges[:-1], edges[1:], 9).ravel(), domain)
    with np.errstate(all="ignore"):
        if not shape.membership(np, tried).any():
            raise NoMixture(density.span, f"{called} lies between two of its values; widen it")
    return _under(shape, edges, domain, count, random)


def _edges(shape: Shape, domain: Range) -> Column:
    """Points between which the set only rises or only falls, and not by much."""
    levels = _LEVELS * (shape.peak(np, domain.low, domain.high) if domain.bounded else 1.0)
    with np.errstate(all="ignore"):
        cuts = [np.broadcast_arrays(*cut) for cut in shape.cut(np, levels)]
    points = [np.array(shape.landmarks()), *(end[a <= b] for a, b in cuts for end in (a, b))]
    return np.unique(np.clip(np.concatenate(points, axis=None), domain.low, domain.high))


def _under(
    shape: Shape, edges: Column, domain: Range, count: int, random: np.random.Generator
) -> Column:
    """Exact draws, by rejection from a staircase above the set."""
    lefts, rights = edges[:-1], edges[1:]

    def height(x: Column) -> Any:
        with np.errstate(all="ignore"):
            return shape.membership(np, x)

    tops = np.maximum(height(np.nextafter(lefts, rights)), height(np.nextafter(rights, lefts)))
    masses = tops * (rights - lefts)
    draws = np.empty(0)
    while len(draws) < count:
        cells = random.choice(len(tops), min(2 * count + 8, 1 << 20), p=masses / masses.sum())
        x = random.uniform(lefts[cells], rights[cells])
        kept = random.random(len(x)) * tops[cells] < height(x)
        rounded = _allowed(_rounded(x, edges[0], edges[-1], masses.sum() / tops.max()), domain)
        draws = np.append(draws, rounded[kept & (height(rounded) > 0)])
    return draws[:count]


def _rounded(numbers: Column, low: float, high: float, width: float | None = None) -> Column:
    """To about four digits of the width, which is all that a reader wants."""
    places = 3 - math.floor(math.log10(width or high - low))
    rounded = np.round(numbers, min(places, 300)) + 0.0
    return np.where((rounded >= low) & (rounded <= high), rounded, numbers)


def _allowed(numbers: Column, domain: Range) -> Column:
    """The nearest numbers in the range that have no more than its `places=`."""
    if domain.places is None:
        return numbers
    scale = 10.0**domain.places
    low, high = np.round([domain.low * scale, domain.high * scale], 6)
    return np.round(numbers * scale).clip(np.ceil(low), np.floor(high)) / scale + 0.0  # type: ignore[no-any-return]
