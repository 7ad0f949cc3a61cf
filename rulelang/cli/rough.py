"""`rulelang reducts` and `rulelang learn rough`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from rulelang.cli import console
from rulelang.cli.learning import (
    ignore_option,
    learner_options,
    option_group,
    run_learner,
    seed_option,
)
from rulelang.errors import counted
from rulelang.tables.source import TableFile
from rulelang.values import show

if TYPE_CHECKING:
    from rulelang.learn.rough.reduction import Reducts

_reduct_options = option_group(
    click.option("--target", required=True, metavar="COL", help="The column to decide."),
    click.option(
        "--method",
        type=click.Choice(["exact", "rbf"]),
        default="exact",
        help="Search by exact counts (the default), or let an RBF network rank the columns.",
    ),
    click.option(
        "--precision",
        type=float,
        default=1.0,
        metavar="B",
        help="The share of like rows that must agree: above 0.5, and at most 1 (the default).",
    ),
    click.option(
        "--cuts",
        type=click.Choice(["fine", "coarse"]),
        default="fine",
        help="Cut numbers until they decide all that they can (the default),"
        " or only where it clearly pays.",
    ),
    click.option("--hidden", type=int, metavar="N", help="Hidden units of the RBF network."),
)


@click.command()
@_reduct_options
@click.option(
    "--fuzzy", is_flag=True, help="With --method rbf: write the network as Gaussian fuzzy rules."
)
@click.option(
    "--prune/--no-prune",
    default=True,
    help="Whether a noisy table gets short rules, pruned on held-out rows.",
)
@learner_options
@console.table_options
def rough(table: TableFile, output: str, folds: int | None, **options: Any) -> None:
    """Learn minimal rules over a reduct."""
    from rulelang.learn.rough import learner

    run_learner(learner.rough, table, output, folds, **options)


@click.command()
@click.argument("table")
@_reduct_options
@click.option("--all", is_flag=True, help="List every reduct, up to the limit.")
@click.option(
    "--limit",
    type=click.IntRange(1),
    metavar="N",
    help="The most reducts that --all lists (10,000).",
)
@ignore_option
@seed_option
@console.json_option
@console.output_option
@console.table_options
def reducts(table: TableFile, output: str, as_json: bool, **options: Any) -> None:
    """Find which few columns are enough to decide."""
    from rulelang.learn.rough import reduction

    console.refuse_to_overwrite(output, table)
    given = {name: value for name, value in options.items() if value is not None}
    with console.progress_bar("searching") as progress:
        found = reduction.reducts(table, **given, remark=console.remark, progress=progress)
    if as_json:
        console.emit_json(found.to_dict(), output)
    else:
        console.emit("\n".join(_lines(found, options["all"])), output)


def _lines(found: "Reducts", listed: bool) -> Iterator[str]:
    yield f"dependency degree: {found.dependency:.6g}"
    for name, cuts in found.cuts.items():
        yield f"cuts of {name}: {', '.join(map(show, cuts)) or 'none'}"
    if network := found.network:
        units = counted(network.hidden, "hidden unit")
        yield f"network: {units}, accuracy {network.accuracy:.1%} on the training rows"
        weights = (f"{name} {weight:g}" for name, weight in network.weights.items() if weight)
        yield f"norm weighting: {', '.join(weights) or 'all 0'}"
    yield f"core: {', '.join(found.core) or 'none'}"
    count = counted(len(found.reducts), "reduct")
    if listed:
        yield f"{count}:" if found.complete else f"{count}, not all:"
    else:
        yield (
            "the only reduct:"
            if found.complete
            else "a shortest reduct:"
            if found.shortest
            else "a reduct:"
        )
    for each in found.reducts:
        yield f"  {', '.join(each) or '(empty: the columns decide no more rows than none do)'}"
