"""`rough`: rules from a reduct, or from the RBF network."""

import textwrap
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from rulelang.errors import CaseError, counted, listing
from rulelang.learn.encoding import Dataset, encode
from rulelang.learn.progress import Progress, Remark, part, silent
from rulelang.learn.rough import gaussian, rbf, statements
from rulelang.learn.rough.induction import DecisionRule, boundary_attributes, induce
from rulelang.learn.rough.partitions import Partitions, members, subset_of
from rulelang.learn.rough.reduction import one_reduct
from rulelang.learn.rough.table import DecisionTable, check_options
from rulelang.learn.writing import rule_base
from rulelang.rulebase import RuleBase
from rulelang.values import show

_COMMENT_WIDTH = 98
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
    ignore: Collection[str] = (),
    seed: int = 0,
    remark: Remark = silent,
    progress: Progress = silent,
) -> RuleBase:
    """A short cover of minimal rules over one reduct, each with its support.

    With `fuzzy`, the rules are instead the trained network of the method "rbf".
    """
    check_options(target, precision, cuts, method, hidden)
    if fuzzy and method != "rbf":
        raise CaseError("fuzzy rules are the trained network, so they need the method 'rbf'")
    if fuzzy and (precision != 1 or cuts != "fine"):
        raise CaseError("fuzzy rules are the trained network, which has no precision and no cuts")
    dataset = encode(table, [target], ignore, remark)
    if fuzzy:
        return _network_rules(dataset, hidden, seed, remark, progress)
    decisions = DecisionTable.of(dataset, cuts)
    partitions = Partitions(decisions.codes, decisions.target.data, precision)
    found, report = one_reduct(
        decisions, partitions, method, hidden, seed, remark, part(progress, 0, 0.4)
    )
    reduct = found.reducts[0]
    extra = boundary_attributes(decisions, members(reduct), precision)
    rules = induce(decisions, members(reduct) + extra, precision, part(progress, 0.4, 1))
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
    return rule_base(_wrapped(heading), *statements.paragraphs(decisions, rules))


def _size(rules: Sequence[DecisionRule]) -> str:
    certain = sum(int(np.count_nonzero(rule.counts) == 1) for rule in rules)
    lone = sum(int(rule.counts.sum() == 1) for rule in rules)
    text = f"{counted(certain, 'certain rule')} and {counted(len(rules) - certain, 'probable one')}"
    return text + (f"; {lone:,} with a single row for support." if lone else ".")


def _network_rules(
    dataset: Dataset, hidden: int | None, seed: int, remark: Remark, progress: Progress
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
    return rule_base(_wrapped(heading), *gaussian.paragraphs(network, attributes, target))


def _network_summary(hidden: int, accuracy: float) -> str:
    units = counted(hidden, "hidden unit")
    return f"RBF network: {units}, accuracy {accuracy:.1%} on the training rows."


def _wrapped(lines: Iterable[str]) -> list[str]:
    return [
        piece
        for line in lines
        for piece in textwrap.wrap(
            line, _COMMENT_WIDTH, subsequent_indent="  ", break_on_hyphens=False
        )
    ]
