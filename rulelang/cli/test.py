"""`rulelang test`."""

from pathlib import Path
from textwrap import indent

import click

from rulelang import testing
from rulelang.cli import console
from rulelang.cli.check import annotation, format_option, rule_files, show_diagnostic
from rulelang.errors import RuleError, RulelangError, counted
from rulelang.rulebase import RuleBase
from rulelang.tables.source import TableFile


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option(
    "--table",
    "tables",
    multiple=True,
    metavar="TABLE",
    help="Cases with expected columns. NAME.test.csv beside NAME.rules needs no option.",
)
@click.option(
    "--tolerance",
    type=click.FloatRange(0),
    default=0.0,
    help="How far a result may be from a table's number.",
)
@click.option("--coverage", is_flag=True, help="List the rules that no test fires.")
@click.option("--junit", metavar="FILE", help="Also write the results as JUnit XML.")
@format_option
@console.table_options
def test(
    files: tuple[str, ...],
    tables: tuple[TableFile, ...],
    tolerance: float,
    coverage: bool,
    junit: str | None,
    style: str,
) -> int:
    """Run the tests of rule files, or of folders of them."""
    for file in files:
        if Path(file).suffix.lower() in testing.TABLE_SUFFIXES:
            raise click.UsageError(f"{file} is a table; give it as --table {file}")
    paths, status = rule_files(files), 0
    if junit:  # A file with mistakes ends before its tables are read.
        beside = (table for path in paths for table in testing.tables_beside(path))
        console.refuse_to_overwrite(junit, *tables, *beside)
    suites: dict[str, list[testing.Trial] | RulelangError] = {}
    say = console.remark if junit == "-" else console.emit
    for file in paths:
        try:
            rules = console.load_rules(file)
            named = set(map(str, tables))
            own = [each for each in testing.tables_beside(file) if str(each) not in named]
            suites[file] = trials = testing.run_suite(rules, [*tables, *own], tolerance)
        except RulelangError as error:
            suites[file] = error
            if isinstance(error, RuleError):
                shown = "\n".join(show_diagnostic(each, style) for each in error.diagnostics)
                (console.remark if style == "text" else say)(shown)
            else:
                console.remark(f"error: {error}")
            status = max(
                status, console.FINDING if isinstance(error, RuleError) else console.UNUSABLE
            )
            continue
        lines = [_failure(trial, style) for trial in trials if not trial.passed]
        for line in lines + (_coverage(file, rules, trials, style) if coverage else []):
            say(line)
    run = [each for suite in suites.values() if isinstance(suite, list) for each in suite]
    failed = sum(not each.passed for each in run)
    broken = sum(not isinstance(suite, list) for suite in suites.values())
    unrun = f", {counted(broken, 'file')} could not be run" * bool(broken)
    say(f"{len(run) - failed} passed, {failed} failed{unrun}")
    if junit:
        console.write(testing.junit_xml(suites), junit)
    return status or (console.FINDING if failed else 0)


def _failure(trial: testing.Trial, style: str) -> str:
    if style == "github":
        return annotation("error", f"FAILED {trial.title}", trial.failure, trial.file, trial.line)
    return f"{trial.file}:{trial.line}: FAILED {trial.title}\n{indent(trial.failure, '  ')}"


def _coverage(file: str, rules: RuleBase, trials: list[testing.Trial], style: str) -> list[str]:
    from rulelang.syntax.words import words_at

    fired = testing.coverage(rules, trials)
    lines = [
        f"{rule.span.place}: no test fires: {words_at(rule.span)}"
        if style == "text"
        else annotation("warning", "coverage", "no test fires this rule", *rule.place[:2])
        for rule in fired
        if not fired[rule]
    ]
    return [*lines, f"{file}: tests fire {sum(fired.values())} of {counted(len(fired), 'rule')}"]
