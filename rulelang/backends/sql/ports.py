"""What the SQL back end is told of a rule base, beside its graph of units."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from rulelang.ir.units import LookupTable, Unit

Type: TypeAlias = Literal["number", "bool", "text", "date"]


class Measure(NamedTuple):
    """A test of an input's text, or its length, which supplies the `leaf`."""

    leaf: Unit
    function: str
    written: Sequence[str]
    """Patterns, or else pieces of text, which are folded."""

    @property
    def is_of_pieces(self) -> bool:
        return self.function not in ("length", "matches")


@dataclass(frozen=True, eq=False)
class Input:
    """A column of the table, which supplies the `leaf`."""

    name: str
    leaf: Unit
    type: Type
    complaint: str
    """The text of the `error` column when a cell is bad."""
    spellings: Mapping[str, str | bool | None]
    """What each text means once it is folded. None is a missing value."""
    refused: Sequence[str]
    """Such texts that are bad cells even if the input is open."""
    codes: Mapping[str, float] = field(default_factory=dict)
    """The listed values, if there is a list, and the number that each travels as."""
    is_open: bool = False
    """Whether values outside the list are allowed."""
    bounds: tuple[float, float] | None = None
    places: int | None = None
    numbered: Mapping[float, str] = field(default_factory=dict)
    """The listed texts that a cell also matches by its number, as 2.50 matches 2.5."""
    meets_any_text: bool = False
    """Whether its cells are compared with more than the listed values."""
    measures: Sequence[Measure] = ()
    currencies: Sequence[str] = ()
    """The folded words and signs that may come before a `numbered` value."""


@dataclass(frozen=True)
class Output:
    """A column that the query adds."""

    name: str
    unit: Unit
    type: Type
    codes: Mapping[str, float] = field(default_factory=dict)
    is_open: bool = False
    """Whether it may hold a copy of an input's value that is in no list."""
    choices: Sequence[tuple[Unit, float]] = ()
    """If its code is only ever chosen by bits: each bit and its code. The first one set counts."""
    joins: Mapping[float, Sequence["str | Output"]] = field(default_factory=dict)
    """For each code that stands for a joined text, its written words and its values."""
    places: int | None = None

    @property
    def parts(self) -> list["Output"]:
        """The values in its joined texts, and in theirs."""
        own = [each for join in self.joins.values() for each in join if isinstance(each, Output)]
        return [*own, *(inner for each in own for inner in each.parts)]


@dataclass(frozen=True)
class Ports:
    inputs: Sequence[Input]
    outputs: Sequence[Output]
    error_name: str
    faults: Mapping[Unit, str]
    """Bits that make a row an error, with the text for each."""
    variables: Mapping[str, Sequence[Unit]]
    """The units of each variable's result, with every variable after those that it reads."""
    titles: Mapping[Unit, str]
    """Words for a reader, from which the columns on the way are named."""
    first_unlisted_code: float
    fold: Callable[[str], str]
    """The form in which texts are compared."""
    sheets: Container[LookupTable]
    """The tables in which the rows of table files are looked up."""
