"""`rulelang learn bp` and `rulelang extract`."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from rulelang.base.files import replacing
from rulelang.cli import console
from rulelang.cli.learning import (
    balanced_option,
    ignore_option,
    learner_options,
    numbers_of,
    run_learner,
    seed_option,
)
from rulelang.rulebase import dumps
from rulelang.tables.source import TableFile

_UNIT_OPTIONS = ("threshold", "level", "most_rules", "every")
_NETWORK_OPTIONS = ("target", "ignore", "ranges", "seconds")


def _by_column(pairs: tuple[str, ...], option: str, form: str, count: int) -> dict[str, Any]:
    split = (pair.rpartition("=") for pair in pairs)
    return {name.strip(): numbers_of(text, "..", option, form, count) for name, _, text in split}


@click.command()
@learner_options
@click.option(
    "--target", multiple=True, required=True, metavar="COL", help="A column to learn; repeatable."
)
@click.argument("more_targets", nargs=-1, metavar="")
@click.option("--hidden", type=int, metavar="N", help="Use at most N hidden units.")
@click.option("--cost", multiple=True, metavar="COL=N", help="The price of asking for an input.")
@click.option(
    "--defaults/--no-defaults",
    default=True,
    help="Whether a typical value stands in for a column's empty cells.",
)
@balanced_option
@console.table_options
def bp(
    table: TableFile,
    target: tuple[str, ...],
    more_targets: tuple[str, ...],
    cost: tuple[str, ...],
    output: str,
    folds: int | None,
    **options: Any,
) -> None:
    """Train a network by backpropagation, and write it as rules."""
    from rulelang.learn.backprop import learner

    targets = (*target, *more_targets)
    costs = {name: price for name, (price,) in _by_column(cost, "--cost", "COL=N", 1).items()}
    run_learner(learner.bp, table, output, folds, target=targets, costs=costs, **options)


@click.command()
@click.argument("network", required=False, metavar="[NET.onnx")
@click.argument("table", required=False, metavar="TABLE]")
@click.option("--target", metavar="COL", help="The column that the network predicts.")
@ignore_option
@click.option("--range", "ranges", multiple=True, metavar="COL=A..B", help="Prove over this range.")
@click.option("--seconds", type=float, metavar="S", help="End the search after this; 15 if absent.")
@click.option("--weights", metavar="W1,W2,...", help="One unit's weights, instead of a network.")
@click.option("--threshold", default=0.0, metavar="T", help="What the unit adds to its sum.")
@click.option("--level", default=0.9, metavar="L", help="High above L (0.9), low below 1 - L.")
@click.option(
    "--most-rules",
    type=click.IntRange(0),
    metavar="N",
    help="Past N minimal rules (10,000), write `at least` rules.",
)
@click.option("--all", "every", is_flag=True, help="Stream every minimal rule, however many.")
@seed_option
@console.output_option
@console.table_options
def extract(
    network: str | None, table: TableFile | None, weights: str | None, output: str, **options: Any
) -> None:
    """Write proved rules for a trained network, or the minimal rules of one unit."""
    if (network is None) == (weights is None) or (network and not table):
        raise click.UsageError("give either NET.onnx and TABLE, or --weights and --threshold")
    context = click.get_current_context()
    for parameter in context.command.params:
        given = context.get_parameter_source(parameter.name or "") is ParameterSource.COMMANDLINE
        if given and parameter.name in (_UNIT_OPTIONS if network else _NETWORK_OPTIONS):
            other = "a network" if network else "--weights"
            raise click.UsageError(f"{parameter.opts[0]} does not go with {other}")
    if weights is not None:
        _extract_unit(weights, output, *(options[name] for name in _UNIT_OPTIONS))
        return
    from rulelang.learn.backprop import extraction

    console.refuse_to_overwrite(output, network or "", table or "")
    with console.progress_bar("proving") as progress:
        rules = extraction.extract(
            network,
            table,
            options["target"],
            ignore=options["ignore"],
            ranges=_by_column(options["ranges"], "--range", "COL=A..B", 2),
            seconds=extraction.SECONDS if options["seconds"] is None else options["seconds"],
            seed=options["seed"],
            remark=console.remark,
            progress=progress,
        )
    console.write(dumps(rules), output)


def _extract_unit(
    weights: str, output: str, threshold: float, level: float, most_rules: int | None, every: bool
) -> None:
    from rulelang.learn.backprop.unit import MOST_RULES, Unit

    unit = Unit(numbers_of(weights, ",", "--weights", "numbers and commas"), threshold, level)
    excess = None if every else unit.excess(MOST_RULES if most_rules is None else most_rules)
    if excess:
        console.remark(f"{excess}; --all lists them")
    if output == "-":
        for text in unit.text(excess):
            console.write(text, output)
        return
    count, written = None if excess else unit.count(), 0
    with replacing(Path(output)) as file, console.progress_bar("writing", bool(count)) as progress:
        for text in unit.text(excess):
            file.write(text.encode())
            written += text.count("then")
            if written:
                progress(written / (count or 1))
