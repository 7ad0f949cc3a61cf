"""Fuzzy rules for a number, from a table alone: a base value, and rules that add amounts to it."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from rulelang.errors import CaseError, counted, listing
from rulelang.learn.directions import with_directions
from rulelang.learn.examples import Examples, examples_of, require_cap
from rulelang.learn.progress import Progress, Remark, silent
from rulelang.learn.writing import rule_base
from rulelang.rulebase import RuleBase
from rulelang.tables.memory import columns_of
from rulelang.values import quoted

_GREATEST = 1e100


def fuzzy(
    table: Any,
    target: str,
    *,
    k: int = 40,
    rising: Collection[str] = (),
    falling: Collection[str] = (),
    weight: str | None = None,
    special: Mapping[str, Collection[Any]] | None = None,
    ignore: Collection[str] = (),
    seed: int = 0,
    remark: Remark = silent,
    progress: Progress = silent,
) -> RuleBase:
    """Learn fuzzy rules for a number.

    Args:
        table: A path, a dict of columns or a data frame.
        target: The column of numbers to infer.
        k: The most rules, of which the base value is one.
        rising: The columns whose higher values may never lower the result.
        falling: Those whose higher values may never raise it.
        weight: The column that holds each row's weight.
        special: For columns of numbers, the values that are codes and not quantities.
        ignore: Columns to leave out.
        seed: Has no effect, as the search uses no random numbers.
        remark: Is told what was left out.
        progress: Is told the share of the work that is done.

    Returns:
        Rules whose one output is the sum of each rule's amount times its degree.

    >>> pwm = list(range(101))
    >>> fuzzy({"pwm": pwm, "rpm": [30 * each for each in pwm]}, "rpm").run({"pwm": 50})["rpm"]
    1500.0
    """
    # These need SciPy, which the other learners should not have to wait for.
    from rulelang.learn.fuzzy.search import MOST_FITTED_ROWS, best_fit
    from rulelang.learn.fuzzy.text import Text

    require_cap("k", k)
    columns = columns_of(table, [target])
    data = examples_of(
        columns, [target], ignore, remark, weight=weight, special=special, regression=True
    )
    _require_quantities(data)
    data = with_directions(data, columns, rising, falling, None)
    if len(data.weights) > MOST_FITTED_ROWS:
        remark(f"the rules were fitted to an even sample of {MOST_FITTED_ROWS:,} rows")
    fit, (goal,) = best_fit(data, k, progress), data.targets
    if len(fit.amounts) == 1 and k > 1:
        remark("no rule says more than chance would, so the result is only the base value")
    heading = [
        f"Fuzzy rules for {goal.name}, from {counted(data.rows, 'row')}.",
        "The result is a sum: each rule adds its amount, times the degree to which it holds.",
        *data.notes,
    ]
    return rule_base(heading, *Text(fit, goal).paragraphs())


def _require_quantities(data: Examples) -> None:
    (target,) = data.targets
    if target.values is not None:
        words = [each for each in target.values if not str(each).replace(".", "").isdecimal()]
        raise CaseError(
            f"the target '{target.name}' is not a column of numbers: it has"
            f" {listing(list(map(str, words or target.values))[:3])}."
            " For classes use `rulelang learn itrule`; for words that mean missing, --na"
        )
    for column in (target, *data.attributes):
        if (
            column.numeric
            and (huge := column.quantities[np.abs(column.quantities) > _GREATEST]).size
        ):
            raise CaseError(
                f"'{column.name}' has {quoted(huge[0])}, which is too large to fit;"
                " if it is a code, name it with --special or --na"
            )
