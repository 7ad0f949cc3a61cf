"""For each row, the rules that decided a variable, read from the side table."""

from collections.abc import Mapping, Sequence

import numpy as np

from rulelang.base.arrays import Column
from rulelang.compiler.causes import causes_of
from rulelang.errors import listing
from rulelang.ir.circuit import STATUSES, Circuit, Status
from rulelang.runtime.engine import Engine, Rows
from rulelang.tables.frames import Answers

_MOST_NAMED = 20


class Reasons:
    def __init__(self, circuit: Circuit, name: str) -> None:
        variable, side = circuit.program.variables[name], circuit.side
        rules = sorted(variable.rules + variable.overrides, key=lambda rule: rule.span.start)
        self._bits = [(side.applies[rule], *side.vetoes(rule)) for rule in rules]
        self._given = circuit.inputs[name].known if variable.is_input else circuit.graph.false
        self._names = [rule.label or f"line {rule.span.line}" for rule in rules] + ["given"]
        self._otherwise = "prior" if variable.priors else "default"
        self.units = tuple(
            dict.fromkeys([*(unit for bits in self._bits for unit in bits), self._given])
        )

    def answers(
        self, status: Column, columns: Sequence[Column], causes: Mapping[str, Column]
    ) -> Answers:
        """The rules behind a decision or a conflict, from the columns of `units`, or the causes."""
        values = dict(zip(self.units, columns, strict=True))
        flags = [
            values[applies] & ~np.any([values[each] for each in vetoes], axis=0)
            for applies, *vetoes in self._bits
        ]
        packed = np.ascontiguousarray(np.packbits([*flags, values[self._given]], axis=0).T)
        _, first, pattern = np.unique(
            packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True
        )
        texts = [
            listing(
                dict.fromkeys(self._names[i] for i in np.flatnonzero(bits).tolist()), _MOST_NAMED
            )
            or self._otherwise
            for bits in np.unpackbits(packed[first], axis=1)
        ]
        has_reasons = np.isin(
            status, [STATUSES.index(Status.DECIDED), STATUSES.index(Status.CONFLICT)]
        )
        chosen = np.where(has_reasons, pattern, np.nan)
        for text, rows in reversed(list(causes.items())):
            chosen[rows] = len(texts)
            texts.append(text)
        return Answers(chosen, texts)


def causes_by_row(engine: Engine, name: str, status: Column, rows: Rows) -> dict[str, Column]:
    """The rows that each cause, other than a missing input, leaves unknown."""
    unknown = np.flatnonzero(status == STATUSES.index(Status.UNKNOWN))
    causes = causes_of(engine.circuit, name) if len(unknown) else {}
    if not causes:
        return {}
    columns = {n: each._replace(numbers=each.numbers[unknown]) for n, each in rows.columns.items()}
    bits = engine.evaluate(tuple(causes.values()), Rows(len(unknown), columns, rows.codes), 1)
    return {text: unknown[each] for text, each in zip(causes, bits, strict=True) if each.any()}
