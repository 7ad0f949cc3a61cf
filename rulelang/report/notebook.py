"""What a notebook shows for a rule base, a result and a variable: HTML with no script."""

from base64 import b64encode
from collections.abc import Iterable
from typing import NamedTuple

from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter

from rulelang.checker.program import FuzzySet, Variable
from rulelang.errors import printable
from rulelang.report.explanation import Explained, explanation_page
from rulelang.report.network import network_svg
from rulelang.report.page import colour, render
from rulelang.report.plots import WIDE, Marker, extent, outline, set_plot
from rulelang.runtime.model import Model
from rulelang.syntax.highlight import RuleLexer

_MOST_LINES, _MOST_PLOTS = 200, 24


class _Sets(NamedTuple):
    name: str
    plot: Markup
    labels: list[str]


def rules_html(rules: Model, text: str) -> str:
    """The highlighted text, each variable's sets, and the network."""
    lines = text.rstrip("\n").split("\n")
    # The network's styles would leak into the notebook, unless it is an image.
    picture = b64encode(network_svg(rules).encode(errors="replace")).decode()
    return _cell(lines, rules.program.variables.values(), picture)


def variable_html(variable: Variable) -> str:
    return _cell([f"{variable.role} {variable.name}: {variable.domain}"], [variable], "")


def result_html(result: Explained) -> str:
    """The explanation page."""
    return _embedded(explanation_page(result))


def _cell(lines: list[str], variables: Iterable[Variable], picture: str) -> str:
    text = "\n".join(map(printable, lines[:_MOST_LINES]))
    fuzzy = [(each, sets) for each in variables if (sets := _sets_of(each))]
    page = render(
        "notebook.html",
        text=Markup(highlight(text, RuleLexer(), HtmlFormatter(nowrap=True, noclasses=True))),
        more_lines=len(lines[_MOST_LINES:]),
        plots=[_plot(*each) for each in fuzzy[:_MOST_PLOTS]],
        more_plots=len(fuzzy[_MOST_PLOTS:]),
        picture=picture,
    )
    return _embedded(page)


def _sets_of(variable: Variable) -> dict[str, FuzzySet | float]:
    """The named sets and constants, or else the sets that its rules conclude."""
    named: dict[str, FuzzySet | float] = {
        label: each if isinstance(each, FuzzySet) else float(each.value)
        for label, each in variable.sets.items()
    }
    concluded = (rule.conclusion for rule in variable.rules)
    return named or {each.span.text: each for each in concluded if isinstance(each, FuzzySet)}


def _plot(variable: Variable, sets: dict[str, FuzzySet | float]) -> _Sets:
    shades = [(each, colour(index)) for index, each in enumerate(sets.values())]
    shapes = [(each.shape, shade) for each, shade in shades if isinstance(each, FuzzySet)]
    markers = [Marker(each, shade, 1.0) for each, shade in shades if isinstance(each, float)]
    ends = extent(variable.domain, (shape for shape, _ in shapes), (each.x for each in markers))
    plot = set_plot([outline(*each) for each in shapes], *ends, markers, WIDE)
    return _Sets(variable.name, plot, list(sets))


def _embedded(page: str) -> str:
    """A page's body, with its styles nested so that they reach nothing else in the notebook."""
    styles = page.partition("<style>")[2].partition("</style>")[0].replace(" body {", " & {")
    body = page.partition("<body>")[2].rpartition("</body>")[0]
    # The last two classes keep a notebook from typesetting text between dollar signs.
    classes = "rulelang tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}"><style>.rulelang {{{styles}}}</style>{body}</div>'
