"""`rulelang score`."""

from pathlib import Path
from typing import Any

import click

from rulelang.cli import console
from rulelang.cli.learning import scores_text, seed_option, weight_option
from rulelang.tables.source import TableFile


@click.command()
@click.argument("file")
@click.argument("table")
@click.option(
    "--given",
    type=click.IntRange(0),
    metavar="N",
    help="Leave only N random inputs known in each row.",
)
@click.option("-o", "--output", metavar="PAGE.html", help="Also draw the scores on this page.")
@weight_option
@console.missing_option
@console.network_option
@console.temperature_option
@seed_option
@console.json_option
@console.table_options
def score(
    file: str,
    table: TableFile,
    as_json: bool,
    output: str | None,
    network: str,
    temperature: float,
    **options: Any,
) -> None:
    """Compare the rules' results with the table's own columns."""
    from rulelang import scoring

    if output:
        console.refuse_to_overwrite(output, file, table)
    rules = console.load_rules(file).with_network(network, temperature)
    runs = scoring.run_on(rules, table, **options)
    scores = scoring.scores_of_runs(rules, runs)
    for name, figures in scores["outputs"].items():
        if network != "evidence" and figures["rows"] and figures["coverage"] < 1:
            console.remark(
                f"{name}: {1 - figures['coverage']:.1%} of the rows are undecided;"
                " where the network did not settle, a higher --temperature may help"
            )
    if output:
        from rulelang.report.scores import scores_page

        title = f"{Path(file).name} on {Path(table).name}"
        console.write(scores_page(rules, runs, title), output)
        if output == "-":
            return
    if as_json:
        console.emit_json(scores)
        return
    console.emit(scores_text(scores))
    if len(scores["outputs"]) == 1:
        (figures,) = scores["outputs"].values()
        for actual, answers in figures.get("confusion", {}).items():
            console.emit(
                f"  {actual} → "
                + ", ".join(f"{count:,.10g} {answer}" for answer, count in answers.items())
            )
