"""`rough`: rules from a reduct, or from the RBF network."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from rulelang.errors import CaseError, counted, listing
from rulelang.learn.examples import Examples, examples_of, remark_on_unpredicted
from rulelang.learn.progress import Progress, Remark, part, silent
from rulelang.learn.rough import gaussian, pruning, rbf, statements
from rulelang.learn.rough.induction import DecisionRule, boundary_attributes, induce
from rulelang.learn.rough.partitions import Partitions, members, subset_of
from rulelang.learn.rough.reduction import one_reduct
from rulelang.learn.rough.table import DecisionTable, check_options
from rulelang.learn.writing import rule_base
from rulelang.rulebase import RuleBase
from rulelang.values import show

_MOST_CUTS_SHOWN = 30


def rough(
    table: Any,
    target: str,
    *,
    method: str = "exact",
    precision: float = 1.0,
    cuts: str = "fine",
    fuzzy: bool = False,
    hidden: int | None = None,
    prune: bool = True,
    weight: str | None = None,
    special: Mapping[str, Collection[Any]] | None = None,
    ignore: Collection[str] = (),
    seed: int = 0,
    remark: Remark = silent,
    progress: Progress = silent,
) -> RuleBase:
    """Learn a short cover of minimal rules over one reduct, each with its support.

    Args:
        table: A path, a dict of columns or a data frame.
        target: The column to decide.
        method: "exact" searches by counts, and "rbf" lets a network rank the columns.
        precision: The share of an elementary set's rows that must agree.
        cuts: "fine" cuts numbers until they decide all that they can, "coarse" only where it pays.
        fuzzy: Whether to write the trained network of the method "rbf" instead.
        hidden: The number of that network's hidden units.
        prune: Whether to write pruned rules where they are clearly better on held-out rows.
        weight: The column that says how many cases each row stands for.

    The other arguments are those of `learn.itrule`.

    Returns:
        The rules, loaded from their own text.
    """
    check_options(target, precision, cuts, method, hidden)
    if fuzzy and method != "rbf":
        raise CaseError("fuzzy rules are the trained network, so they need the method 'rbf'")
    if fuzzy and (precision != 1 or cuts != "fine"):
        raise CaseError("fuzzy rules are the trained network, which has no precision and no cuts")
    if special and method == "rbf":
        raise CaseError("the network reads numbers as distances, so it cannot have special codes")
    dataset = examples_of(
        table, [target], ignore, remark, weight=weight, special=special, counts=True
    ).repeated()
    if fuzzy:
        return _network_rules(dataset, hidden, seed, remark, progress)
    decisions = DecisionTable.of(dataset.attributes, dataset.targets[0], cuts)
    partitions = Partitions(decisions.codes, decisions.target.data, precision)
    found, report = one_reduct(
        decisions, partitions, method, hidden, seed, remark, part(progress, 0, 0.4)
    )
    reduct = found.reducts[0]
    extra = boundary_attributes(decisions, members(reduct), precision)
    attributes, random = members(reduct) + extra, np.random.default_rng(seed)
    if prune and pruning.is_noisy(decisions, attributes, precision, random):
        return _pruned_rules(decisions, random, remark)
    rules = induce(decisions, attributes, precision, part(progress, 0.4, 1))
    _remark_on_classes(decisions, rules, remark)
    decided = f"{partitions.positive:,} of {counted(partitions.rows, 'row')}"
    summary = [
        f"Reduct: {', '.join(decisions.names(reduct)) or 'no column'}.",
        f"Dependency degree: {partitions.positive / partitions.rows:.6g}"
        f" ({decided} at precision {precision:g}).",
    ]
    if extra:
        summary.append(
            f"The boundary's rules also use: {', '.join(decisions.names(subset_of(extra)))}."
        )
    if report:
        summary.append(_network_summary(report.hidden, report.accuracy))
    used = decisions.names(reduct | subset_of(extra))
    summary += [
        f"Cuts of {name}: {listing(map(show, thresholds), _MOST_CUTS_SHOWN) or 'none'}."
        for name, thresholds in decisions.shown_cuts().items()
        if name in used
    ]
    for line in [*summary, _size(rules)]:
        remark(line)
    heading = [f"Rough-set rules for {decisions.target.name}.", *summary]
    return rule_base(heading, *statements.paragraphs(decisions, rules))


def _pruned_rules(table: DecisionTable, random: np.random.Generator, remark: Remark) -> RuleBase:
    rules = pruning.decision_list(table, random)
    summary = "The table is noisy, so the rules were pruned on held-out rows."
    remark(summary)
    _remark_on_classes(table, rules, remark)
    heading = [
        f"Rules for {table.target.name}, from {counted(table.rows, 'row')}.",
        summary,
        "The first branch that holds decides. It was right in support= rows, and p= is its chance.",
    ]
    return rule_base(heading, *statements.list_paragraphs(table, rules))


def _remark_on_classes(table: DecisionTable, rules: Sequence[DecisionRule], remark: Remark) -> None:
    values = table.target.values or ()
    remark_on_unpredicted(table.target, {show(values[r.counts.argmax()]) for r in rules}, remark)


def _size(rules: Sequence[DecisionRule]) -> str:
    certain = sum(int(np.count_nonzero(rule.counts) == 1) for rule in rules)
    lone = sum(int(rule.counts.sum() == 1) for rule in rules)
    text = f"{counted(certain, 'certain rule')} and {counted(len(rules) - certain, 'probable one')}"
    return text + (f"; {lone:,} with a single row for support." if lone else ".")


def _network_rules(
    dataset: Examples, hidden: int | None, seed: int, remark: Remark, progress: Progress
) -> RuleBase:
    attributes, (target,) = dataset.attributes, dataset.targets
    network = rbf.train(attributes, target, hidden, seed, progress)
    summary = _network_summary(
        len(network.parameters.spreads), network.accuracy(attributes, target)
    )
    remark(summary)
    heading = [
        f"Gaussian fuzzy rules for {target.name}, from {counted(dataset.rows, 'row')}.",
        summary,
    ]
    return rule_base(heading, *gaussian.paragraphs(network, attributes, target))


def _network_summary(hidden: int, accuracy: float) -> str:
    units = counted(hidden, "hidden unit")
    return f"RBF network: {units}, accuracy {accuracy:.1%} on the training rows."
