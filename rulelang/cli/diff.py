"""`rulelang diff`."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import click

from rulelang.checker.program import Rule
from rulelang.cli import console
from rulelang.cli.check import seconds_option
from rulelang.errors import RuleError, counted, listing
from rulelang.rulebase import RuleBase
from rulelang.tables.source import TableFile
from rulelang.values import show

if TYPE_CHECKING:
    from rulelang.analysis.changes import Change
    from rulelang.analysis.rows import TableDiff

_MOST_RULES = 6


@click.command()
@click.argument("old")
@click.argument("new")
@click.option("--table", metavar="TABLE", help="Also count and list the rows that change.")
@click.option(
    "--rows",
    type=click.IntRange(0),
    metavar="N",
    help="List at most N changed rows; by default 20, or all with --json.",
)
@console.missing_option
@click.option("--complete", is_flag=True, help="Leave out cases that lack an input.")
@seconds_option(20.0)
@click.option("--seed", default=0, type=click.IntRange(0), help="Of the search.")
@console.json_option
@console.table_options
def diff(
    old: str,
    new: str,
    table: TableFile | None,
    rows: int | None,
    missing: tuple[str, ...],
    complete: bool,
    seconds: float,
    seed: int,
    as_json: bool,
) -> int:
    """Show what changed in behaviour. Either side may be COMMIT:FILE, as in HEAD:loan.rules.

    The exit status is 0 only if the two are proved to behave alike.
    """
    from rulelang.analysis import difference
    from rulelang.analysis.witnesses import Verdict

    if [old, new, str(table)].count("-") > 1:
        raise click.UsageError("only one of the files can be standard input")
    try:
        versions = _load(old), _load(new)
    except RuleError as error:
        # Status 1 would read as a difference.
        console.remark(str(error))
        return console.UNUSABLE
    real = None
    if table:
        from rulelang.analysis.rows import diff_table

        real = diff_table(*versions, table, missing, 20 if rows is None and not as_json else rows)
    changes = difference.diff(*versions, seconds, seed, complete)
    if as_json:
        listed = [each.to_dict() for each in real.listed] if real else []
        console.emit_json([each.to_dict() for each in changes] + listed)
    else:
        blocks = ["\n".join(_described(each, new, versions)) for each in changes]
        blocks = blocks or [f"no change in behaviour{' on complete cases' * complete} (proved)"]
        console.emit("\n\n".join(blocks + (["\n".join(_tabled(real))] if real else [])))
    untold = sum(each.verdict is Verdict.UNTOLD for each in changes)
    if changes and not as_json:
        doubt = f"; could not tell about {counted(untold, 'more question')}" * bool(untold)
        console.remark(f"{counted(len(changes) - untold, 'change')} found{doubt}")
    return console.FINDING if changes or (real and real.changed) else 0


def _load(name: str) -> RuleBase:
    # One letter before the colon is a drive.
    match = re.fullmatch(r"((?:[^:{]|\{[^}]*\}){2,}|@):(.+)", name)
    if match is None or os.path.exists(name):
        return console.load_rules(name)
    from rulelang.analysis.revisions import load_revision

    return load_revision(match[1], match[2])


def _else(rule: Rule) -> str:
    if rule.chain is None:
        return ""
    before = rule.span.source.text[rule.chain.start : rule.span.start]
    return "else " * before.rstrip().lower().endswith("else")


def _facts(witness: Mapping[str, object]) -> str:
    return (
        ", ".join(f"{name} = {show(value)}" for name, value in witness.items()) or "nothing given"
    )


def _described(change: "Change", file: str, versions: tuple[RuleBase, RuleBase]) -> Iterator[str]:
    from rulelang.analysis.changes import own_part
    from rulelang.analysis.witnesses import command
    from rulelang.syntax.words import words_at

    yield str(change)
    if change.difference is not None:
        yield f"  by {change.difference:.4g}, the most that a search found; there may be more"
    if change.witness is None:
        return
    yield f"  case: {_facts(change.witness)}"
    if change.kind != "behaviour":
        return
    for side, outcome, version in zip(
        ("old", "new"), (change.old, change.new), versions, strict=True
    ):
        lines = [f"{each.span.place}: {_else(each)}{words_at(each.span)}" for each in outcome.rules]
        lines = list(dict.fromkeys(lines))
        if len(lines) > _MOST_RULES:
            lines[_MOST_RULES - 1 : -1] = [f"and {len(lines) - _MOST_RULES} more"]
        if not any(rule.variable == change.variable for rule in outcome.rules):
            is_given = change.variable in change.witness and change.variable in version.inputs
            lines += ["as given" if is_given else "no rule applies"] * (
                outcome.value is not None and (is_given or not outcome.beliefs)
            )
        for index, line in enumerate(lines):
            yield f"  {' ' * 4 if index else side + ':'}  {line}"
    if os.path.exists(file):
        yield f"  run:  {command(file, own_part(versions[1], change.witness))}"


def _tabled(real: "TableDiff") -> Iterator[str]:
    yield f"{real.changed:,} of {counted(real.rows, 'row')} changed"
    if real.refused:
        yield f"  both versions refuse {counted(real.refused, 'row')}, such as {real.first_refusal}"
    for (name, kind), count in real.counts.most_common():
        yield f"  {name}: {kind} in {counted(count, 'row')}"
    for each in real.listed:
        facts = listing(f"{name} = {show(value)}" for name, value in each.witness.items())
        yield f"  row {each.row}: {each.variable}: {each.old} → {each.new} ({facts})"
    if (more := real.counts.total() - len(real.listed)) > 0:
        yield f"  and {more:,} more; --rows lists them"
