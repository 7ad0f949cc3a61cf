"""Runs the evolution, chooses the winner, and writes its numbers into the user's own text."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, zip_longest
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from rulelang.base.arrays import Column
from rulelang.base.files import replacing
from rulelang.errors import RuleError, RulelangError, counted, listing, suggestion
from rulelang.learn.genetic import breeding
from rulelang.learn.genetic.counting import certainties, frequencies, shares_of
from rulelang.learn.genetic.editing import edited, realigned, source_of, with_text
from rulelang.learn.genetic.error import ErrorFitness
from rulelang.learn.genetic.figures import is_convex
from rulelang.learn.genetic.genome import Genome
from rulelang.learn.genetic.history import History
from rulelang.learn.genetic.likelihood import LikelihoodFitness
from rulelang.learn.genetic.observations import Observations, observe
from rulelang.learn.genetic.parts import BIAS, EVIDENCE, FIGURES, Part, find_parts
from rulelang.learn.genetic.promises import amends, directions_of, restated
from rulelang.learn.progress import silent
from rulelang.rulebase import RuleBase
from rulelang.testing import run_tests

Judge: TypeAlias = ErrorFitness | LikelihoodFitness
FITNESSES: dict[str, type[Judge]] = {"error": ErrorFitness, "likelihood": LikelihoodFitness}
MOST_GENES = 20_000_000
"""Members times numbers."""
_MOST_TRIED = 8
_PRUNED_AT_ONCE = 100
_IDLE = 1e-4
"""The share of the loss that is too little to justify a change."""
_WORTH_A_REFIT = 0.005
_NUMBER = re.compile(r"-?[\d.][\d._]*(?:[eE][-+]?\d+)?%?")


@dataclass(frozen=True)
class Tuned:
    """`before` and `after` are of the `measure`; a lower one is better."""

    rules: RuleBase
    text: str
    """The user's own text, with the new numbers."""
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
        search = f" in {counted(self.generations, 'generation')}" if self.generations else ""
        return (
            f"changed {counted(self.changed, 'number')}{search}; "
            f"{self.measure}: {self.before:.4g} before, {self.after:.4g} after"
        )


def tune(rules: RuleBase, table: Any, **options: Any) -> RuleBase:
    """Fit a rule base's sets, Sugeno coefficients and probabilities to a table.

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
    weights: bool = False,
    missing: Collection[str] = (),
    seed: int = 0,
    report: str | os.PathLike[str] | None = None,
    remark: Callable[[str], None] = lambda text: None,
    progress: Callable[[int, float], None] = lambda generation, best: None,
) -> Tuned:
    """Fit a rule base's numbers to a table, and tell how it went. Ctrl-C keeps the best so far.

    Args:
        rules: The rule base.
        table: A path or a table.
        fitness: `error` to predict the outputs, or `likelihood` to find where each rule's rows lie.
        population: The members in a generation.
        generations: How many to breed.
        fixed: What must not change: `variable`, `variable.set`, `set` in every variable, or the
            numbers written in the rule with this label.
        weights: Whether to fit each written `weight=` too.
        missing: The inputs that have no column on purpose.
        seed: The same seed gives the same text.
        report: Where to write a page about the run.
        remark: Is told what was left alone or left out, and the outcome.
        progress: Is told each generation's number and the best fitness so far.

    Returns:
        The new rules and their text, with the figures before and after.
    """
    if fitness not in FITNESSES:
        hint = suggestion(str(fitness), FITNESSES, f"choose one of {listing(FITNESSES)}")
        raise RulelangError(f"there is no fitness '{fitness}'; {hint}")
    if population < 2 or generations < 0 or seed < 0:
        raise RulelangError("the population must be 2 or more; generations and seed, 0 or more")
    observed, random = observe(rules, table, missing), np.random.default_rng(seed)
    held = [fixed] if isinstance(fixed, str) else fixed

    def parts_of(rules: RuleBase, remark: Callable[[str], None] = silent) -> list[Part]:
        return _parts(rules, observed, held, weights, fitness == "error", remark)

    def recounted(rules: RuleBase, priors: bool = True) -> RuleBase:
        return edited(rules, frequencies(rules, observed, parts_of(rules), priors))

    def directed(rules: RuleBase) -> RuleBase:
        return edited(rules, amends(rules, observed, parts_of(rules))) if is_directed else rules

    parts, is_directed = parts_of(rules, remark), bool(directions_of(rules))
    if (fallback := directed(rules)) is not rules:
        remark("some numbers went against a direction that the comment states, and were changed")
    start = recounted(fallback)
    parts = parts if start is rules else parts_of(start)
    genome = Genome(parts, start.program, observed.columns, shares_of(start, observed))
    needs_search = fitness != "error" or not is_convex(parts, observed)
    if needs_search and population * len(genome.spans) > MOST_GENES:
        most = MOST_GENES // len(genome.spans)
        raise RulelangError(f"with this many numbers to tune, the population is at most {most:,}")
    founders = breeding.founders(genome, population, random) if needs_search else genome.start[None]
    judge = FITNESSES[fitness](start, genome, observed, founders, random, remark)
    history = History(generations if needs_search else 0)
    if needs_search:
        bred = breeding.generations(genome, judge, judge.primed(founders), generations, random)
        candidates = _search(bred, genome, judge, history, remark, progress)
        finalists = _finalists(genome, judge, candidates)
    else:
        history.record(breeding.Generation(0, founders, judge.judge(founders)))
        finalists = iter([judge.settled(genome.start)])

    winner, best = genome.start, fallback
    for member in finalists:
        # Only a hedge can still spoil a set: `not` of one that has grown over its whole range.
        with suppress(RuleError):
            candidate = directed(edited(start, genome.changes(member)))
            if needs_search and genome.of_forms(EVIDENCE, BIAS).any():
                candidate = recounted(candidate)
            if judge.verdict(candidate, member) < judge.verdict(fallback, genome.start) - 1e-9:
                winner, best = member, candidate
                break
    if best is fallback and not needs_search:
        # The weights are as good as a refit, but an edited rule may still need its rate.
        best = recounted(fallback, priors=False)
    before, after = judge.verdict(rules, genome.start), judge.verdict(best, winner)
    changed, best = _differences(rules, best), realigned(rules, best)
    text = restated(best, changed > 0, remark)
    tuned = Tuned(with_text(best, text), text, changed, judge.measure, before, after, history.done)
    remark(tuned.summary)
    if turned := _turned(genome, winner):
        remark(f"warning: the evidence of these rules now points the other way: {listing(turned)}")
    verdicts = zip(run_tests(rules), run_tests(tuned.rules), strict=True)
    if broken := [f'"{new.test.title}"' for old, new in verdicts if old.passed > new.passed]:
        remark(f"warning: these tests in the file no longer pass: {listing(broken)}")
    if report is not None:
        from rulelang.learn.genetic.reporting import page_of

        page = page_of(rules, tuned, winner, genome, judge, history)
        with replacing(Path(report)) as file:
            file.write(page.encode(errors="backslashreplace"))
    return tuned


def _parts(
    rules: RuleBase,
    table: Observations,
    fixed: Collection[str],
    weights: bool,
    by_error: bool,
    remark: Callable[[str], None],
) -> list[Part]:
    """The parts, of which those are free that the table can say something about."""
    parts = find_parts(rules.program, source_of(rules), list(table.actual), fixed, remark, weights)
    of_number = {part.numbers[0].span: part for part in parts}
    for number, sign in (pair for each in directions_of(rules) for pair in each.signs):
        if number.span in of_number:
            of_number[number.span].signs.add(sign)
    unseen = {
        name
        for name, each in rules.inputs.items()
        if not each.concluded
        and each.default is None
        and np.isnan(table.inputs.get(name, np.nan)).all()
    }
    for part in parts:
        part.free &= not (part.variables and unseen.issuperset(part.variables))
    if not any(part.free for part in parts):
        raise RulelangError(f"there is nothing to tune: the table has no {listing(sorted(unseen))}")
    if certain := certainties(rules, table, [part for part in parts if part.free]):
        names = listing([part.name for part in certain])
        remark(f"certainties left alone, as no row contradicts them: {names}")
    for part in parts:
        part.free &= part not in certain and (by_error or not part.rules)
    if not any(part.free for part in parts):
        raise RulelangError("there is nothing to tune: no other number is free")
    return parts


def _search(
    bred: Iterator[breeding.Generation],
    genome: Genome,
    judge: Judge,
    history: History,
    remark: Callable[[str], None],
    progress: Callable[[int, float], None],
) -> Column:
    """The candidates for winner: the generations' best, and where steps lead from the best one."""
    best = np.inf
    try:
        for generation in bred:
            history.record(generation)
            best = min(best, float(generation.fitnesses[0]))
            progress(generation.number, best)
        return judge.refined(history.candidates(genome), history.done)
    except KeyboardInterrupt:
        if history.latest is None:
            raise
        remark(f"interrupted in generation {history.done + 1}; keeping the best so far")
        return history.candidates(genome)


def _differences(old: RuleBase, new: RuleBase) -> int:
    """How many numbers differ between two texts that are otherwise the same."""
    words = (_NUMBER.findall(source_of(each).text) for each in (old, new))
    return sum(a != b for a, b in zip_longest(*words))


def _turned(genome: Genome, winner: Column) -> list[str]:
    """The rules whose evidence changed its sign, unless it was the same placeholder in all."""
    written = genome.start[is_evidence := genome.of_forms(EVIDENCE)]
    turned = is_evidence & (genome.start * winner < 0) & (len(set(written)) > 1)
    return [genome.parts[index].name for index in genome.part_of[turned]]


def _finalists(genome: Genome, judge: Judge, candidates: Column) -> Iterator[Column]:
    """The best of the candidates that beat the start, each without the changes that do no good."""
    members = np.concatenate([[genome.start], candidates])
    merits, losses = judge.merit(members), judge.judge(members)
    better = np.flatnonzero((merits < merits[0]) & (losses < losses[0]))
    for index in better[np.argsort(merits[better], kind="stable")][:_MOST_TRIED]:
        yield _pruned(genome, judge, judge.settled(members[index]))
    # Rules that were learned from this table have seen the held-out rows, and so are hard to beat
    # there. After an edit their coefficients still need a refit.
    if genome.is_linear.any():
        refit = judge.settled(genome.start)
        before, after = judge.judge(np.array([genome.start, refit]))
        if after < before - abs(before) * _WORTH_A_REFIT:
            yield refit


def _pruned(genome: Genome, judge: Judge, member: Column) -> Column:
    """Put back the sets that only drifted, so that the diff shows what the rows taught."""
    fitness, loss = (each(member[None])[0] for each in (judge.fit, judge.judge))
    fitness, loss = (each + abs(each) * _IDLE + 1e-12 for each in (fitness, loss))

    def no_worse(trials: Column) -> Column:
        passing = np.flatnonzero((judge.fit(trials) < fitness) & ~genome.alike(trials).any(axis=1))
        return passing[judge.judge(trials[passing]) < loss] if len(passing) else passing

    def restored(member: Column, genes: slice) -> Column:
        trial = member.copy()
        trial[genes] = genome.start[genes]
        return trial if genome.in_order(trial) else member

    moved = [
        own
        for part, own in genome.genes.items()
        if part.form not in FIGURES and (member[own] != genome.start[own]).any()
    ]
    for start in range(0, len(moved), _PRUNED_AT_ONCE):
        block = moved[start : start + _PRUNED_AT_ONCE]
        idle = [block[i] for i in no_worse(np.array([restored(member, own) for own in block]))]
        # What is harmless alone may not be together, so take as many as stay so.
        trials = np.array(list(accumulate(idle, restored, initial=member)))
        member = trials[no_worse(trials).max(initial=0)]
    return member
