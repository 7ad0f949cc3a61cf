"""`rulelang learn scorecard`."""

from typing import Any

import click

from rulelang.cli import console
from rulelang.cli.learning import balanced_option, direction_options, learner_options, run_learner
from rulelang.tables.source import TableFile


@click.command()
@click.option("--target", required=True, metavar="COL", help="The column to infer; two classes.")
@click.option("-k", type=click.IntRange(1), default=7, metavar="N", help="At most N items (7).")
@direction_options
@balanced_option
@learner_options
@console.table_options
def scorecard(table: TableFile, output: str, folds: int | None, **options: Any) -> None:
    """Learn a points score from TABLE."""
    from rulelang.learn.scorecard import scorecard as learn

    run_learner(learn, table, output, folds, **options)
