"""The page of `rulelang plot`: how each result responds to one input or two, and the fuzzy sets."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup

from rulelang.base.arrays import Array
from rulelang.errors import CaseError, listing
from rulelang.report.axes import Axis, axis_of
from rulelang.report.charts import GAP_COLOURS, NO_VALUE, Bands, Dots, curves, region_map
from rulelang.report.page import COLOURS, Page, colour, render
from rulelang.report.plots import drawn_sets
from rulelang.report.surface import surface
from rulelang.report.sweep import GAPS, Sweep, Sweeper
from rulelang.runtime.model import Model
from rulelang.tables.columns import Encoder, require_sound
from rulelang.tables.memory import columns_of
from rulelang.tables.records import locate_inputs
from rulelang.values import Range, show

_MOST_RESULTS, _MOST_DOTS, _MOST_BELIEFS = 12, 2000, 4


class _Figure(NamedTuple):
    plots: list[Markup]
    key: Sequence[tuple[str, str]] = ()
    """Colours, and what each stands for."""


class _Rows(NamedTuple):
    """The rows of the table that are drawn: their places on the axes, and their own results."""

    x: Array
    y: Array
    actual: Array


def plot_page(
    rules: Model,
    x: str | None = None,
    y: str | None = None,
    *,
    goals: Sequence[str] = (),
    given: Mapping[str, object] | None = None,
    ranges: Mapping[str, Sequence[Any]] | None = None,
    table: Any = None,
    title: str = "The rules",
) -> Page:
    """Draw each result against one input or two, and each variable's fuzzy sets.

    Args:
        rules: The rule base.
        x: The input along the bottom. Without `x` and `y`, two are chosen for each result.
        y: A second input, for a surface or a map.
        goals: The variables to draw; by default the outputs.
        given: Values for the other inputs. The page says where the rest were held.
        ranges: For numbers and dates, the two ends to draw between.
        table: A path, a dict of columns or a data frame, whose rows are laid over the plots.
        title: The page's heading.

    Returns:
        The text of a self-contained HTML page, which a notebook shows as the page.
    """
    chosen = [name for name in (x, y) if name is not None]
    if len(set(chosen)) < len(chosen):
        raise CaseError(f"'{x}' cannot be on both axes")
    goals = [goals] if isinstance(goals, str) else goals
    results = list(dict.fromkeys(goals)) or [each for each in rules.reported if each not in chosen]
    for name in results:
        if name not in rules.program.lists:
            rules.circuit.port(name)  # Raises if there is no such variable.
    codes = dict(rules.circuit.codes)
    columns = {} if table is None else _read_table(rules, table, results, codes)
    sweeper = Sweeper(rules, given or {}, ranges or {}, codes, columns)
    for name in chosen:
        sweeper.require_axis(name)
    if not goals:
        plain = (each for each in results if _is_plain(rules, each))
        results = [each for each in plain if set(chosen) & set(sweeper.needs(each))] or results
    sections = [_section(sweeper, name, chosen) for name in results[:_MOST_RESULTS]]
    variables = rules.program.variables.values()
    page = render(
        "response.html",
        title=title,
        sections=sections,
        more=results[_MOST_RESULTS:],
        guessed=sorted(sweeper.guessed),
        sets=list(filter(None, (drawn_sets(v, sweeper.tested_sets[v.name]) for v in variables))),
    )
    return Page(page)


def _is_plain(rules: Model, name: str) -> bool:
    """Whether the variable has one number or category in each case."""
    checked = rules.program
    return not (name in rules.circuit.parts or name in checked.lists or name in checked.list_names)


def _read_table(
    rules: Model, table: Any, results: Sequence[str], codes: dict[str, float]
) -> dict[str, Array]:
    """The columns that the table has for the inputs and the results."""
    names = [name for name in (*rules.inputs, *results) if _is_plain(rules, name)]
    read = columns_of(table, names)
    columns, positions = {}, locate_inputs(dict.fromkeys(names), read.headers)
    given, marks = read.inputs(positions)
    for name, position in positions.items():
        domain = rules.program.variables[name].domain
        domain = domain if name in rules.inputs else domain.widened
        encoded = Encoder(domain, codes, marks[name]).encode(given[name], 1)
        columns[name] = require_sound(encoded, read.headers[position])
    if not columns:
        raise CaseError(f"the table has no column for any of {listing(rules.inputs)}")
    return columns


def _section(sweeper: Sweeper, name: str, chosen: Sequence[str]) -> dict[str, Any]:
    if not _is_plain(sweeper.rules, name):
        return {"name": name, "axes": [], "reason": "A list or a joined text cannot be drawn."}
    if not (axes := chosen or sweeper.axes_for(name)):
        return {"name": name, "axes": [], "reason": "It depends on no input that can be varied."}
    domain = sweeper.rules.program.variables[name].domain
    if len(axes) == 2 and not isinstance(sweeper.rules.inputs[axes[0]].domain, Range):
        # Curves run along the number, with one for each value of the category.
        axes = axes[::-1] if isinstance(domain, Range) else axes
    sweep = sweeper.sweep(name, axes)
    rows, about_rows = _rows(sweeper, name, sweep)
    if isinstance(domain, Range):
        heights = np.append(sweep.values, rows.actual)
        figures = list(_number_figures(sweep, sweep.values, axis_of(domain, heights, name), rows))
    else:
        figures = list(_belief_figures(sweep, name, list(map(show, domain.values))))
        figures.append(_category_figure(sweeper, name, sweep, rows))
    shares = np.bincount(sweep.gaps.ravel(), minlength=len(GAPS)) / sweep.gaps.size
    return {
        "name": name,
        "axes": axes,
        "figures": figures,
        "held": [(k, sweeper.show(k, n), k in sweeper.given) for k, n in sweep.held.items()],
        "gaps": [gap for gap in list(zip(GAPS, GAP_COLOURS, shares, strict=True))[1:] if gap[2]],
        "rows": about_rows,
    }


def _rows(sweeper: Sweeper, name: str, sweep: Sweep) -> tuple[_Rows, dict[str, Any] | None]:
    """The rows that lie on the axes and have the categories that were set, and a few counts."""
    columns, axes = sweeper.columns, [each for each in (sweep.x, sweep.y) if each]
    if not columns:
        return _Rows(*np.zeros((3, 0))), None
    for steps in axes:
        if steps.name not in columns:
            raise CaseError(f"the table has no column '{steps.name}', which is on an axis")
    x = sweep.x.place(columns[sweep.x.name])
    y = sweep.y.place(columns[sweep.y.name]) if sweep.y else np.zeros(len(x))
    kept, inputs = ~np.isnan(x + y), sweeper.rules.inputs
    matched = [
        key
        for key, number in sweeper.given.items()
        if key in columns and not isinstance(inputs[key].domain, Range) and not np.isnan(number)
    ]
    for key in matched:
        kept &= columns[key] == sweeper.given[key]
    drawn = np.random.default_rng(0).permutation(np.flatnonzero(kept))[:_MOST_DOTS]
    actual = columns.get(name, np.full(len(x), np.nan))
    about = {"drawn": len(drawn), "all": len(x), "matched": matched, "actual": name in columns}
    return _Rows(x[drawn], y[drawn], actual[drawn]), about


def _number_figures(sweep: Sweep, values: Array, up: Axis, rows: _Rows) -> Iterator[_Figure]:
    x, y = sweep.x, sweep.y
    if y is None or 0 < len(y.axis.names) <= len(COLOURS):
        # A row with no result of its own lies along the bottom.
        heights = np.where(np.isnan(rows.actual), up.low, rows.actual)
        dots = Dots(rows.x, heights, [colour(int(each)) for each in rows.y])
        names = y.axis.names if y else ()
        key = [(colour(index), f"{y and y.name} = {each}") for index, each in enumerate(names)]
        yield _Figure([curves(x, list(values), up, sweep.gaps, dots)], key)
        return
    # The rows' own results may lie far outside the rules', which would then get few colours.
    bands = Bands(Axis.around(values, up.title, up.kind))
    if not (x.axis.names or y.axis.names or np.isnan(values).all()):
        yield _Figure([surface(x, y, values, bands)])
    dots = Dots(rows.x, rows.y, [[*bands.colours, NO_VALUE][i] for i in bands.of(rows.actual)])
    yield _Figure(
        [region_map(x, y, bands.of(values), bands.colours, sweep.gaps, dots), bands.key()]
    )


def _category_figure(sweeper: Sweeper, name: str, sweep: Sweep, rows: _Rows) -> _Figure:
    circuit = sweeper.rules.circuit
    # Each listed value keeps its colour, whichever of the others are on the page.
    listed = [circuit.code(name, each) for each in circuit.program.variables[name].domain.values]
    codes = np.unique(np.append(sweep.values, rows.actual))
    found = codes[~np.isnan(codes)].tolist()
    position = {code: i for i, code in enumerate(dict.fromkeys([*listed, *found]))}
    labels = [sweeper.show(name, code) for code in position]
    colours = list(map(colour, range(len(position))))
    regions = np.vectorize(lambda code: position.get(code, -1), [int])
    dots = Dots(rows.x, rows.y, [[*colours, NO_VALUE][i] for i in regions(rows.actual)])
    pale = [f"color-mix(in srgb, {each} 55%, white)" for each in colours]
    plot = region_map(sweep.x, sweep.y, regions(sweep.values), pale, sweep.gaps, dots, labels)
    return _Figure([plot], [(pale[i], labels[i]) for i in sorted(position[code] for code in found)])


def _belief_figures(sweep: Sweep, name: str, values: Sequence[str]) -> Iterator[_Figure]:
    """Of two values the second tells all. Of many, those that become the likeliest are drawn."""
    beliefs = list(zip(values, sweep.beliefs, strict=False))
    if len(beliefs) == 2:
        del beliefs[0]
    sweep = sweep._replace(gaps=sweep.gaps * np.isnan(sum(sweep.beliefs)))
    if sweep.y is None and len(beliefs) > 1:
        lines, up = [belief[0] for _, belief in beliefs], Axis(0, 1, "probability", "share")
        key = [(colour(index), value) for index, value in enumerate(values)]
        yield _Figure([curves(sweep.x, lines, up, sweep.gaps, None)], key)
        return
    beliefs.sort(key=lambda each: -np.nan_to_num(each[1]).max())
    for value, belief in beliefs[:_MOST_BELIEFS]:
        up = Axis(0, 1, f"probability({name} = {value})", "share")
        yield from _number_figures(sweep, belief, up, _Rows(*np.zeros((3, 0))))
