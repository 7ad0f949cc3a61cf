"""What the learners' commands share: their options, cross-validation and the printing of scores."""

from collections.abc import Callable
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, TypeVar

import click

from rulelang.cli import console
from rulelang.errors import counted
from rulelang.rulebase import RuleBase, dumps
from rulelang.tables.source import TableFile

if TYPE_CHECKING:
    from rulelang.tables.memory import Columns

Command = TypeVar("Command", bound=Callable[..., Any])

seed_option = click.option(
    "--seed",
    default=0,
    type=click.IntRange(0, 2**32 - 1),
    help="The same seed gives the same bytes.",
)
ignore_option = click.option(
    "--ignore", multiple=True, metavar="COL", help="Leave this column out."
)


def option_group(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """One decorator for several, in the order of the help."""
    return lambda command: reduce(lambda inner, outer: outer(inner), reversed(options), command)


def numbers_of(text: str, separator: str, option: str, form: str, count: int = 0) -> list[float]:
    """The numbers in an option's text: exactly `count`, or any from 1 if that is 0."""
    try:
        numbers = [float(each.replace("−", "-")) for each in text.split(separator)]
    except ValueError:
        numbers = []
    if not numbers or count not in (0, len(numbers)):
        raise click.UsageError(f"{option} takes {form}, not '{text}'")
    return numbers


def _special_codes(_: object, __: object, pairs: tuple[str, ...]) -> dict[str, list[str]]:
    codes: dict[str, list[str]] = {}
    for name, _, text in (pair.rpartition("=") for pair in pairs):
        if not name:
            raise click.UsageError(f"--special takes COL=N,N,..., not '{text}'")
        codes.setdefault(name.strip(), []).extend(text.split(","))
    return codes


weight_option = click.option("--weight", metavar="COL", help="The column of the rows' weights.")
balanced_option = click.option(
    "--balanced", is_flag=True, help="Give every class the same total weight."
)
direction_options = option_group(
    click.option(
        "--rising",
        multiple=True,
        metavar="COL",
        help="More of it never makes the class less likely.",
    ),
    click.option(
        "--falling", multiple=True, metavar="COL", help="More of it never makes the class likelier."
    ),
    click.option(
        "--positive", metavar="CLASS", help="The class that is meant; the later of two if absent."
    ),
)
learner_options = option_group(
    click.argument("table"),
    console.output_option,
    ignore_option,
    weight_option,
    click.option(
        "--special",
        multiple=True,
        metavar="COL=N,N",
        callback=_special_codes,
        help="Numbers or dates that are codes in this column, and not quantities.",
    ),
    click.option(
        "--folds", type=click.IntRange(2), metavar="N", help="Also print cross-validated scores."
    ),
    seed_option,
)


def run_learner(
    learn: Callable[..., RuleBase], table: TableFile, output: str, folds: int | None, **options: Any
) -> RuleBase:
    """Call `learn` on the table with the options, write its rules, and return them."""
    from rulelang.learn.encoding import names_of
    from rulelang.scoring import cross_validate, size_of
    from rulelang.tables.memory import columns_of

    console.refuse_to_overwrite(output, table)
    columns = columns_of(table, [*names_of(options["target"] or ()), *options["ignore"]])
    learner = partial(learn, **options)
    with console.progress_bar("learning") as progress:
        rules = learner(columns, remark=console.remark, progress=progress)
    console.write(dumps(rules), output)
    console.remark(_size_text(size_of(rules)))
    if folds:
        with console.progress_bar("cross-validating") as progress:
            done = iter(range(folds))

            def learn_fold(part: "Columns") -> RuleBase:
                progress(next(done) / folds)
                return learner(part)

            scores = cross_validate(
                learn_fold, columns, folds, options["seed"], weight=options["weight"]
            )
        console.remark(f"{folds}-fold cross-validation: {scores_text(scores)}")
    return rules


def _size_text(size: dict[str, Any]) -> str:
    return ", ".join(counted(round(size[f"{noun}s"]), noun) for noun in ("rule", "condition"))


def scores_text(scores: dict[str, Any]) -> str:
    """Each result's figures. A single result also gets a line for each class."""
    from rulelang.report.metrics import summary

    lines = [_size_text(scores)]
    for name, figures in scores["outputs"].items():
        rows = summary(figures)
        shown = [f"{label} {value}" for label, value, _ in rows]
        lines.append(f"{name}: " + ", ".join([*shown, counted(figures["rows"], "row")]))
        if baseline := [f"{label} {value}" for label, _, value in rows if value]:
            lines.append(f"  baseline: {', '.join(baseline)}")
        for value, each in (
            figures.get("classes", {}).items() if len(scores["outputs"]) == 1 else ()
        ):
            precision = (
                "never predicted"
                if each["precision"] is None
                else f"precision {each['precision']:.1%}"
            )
            share = f"{each['share']:.1%} of rows"
            lines.append(f"  {value} ({share}): recall {each['recall']:.1%}, {precision}")
    return "\n".join(lines)
