"""Gathers what the report page shows of a run."""

from collections import defaultdict
from pathlib import PurePath
from typing import TYPE_CHECKING

import numpy as np

from rulelang.base.arrays import Column
from rulelang.errors import counted
from rulelang.learn.genetic.axes import positions
from rulelang.learn.genetic.editing import changed_lines
from rulelang.learn.genetic.genome import Genome
from rulelang.learn.genetic.history import History
from rulelang.learn.genetic.observations import Observations
from rulelang.learn.genetic.parts import Part
from rulelang.report.evolution import Panel, Piece, Prediction, Run, Snapshot, evolution_page
from rulelang.rulebase import RuleBase
from rulelang.values import Range

if TYPE_CHECKING:
    from rulelang.learn.genetic.tuning import Judge, Tuned


def page_of(
    rules: RuleBase,
    tuned: "Tuned",
    winner: Column,
    genome: Genome,
    judge: "Judge",
    history: History,
) -> str:
    numbers, members, best, medians = zip(*history.champions, strict=True)
    size = len(history.populations[0].members)
    ranks = sorted({0, 1, size // 4, size // 2, size - 1} & {*range(size)})
    run = Run(
        file=PurePath(genome.free_spans[0].source.name).name,
        summary=f"{tuned.summary.capitalize()}.",
        population=size,
        generations=numbers,
        curves={
            "the fittest": np.array(best),
            "the median": np.array(medians),
            f"the fittest one's {judge.measure}": judge.judge(np.array(members)),
        },
        start=np.hstack([part.values for part in genome.parts]),
        winner=genome.shown(winner),
        panels=_panels(genome, winner),
        lines=list(changed_lines(rules, tuned.rules)),
        snapshots=[
            Snapshot(
                number, [(rank + 1, fitnesses[rank], genome.shown(own[rank])) for rank in ranks]
            )
            for number, own, fitnesses in history.populations
        ],
        predictions={
            name: _prediction(name, judge.shown, rules, tuned.rules)
            for name, actual in judge.shown.actual.items()
            if not np.isnan(actual).all()
        },
        predicted_rows=counted(judge.shown.count, judge.shown_as),
    )
    return evolution_page(run)


def _panels(genome: Genome, winner: Column) -> list[Panel]:
    groups: dict[tuple[str, bool], list[Part]] = defaultdict(list)
    for part in genome.parts:
        groups[", ".join(part.variables) or part.name, bool(positions(part))].append(part)
    panels = []
    for (title, is_placed), parts in groups.items():
        axis = genome.axes[parts[0]]
        marks = [winner[genome.genes[part]][index] for part in parts for index in positions(part)]
        ends = min([axis.low, *marks]), max([axis.high, *marks])
        ends = (axis.domain.low, axis.domain.high) if axis.domain.bounded else ends
        pieces = [
            Piece(part.label or f"line {part.span.line}", part.form, genome.genes[part], part.free)
            for part in parts
        ]
        panels.append(Panel(title, ends if is_placed else None, pieces))
    return panels


def _prediction(name: str, table: Observations, *bases: RuleBase) -> Prediction:
    table = table.take(np.flatnonzero(~np.isnan(table.actual[name]))).hiding(name)
    columns = [table.actual[name]]
    for rules in bases:
        columns += rules.engine.evaluate((rules.circuit.port(name).value,), table.rows)
    if isinstance(rules.program.variables[name].domain, Range):
        return Prediction(*columns)
    answers = (rules.engine.answers(name, each, table.rows).to_numpy() for each in columns)
    return Prediction(
        *(np.array([x if x == x else None for x in each.tolist()], object) for each in answers)
    )
