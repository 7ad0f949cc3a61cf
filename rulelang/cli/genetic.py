"""`rulelang tune` and `rulelang sample`."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from rulelang.base.files import is_same_file, replacing, saved_like
from rulelang.cli import console
from rulelang.cli.learning import seed_option
from rulelang.errors import FileError, printable
from rulelang.syntax import tree

_SECONDS_ON_A_TERMINAL, _SECONDS_IN_A_LOG = 0.1, 5.0
_BATCH = 100_000


@click.command()
@click.argument("file")
@click.argument("table")
@click.option(
    "--fitness",
    type=click.Choice(["error", "likelihood"]),
    default="error",
    show_default=True,
    help="error predicts the outputs best; likelihood finds the sets that the rows came from.",
)
@click.option("--population", type=click.IntRange(2), default=100, show_default=True, metavar="N")
@click.option("--generations", type=click.IntRange(0), default=200, show_default=True, metavar="N")
@click.option(
    "--fixed",
    multiple=True,
    metavar="NAME",
    help="Leave alone a VARIABLE, VARIABLE.SET, SET in every variable, or the rule with a LABEL.",
)
@click.option("--weights", is_flag=True, help="Also fit each weight= that is written.")
@click.option("--report", metavar="PAGE", help="Also write an HTML page about the run.")
@console.missing_option
@seed_option
@console.output_option
@console.table_options
def tune(file: str, table: Any, output: str, **options: Any) -> None:
    """Fit sets, coefficients and probabilities to a table. Only numbers change."""
    from rulelang.learn.genetic.tuning import evolve

    report = options["report"]
    console.refuse_to_overwrite(output, table)
    if report and Path(report).resolve() in [
        Path(each).resolve() for each in (file, table, output)
    ]:
        raise click.UsageError(f"--report would write over {printable(report)}")
    # Now, and not after a long run.
    for path in map(Path, filter(None, (output, report))):
        if path.is_dir() or not path.parent.is_dir():
            reason = "it is a folder" if path.is_dir() else "there is no such folder"
            raise FileError(f"cannot write {path}: {reason}")
    rules = console.load_rules(file)
    in_place = is_same_file(output, file)
    for written in filter(None, (report, None if in_place else output)):
        console.refuse_to_overwrite(written)
    original = Path(file).read_bytes() if file != "-" and Path(file).is_file() else b""
    progress = _progress(options["generations"])
    tuned = evolve(rules, table, remark=console.remark, progress=progress, **options)
    if output == "-":
        console.write(tuned.text, output)
        return
    with replacing(Path(output), in_place) as target:
        target.write(saved_like(original, tuned.text, file))
    uses = (each for each in rules.file.statements if isinstance(each, tree.Use))
    moved = rules.folder and Path(output).resolve().parent != rules.folder.resolve()
    if moved and any(not str(each.path.value).startswith("std/") for each in uses):
        console.remark(f"warning: {output} uses files beside {file}; keep it in that folder")


def _progress(generations: int) -> Callable[[int, float], None]:
    """One line that is rewritten on a terminal; elsewhere a line every few seconds."""
    on_terminal, shown = sys.stderr.isatty(), time.monotonic()

    def show(generation: int, best: float) -> None:
        nonlocal shown
        line = f"generation {generation:,} of {generations:,}: best fitness {best:.4g}"
        pause = _SECONDS_ON_A_TERMINAL if on_terminal else _SECONDS_IN_A_LOG
        if generation in (0, generations) or time.monotonic() - shown >= pause:
            rewritten = on_terminal and generation < generations
            # The cursor stays at the line's start, and a remark there is longer than the line.
            print(line.ljust(48 * on_terminal), end="\r" if rewritten else "\n", file=sys.stderr)
            shown = time.monotonic()

    return show


@click.command()
@click.argument("file")
@click.option(
    "-n", "--rows", type=click.IntRange(1), default=200, show_default=True, metavar="ROWS"
)
@click.option(
    "--proportions",
    metavar="LIST",
    help="The clusters' sizes: 3,1,1 in the rules' order, or by label, as in star=3,flop=0.5.",
)
@seed_option
@console.output_option
def sample(file: str, rows: int, proportions: str | None, seed: int, output: str) -> None:
    """Draw a table from the fuzzy rules: a cluster for each rule, with its sets as densities."""
    import pyarrow as pa

    from rulelang.learn.genetic import sampling
    from rulelang.tables.writer import create_table

    shares = None if proportions is None else _proportions(proportions)
    table = sampling.sample(console.load_rules(file), rows, proportions=shares, seed=seed)
    columns = [pa.array(each, mask=each != each) for each in table.values()]
    with create_table(output, pa.table(columns, list(table)).schema) as writer:
        for start in range(0, rows, _BATCH):
            writer.write(writer.prepare([each[start : start + _BATCH] for each in columns]))


def _proportions(text: str) -> list[float] | dict[str, float]:
    entries = [entry.rpartition("=") for entry in text.split(",")]
    try:
        shares = [float(share) for _, _, share in entries]
    except ValueError:
        shares = []
    labels = [label.strip() for label, _, _ in entries if label]
    if not shares or len(set(labels)) not in (0, len(shares)):
        raise click.UsageError(
            f"--proportions takes numbers, as in 3,1,1, or labels with numbers, as in a=3,b=1; "
            f"not '{printable(text)}'"
        )
    return dict(zip(labels, shares, strict=True)) if labels else shares
