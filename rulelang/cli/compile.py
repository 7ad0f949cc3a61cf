"""`rulelang compile`."""

from pathlib import Path

import click

from rulelang.cli import console


@click.command()
@click.argument("file")
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="NET.onnx|QUERY.sql|NET.svg",
    help="The model or the query to deploy, or the picture to look at.",
)
@click.option(
    "--result",
    "results",
    multiple=True,
    metavar="NAME",
    help="Make the model or the query give this variable, in place of the outputs.",
)
@click.option("--values-only", is_flag=True, help="Leave out the statuses and probabilities.")
@click.option("--from", "table", metavar="TABLE", help="The table that the query reads.")
@click.option(
    "--dialect",
    metavar="NAME",
    help="Of the query: duckdb (the default), postgres, sqlite, spark, bigquery or snowflake.",
)
@console.missing_option
@console.network_option
@console.temperature_option
def compile(
    file: str,
    output: str,
    results: tuple[str, ...],
    values_only: bool,
    table: str | None,
    dialect: str | None,
    missing: tuple[str, ...],
    network: str,
    temperature: float,
) -> None:
    """Write the network that the rules compile to, as an ONNX model, as SQL or as a picture."""
    has_sql_options = bool(table or dialect or missing)
    suffix = Path(output).suffix.lower()
    if output == "-":
        suffix = ".sql" if has_sql_options else ".svg"
    if suffix not in (".onnx", ".sql", ".svg"):
        raise click.UsageError("-o must end in .onnx, .sql or .svg")
    if suffix == ".sql" and not table:
        raise click.UsageError("a query needs --from TABLE")
    if suffix != ".sql" and has_sql_options:
        raise click.UsageError("--from, --dialect and --missing are for -o QUERY.sql")
    if suffix == ".svg" and (results or values_only or (network, temperature) != ("evidence", 1)):
        raise click.UsageError("a picture takes no options but -o")
    console.refuse_to_overwrite(output, file)
    rules, goals = console.load_rules(file).with_network(network, temperature), results or None
    if table:
        dialect = dialect or "duckdb"
        query = rules.to_sql(table, dialect, goals, missing=missing, values_only=values_only)
        console.write(query, output)
    elif suffix == ".onnx":
        rules.to_onnx(output, goals, values_only=values_only)
    else:
        from rulelang.report import network_svg

        console.write(network_svg(rules), output)
