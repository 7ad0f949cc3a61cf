"""`rulelang explain`."""

from pathlib import Path

import click

from rulelang.cli import console
from rulelang.errors import CaseError
from rulelang.explain import told_once
from rulelang.runtime.cases import not_an_input
from rulelang.tables.source import TableFile
from rulelang.testing import TABLE_SUFFIXES


@click.command()
@click.argument("arguments", nargs=-1, required=True, metavar="FILE...")
@console.set_option
@click.option("--table", metavar="TABLE", help="Take the case from here; --set changes a cell.")
@click.option("--row", type=click.IntRange(1), metavar="N", help="1 is the row after the header.")
@click.option(
    "--goal",
    "goals",
    multiple=True,
    metavar="NAME",
    help="Explain this variable; by default each output.",
)
@click.option("--why-not", metavar="NAME=VALUE", help="Say what keeps a variable from this value.")
@click.option("--all", "full", is_flag=True, help="Leave no rule out.")
@console.output_option
@console.json_option
@console.table_options
def explain(
    arguments: tuple[str, ...],
    facts: tuple[str, ...],
    table: TableFile | None,
    row: int | None,
    goals: tuple[str, ...],
    why_not: str | None,
    full: bool,
    output: str,
    as_json: bool,
) -> None:
    """Show how one case is decided, as text, or as a page with -o PAGE.html."""
    more_facts = [each for each in arguments if facts and "=" in each and not Path(each).exists()]
    files = [each for each in arguments if each not in more_facts]
    if (table is None) != (row is None) or any(map(_is_table, files)):
        raise click.UsageError("to explain a row of a table, give --table TABLE --row N")
    if not files:
        raise click.UsageError("give a rule FILE")
    bases = {file: console.load_rules(file) for file in files}
    inputs = {name: each for rules in bases.values() for name, each in rules.inputs.items()}
    case: dict[str, object] = dict(console.case_of((*facts, *more_facts), inputs))
    for name in case.keys() - inputs:
        raise CaseError(not_an_input(bases[files[0]].program, name))
    if table and row:
        from rulelang.explain.rows import case_at

        # As in `run`, a goal is not shown its own column.
        read = {name: each for name, each in inputs.items() if name not in (*goals, *case)}
        case = {**case_at(table, row, read), **case}
    results = {file: rules.run(case, extra="ignore") for file, rules in bases.items()}
    wanted = console.case_of([why_not], ()) if why_not else {}
    if Path(output).suffix.lower() in (".html", ".htm"):
        from rulelang.report import explanation_page

        console.write(explanation_page(results, goals, full, wanted), output)
        return
    stories = {
        file: [result.why_not(name, value, full) for name, value in wanted.items()]
        or [result.explain(name, full) for name in goals or result.rules.reported]
        for file, result in results.items()
    }
    if as_json:
        document = [
            {"rules": file} | each.to_dict() for file, told in stories.items() for each in told
        ]
        console.emit_json(document, output)
    else:
        parts = (
            f"{file}:\n" * (len(stories) > 1) + "\n\n".join(told if full else told_once(told))
            for file, told in stories.items()
        )
        console.emit("\n\n".join(parts), output)


def _is_table(file: str) -> bool:
    return Path(file).suffix.lower() in TABLE_SUFFIXES
