"""Probabilistic rules from a table, after Goodman, Miller and Smyth (1989)."""

from collections.abc import Collection, Mapping
from typing import Any

from rulelang.errors import RulelangError, counted
from rulelang.learn.directions import with_directions
from rulelang.learn.examples import examples_of, require_cap
from rulelang.learn.itrule.goals import Limits, goals_of
from rulelang.learn.itrule.joint import learn_jointly
from rulelang.learn.itrule.text import write_models
from rulelang.learn.itrule.top import figure, rank_rules
from rulelang.learn.progress import Progress, Remark, silent
from rulelang.rulebase import RuleBase
from rulelang.tables.memory import columns_of
from rulelang.values import Value

__all__ = ["figure", "itrule"]

_TOP_CONDITIONS, _JOINT_CONDITIONS = 3, 4
_MANY_GOALS, _CONDITIONS_FOR_MANY_GOALS = 50, 2
_LEGEND = (
    "A rule adds evidence= to its value's log-odds, so 0.7 doubles the odds.",
    "up(a, b) counts from nothing at a to fully at b, and down(a, b) the other way round.",
    "p= is how often the rule was right. backup= counts only while inputs are missing.",
)


def itrule(
    table: Any,
    target: str | None = None,
    *,
    k: int | None = None,
    max_conditions: int | None = None,
    top: bool = False,
    rising: Collection[str] = (),
    falling: Collection[str] = (),
    positive: Value | None = None,
    weight: str | None = None,
    balanced: bool = False,
    special: Mapping[str, Collection[Any]] | None = None,
    ignore: Collection[str] = (),
    seed: int = 0,
    remark: Remark = silent,
    progress: Progress = silent,
) -> RuleBase:
    """Learn probabilistic rules from a table.

    Args:
        table: A path, a dict of columns or a data frame.
        target: The column to infer. With None, every column is inferred from all the others.
        k: The most rules to write.
        max_conditions: The most tests in one rule.
        top: Whether to rank rules by J-measure, each alone, instead of fitting them together.
        rising: Columns whose higher values may only make the positive class likelier.
        falling: Columns whose higher values may only make it less likely.
        positive: The class that directions speak of; by default the later of two in sorted order.
        weight: The column that holds each row's weight.
        balanced: Whether to give every class the same total weight.
        special: For columns of numbers, the values that are codes and not quantities.
        ignore: Columns to leave out.
        seed: The same seed gives the same rules.
        remark: Is told what was left out, and of any class that is never predicted.
        progress: Is told the share of the work that is done.

    Returns:
        The rules, loaded from their own text.
    """
    require_cap("k", k)
    require_cap("max_conditions", max_conditions)
    if top and (rising or falling):
        raise RulelangError("the ranking judges each rule alone, so it cannot keep a direction")
    targets = [] if target is None else [target]
    columns = columns_of(table, targets)
    # The ranking covers all rules, even those with a test that always holds, so constants stay.
    data = examples_of(
        columns,
        targets,
        ignore,
        remark,
        weight=weight,
        balanced=balanced,
        special=special,
        constants=top,
        counts=top,
    )
    data = with_directions(data, columns, rising, falling, positive)
    goals = goals_of(data.repeated() if top else data, top, remark)
    longest = _JOINT_CONDITIONS if len(goals) <= _MANY_GOALS else _CONDITIONS_FOR_MANY_GOALS
    limits = Limits(k, max_conditions or (_TOP_CONDITIONS if top else longest))
    heading = [f"Learned by ITRULE from {counted(data.rows, 'row')}.", *data.notes]
    if top:
        models = rank_rules(goals, limits, remark, progress)
        heading.append("The best rules by J-measure (j=, in bits), each judged alone.")
    else:
        models = learn_jointly(goals, data, limits, seed, remark, progress)
        heading += _LEGEND
    if not any(model.rules for model in models):
        remark("no rule says more than chance would, so the result is only the priors")
    return write_models(models, heading, bool(targets), medians=k is None and not top)
