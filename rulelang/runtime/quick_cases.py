"""Tells machine code how to read a case's Python objects, and how to make those of its results."""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any

from rulelang.backends.llvm.objects import Input, Output, case_function
from rulelang.backends.llvm.stages import Code
from rulelang.base.decimals import LARGEST_WHOLE
from rulelang.ir.circuit import Circuit
from rulelang.ir.units import Unit
from rulelang.values import Date, Domain

_MOST_REMEMBERED, _LONGEST_REMEMBERED = 50_000, 64


class _Cells(dict[Any, float | None]):
    """The float for each cell of one type, as its domain reads it; None if it is bad or new."""

    def __init__(self, domain: Domain, codes: Mapping[str, float]) -> None:
        self._domain, self._codes = domain, codes

    def __missing__(self, cell: Any) -> float | None:
        if self._domain.open and self._domain.is_coded and cell not in self._domain.by_text:
            return None  # It is likely to be new, and would then be read twice.
        number = self._domain.encode_known(cell, self._codes)
        if len(self) < _MOST_REMEMBERED and len(str(cell)) <= _LONGEST_REMEMBERED:
            self[cell] = number
        return number


def quick_way(
    circuit: Circuit, code: Code, parts: Sequence[Unit]
) -> Callable[[object, bool], dict[str, Any] | None]:
    """A function from a case to its results, or else None, as `case_function` says.

    The roots of the `code` are the results' values, then their `parts`, and last whether one of
    them has left its domain.
    """
    variables, texts = circuit.program.variables, list(circuit.codes)
    inputs = [_input(name, variables[name].domain, circuit.codes) for name in circuit.inputs]
    unfinished = [
        n for n in circuit.results if n in circuit.parts or isinstance(variables[n].domain, Date)
    ]
    outputs = []
    for name in circuit.results:
        decoding = None if name in unfinished else circuit.decoding(name, texts)
        outputs.append(Output(name, None if decoding is None else tuple(decoding)))
    run = case_function(code, inputs, [*outputs, *(Output(key, None) for key in (*parts, None))])
    if not unfinished and not circuit.program.records:
        return run

    def finished(case: object, ignores_extra: bool) -> dict[str, Any] | None:
        # To machine code a record is an extra key, which it must not pass over.
        values: Any = run(case, ignores_extra and not circuit.program.records)
        if values is not None:
            own = {part: math.nan if (x := values.pop(part)) is None else x for part in parts}
            for name in unfinished:
                if values[name] is not None:
                    values[name] = circuit.decode(name, values[name], texts.__getitem__, own)
        return values  # type: ignore[no-any-return]

    return finished


def _input(name: str, domain: Domain, codes: Mapping[str, float]) -> Input:
    low, high = domain.limits if domain.takes_any_number else (math.inf, -math.inf)
    # A longer whole number may lose digits as a float, which the domain finds out.
    ends = max(low, 1 - LARGEST_WHOLE), min(high, LARGEST_WHOLE - 1)
    # Equal objects of one of these types are read alike, which is not so of a Decimal or a time.
    kinds = (str, date, bool, int, float)
    scale = 0.0 if domain.places is None else 10.0**domain.places
    return Input(name, {kind: _Cells(domain, codes) for kind in kinds}, *ends, scale)
