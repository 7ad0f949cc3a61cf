"""`rulelang serve`."""

from pathlib import Path

import click

from rulelang.cli import console


@click.command()
@click.argument("file")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    metavar="N",
    help="8000 by default; 0 takes any free port.",
)
@click.option(
    "--host",
    default="127.0.0.1",
    metavar="H",
    help="Listen at this address; by default only this machine can connect.",
)
@click.option("--reload", is_flag=True, help="Follow changes, and keep the last good rules.")
def serve(file: str, port: int, host: str, reload: bool) -> None:
    """Serve the rules over HTTP: a JSON API, and a consultation for the browser."""
    if file == "-":
        raise click.UsageError("the rules to serve need a file")
    # An unset shell variable must not open the service to the whole network.
    if not host:
        raise click.UsageError("--host is empty; to listen at every address, give 0.0.0.0")
    from rulelang.serve import app
    from rulelang.serve.rule_file import RuleFile

    app.serve(RuleFile(Path(file)), host, port, reload, console.remark)
