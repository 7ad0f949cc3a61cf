"""Runs the evolution, chooses the winner, and writes its numbers into the user's own text."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from rulelang.base.arrays import Column
from rulelang.base.files import replacing
from rulelang.errors import RuleError, RulelangError, counted, listing, suggestion
from rulelang.learn.genetic import breeding
from rulelang.learn.genetic.error import ErrorFitness
from rulelang.learn.genetic.genome import Genome
from rulelang.learn.genetic.history import History
from rulelang.learn.genetic.likelihood import LikelihoodFitness
from rulelang.learn.genetic.observations import observe
from rulelang.learn.genetic.parts import find_parts, spliced
from rulelang.rulebase import RuleBase, loads
from rulelang.testing import run_tests

Judge: TypeAlias = ErrorFitness | LikelihoodFitness
FITNESSES: dict[str, type[Judge]] = {"error": ErrorFitness, "likelihood": LikelihoodFitness}
MOST_GENES = 20_000_000
"""Members times numbers."""
_MOST_TRIED = 8
_PRUNED_AT_ONCE = 100


@dataclass(frozen=True)
class Tuned:
    """`before` and `after` are of the `measure`; a lower one is better."""

    rules: RuleBase
    text: str
    """The user's own text, with only numbers changed."""
    changed: int
    measure: str
    before: float
    after: float
    generations: int

    @property
    def summary(self) -> str:
        if not self.changed:
            return (
                "found nothing better than the start, so nothing is changed "
                f"({self.measure}: {self.before:.4g})"
            )
        return (
            f"changed {counted(self.changed, 'number')} "
            f"in {counted(self.generations, 'generation')}; "
            f"{self.measure}: {self.before:.4g} before, {self.after:.4g} after"
        )


def tune(rules: RuleBase, table: Any, **options: Any) -> RuleBase:
    """Evolve a rule base's sets to fit a table.

    Args:
        rules: The rule base.
        table: A path or a table.
        options: Those of `evolve`.

    Returns:
        The rules with their new numbers.
    """
    return evolve(rules, table, **options).rules


def evolve(
    rules: RuleBase,
    table: Any,
    *,
    fitness: str = "error",
    population: int = 100,
    generations: int = 200,
    fixed: Collection[str] = (),
    missing: Collection[str] = (),
    seed: int = 0,
    report: str | os.PathLike[str] | None = None,
    remark: Callable[[str], None] = lambda text: None,
    progress: Callable[[int, float], None] = lambda generation, best: None,
) -> Tuned:
    """Evolve the sets and Sugeno constants, and tell how it went. Ctrl-C keeps the best so far.

    `fixed` names what must not change: `variable`, `variable.set`, or `set` in every variable.
    `report` is where to write a page about the run. `progress` gets the best fitness so far.
    """
    if fitness not in FITNESSES:
        hint = suggestion(str(fitness), FITNESSES, f"choose one of {listing(FITNESSES)}")
        raise RulelangError(f"there is no fitness '{fitness}'; {hint}")
    if population < 2 or generations < 0 or seed < 0:
        raise RulelangError("the population must be 2 or more; generations and seed, 0 or more")
    observed, random = observe(rules, table, missing), np.random.default_rng(seed)
    source = rules.file.statements[0].span.source
    held = [fixed] if isinstance(fixed, str) else fixed
    parts = find_parts(rules.program, source, list(observed.actual), held, remark)
    unseen = {
        name
        for name, each in rules.inputs.items()
        if not each.concluded
        and each.default is None
        and np.isnan(observed.inputs.get(name, np.nan)).all()
    }
    for part in parts:
        # The table says nothing of the sets of an input that it never gives.
        part.free &= not (part.variables and unseen.issuperset(part.variables))
    if not any(part.free for part in parts):
        raise RulelangError(f"there is nothing to tune: the table has no {listing(sorted(unseen))}")
    genome = Genome(parts, rules.program, observed.columns)
    if population * len(genome.spans) > MOST_GENES:
        most = MOST_GENES // len(genome.spans)
        raise RulelangError(f"with this many numbers to tune, the population is at most {most:,}")
    founders = breeding.founders(genome, population, random)
    judge = FITNESSES[fitness](rules, genome, observed, founders, random, remark)
    history, best = History(generations), np.inf
    try:
        for generation in breeding.generations(genome, judge, founders, generations, random):
            history.record(generation)
            best = min(best, float(generation.fitnesses[0]))
            progress(generation.number, best)
    except KeyboardInterrupt:
        if history.latest is None:
            raise
        remark(f"interrupted in generation {history.done + 1}; keeping the best so far")

    def loaded(member: Column) -> tuple[RuleBase, str]:
        text = spliced(source.text, genome.changes(member))
        return loads(text, rules.folder, source.name), text

    before = judge.verdict(rules, genome.start)
    winner = genome.start
    tuned = Tuned(rules, source.text, 0, judge.measure, before, before, history.done)
    for member in _finalists(genome, judge, history.candidates()):
        # Only a hedge can still spoil a set: `not` of one that has grown over its whole range.
        with suppress(RuleError):
            candidate, text = loaded(member)
            if (after := judge.verdict(candidate, member)) < before - 1e-9:
                winner, changed = member, len(genome.changes(member))
                tuned = Tuned(candidate, text, changed, judge.measure, before, after, history.done)
                break
    remark(tuned.summary)
    verdicts = zip(run_tests(rules), run_tests(tuned.rules), strict=True)
    if broken := [f'"{new.test.title}"' for old, new in verdicts if old.passed > new.passed]:
        remark(f"warning: these tests in the file no longer pass: {listing(broken)}")
    if report is not None:
        from rulelang.learn.genetic.reporting import page_of

        page = page_of(rules, tuned, winner, genome, judge, history)
        with replacing(Path(report)) as file:
            file.write(page.encode(errors="backslashreplace"))
    return tuned


def _finalists(genome: Genome, judge: Judge, candidates: Column) -> Iterator[Column]:
    """The best of the candidates that beat the start, each without the changes that do no good."""
    members = np.concatenate([[genome.start], candidates])
    merits, losses = judge.merit(members), judge.judge(members)
    better = np.flatnonzero((merits < merits[0]) & (losses < losses[0]))
    for index in better[np.argsort(merits[better], kind="stable")][:_MOST_TRIED]:
        yield _pruned(genome, judge, members[index])


def _pruned(genome: Genome, judge: Judge, member: Column) -> Column:
    """Put back the sets that only drifted, so that the diff shows what the rows taught."""
    fitness, loss = judge(member[None])[0] + 1e-12, judge.judge(member[None])[0] + 1e-12

    def no_worse(trials: Column) -> Column:
        passing = np.flatnonzero(judge(trials, fitness) < fitness)
        return passing[judge.judge(trials[passing]) < loss] if len(passing) else passing

    def restored(member: Column, genes: slice) -> Column:
        trial = member.copy()
        trial[genes] = genome.start[genes]
        return trial if genome.in_order(trial) else member

    moved = [own for own in genome.genes.values() if (member[own] != genome.start[own]).any()]
    for start in range(0, len(moved), _PRUNED_AT_ONCE):
        block = moved[start : start + _PRUNED_AT_ONCE]
        idle = [block[i] for i in no_worse(np.array([restored(member, own) for own in block]))]
        # What is harmless alone may not be together, so take as many as stay so.
        trials = np.array(list(accumulate(idle, restored, initial=member)))
        member = trials[no_worse(trials).max(initial=0)]
    return member
