"""Renders the templates beside this file and those of the service, with every value escaped."""

from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from rulelang.errors import printable

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
"""Okabe and Ito's, which colour-blind readers can tell apart."""


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


@cache
def _environment() -> Environment:
    return Environment(
        loader=ChoiceLoader([PackageLoader("rulelang", each) for each in ("report", "serve")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Control characters are not allowed in XML; markup, which is a subclass, passes.
        finalize=lambda value: printable(value) if type(value) is str else value,
    )


def render(template: str, **values: object) -> str:
    """A page's template extends base.html, and fills its `title` and `body` blocks."""
    return _environment().get_template(template).render(colour=colour, **values) + "\n"
