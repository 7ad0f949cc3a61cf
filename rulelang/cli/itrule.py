"""`rulelang learn itrule`."""

from typing import Any

import click

from rulelang.cli import console
from rulelang.cli.learning import balanced_option, direction_options, learner_options, run_learner
from rulelang.rulebase import RuleBase
from rulelang.tables.source import TableFile


@click.command()
@click.option(
    "--target", metavar="COL", help="The column to infer; without it, each from all the others."
)
@click.option("-k", type=click.IntRange(1), metavar="N", help="At most N rules.")
@click.option(
    "--max-conditions",
    type=click.IntRange(1),
    metavar="N",
    help="At most N tests in a rule (4, or 3 with --top).",
)
@click.option("--top", is_flag=True, help="The best rules by J-measure, each judged alone.")
@direction_options
@balanced_option
@learner_options
@console.table_options
def itrule(table: TableFile, output: str, folds: int | None, **options: Any) -> None:
    """Learn probabilistic rules from TABLE."""
    from rulelang.learn.itrule import itrule as learn

    rules = run_learner(learn, table, output, folds, **options)
    if options["top"]:
        # Standard output is the rules' own, unless they went to a file.
        (console.remark if output == "-" else console.emit)(_figure_text(rules))


def _figure_text(rules: RuleBase) -> str:
    from rulelang.learn.itrule import figure

    rows = [f"{'':>4}  p(x|y)  j(X;y)  J(X;y)  h(X;y)"]
    rows += [
        f"{rank:>4}  {line.p:6.2f}  {line.j:6.2f}  {line.J:6.3f}  {line.h:6.2f}"
        f"  if {line.condition} then {line.conclusion}"
        for rank, line in enumerate(figure(rules), 1)
    ]
    return "\n".join(rows)
