"""Builds one graph from a table's cells to the result columns, of units that SQL can say.

A short loop is unrolled, and a lookup becomes a tree of `CASE`s. A category stays text while it is
only tested against its values, so that the query says `"job" = 'civil'`, and is otherwise turned
into its code. An unlisted value gets a code for the first open input that holds it in that row.
"""

from collections.abc import Mapping, Sequence

from sqlglot import exp

from rulelang.backends.sql import cells, folding, texts
from rulelang.backends.sql.dialects import Dialect, case, hole, joined, text
from rulelang.backends.sql.expressions import TEMPLATE
from rulelang.backends.sql.lookups import branches, stepped
from rulelang.backends.sql.negations import Negations
from rulelang.backends.sql.ports import Input, Output, Ports
from rulelang.ir.operations import Op
from rulelang.ir.units import Body, Graph, Subgraph, Unit, toposort
from rulelang.passes.expand import decimal_subgraph
from rulelang.passes.rewrite import rebuilt
from rulelang.passes.simplify import simplify

MOST_ROUNDS = 11
"""Enough for a cycle of ten bools. Each round is a copy, so the query grows as their square."""
LONGEST_TABLE = 256
"""A sheet's tables may be longer. Curved sets would need dozens of tables, of thousands each."""
_MOST_TERMS = 50  # Engines nest a long run of terms, and limit the nesting.


class Lowering:
    """Its `outputs` are the result columns by name, and its leaves are the cells by name."""

    def __init__(self, ports: Ports, dialect: Dialect) -> None:
        self.graph, self._dialect = Graph(), dialect
        self.titles: dict[Unit, str] = {}
        self._texts: dict[Unit, tuple[Unit, Input]] = {}
        """For the code of each category that is an input, its text and its port."""
        self._shorter: dict[tuple[Unit, ...], Unit] = {}
        """For the two bits "is known" and "is not equal" of a text, one `<>` that says both."""
        self._unlisted: dict[float, Unit] = {}
        """The text of each open input, by the code that it has where it is in no list."""
        self._keys: list[Unit] = []
        """Those texts folded, where they are in no list."""
        self._ranks: dict[Unit, tuple[Unit, Sequence[float]]] = {}
        """For each rank, the number and the edges that it is ranked among."""
        self._sheets = ports.sheets
        self._first_unlisted_code, self._fold = ports.first_unlisted_code, ports.fold
        negation = dialect.fill("NOT x0", hole(0))
        self._negations = Negations(lambda bit: self._sql(negation, bit, sort="bit"))
        self._values: list[Unit] = []
        self._errors: list[tuple[Unit, str]] = []
        self._leaves: dict[Unit, Unit] = {}

        for port in ports.inputs:
            self._leaves[port.leaf] = self._read(port)
        results = [unit for units in ports.variables.values() for unit in units]
        roots = [*(port.unit for port in ports.outputs), *ports.faults, *results, *ports.titles]
        roots += [bit for port in ports.outputs for bit, _ in port.choices]
        roots += [part.unit for port in ports.outputs for part in port.parts]
        new = dict(zip(roots, self._copy(roots, self._leaves), strict=True))
        self.titles = {new[unit]: title for unit, title in ports.titles.items()} | self.titles
        bad_cell = self._first_error(self._errors, "bad cell")
        faults = [(new[bit], complaint) for bit, complaint in ports.faults.items()]
        error = self._first_error(faults, "error", before=bad_cell)

        self.outputs = {port.name: self._write(port, new, error) for port in ports.outputs}
        self.outputs[ports.error_name] = error
        self.stages: list[tuple[str, Sequence[Unit]]] = [
            ("inputs", [*self._values, bad_cell]),
            *((name, [new[each] for each in units]) for name, units in ports.variables.items()),
            ("results", list(self.outputs.values())),
        ]
        """The name and the results of each part of the query, in order."""

    def _sql(self, template: exp.Expr, *operands: Unit, sort: str = "number") -> Unit:
        return self.graph.make(TEMPLATE, operands, template, sort)

    def _step(self, title: str, template: exp.Expr, *operands: Unit) -> Unit:
        unit = self._sql(template, *operands)
        self.titles[unit] = title
        return unit

    def _read(self, port: Input) -> Unit:
        dialect, name, cell = self._dialect, port.name, self.graph.leaf(port.name)
        self.titles[cell] = f"{name} cell"
        is_open_text = port.type == "text" and port.is_open
        if is_open_text:
            trimmed = self._step(f"{name} text", cells.trimmed(port, dialect), cell)
            key = self._folded(port, trimmed)
            value = self._step(name, cells.read_word(port, dialect), trimmed, key)
            is_bad = self._sql(cells.is_bad(port, hole(2), dialect), cell, value, key, sort="bit")
            self._measure(port, value, key)
        else:
            if port.type in ("number", "date"):
                value = self._step(
                    name, cells.read_number(port, dialect), cell, self._number(port, cell)
                )
            else:
                value = self._step(name, cells.read_word(port, dialect), cell)
            template = cells.is_bad(port, cells.lowered(port, dialect), dialect)
            is_bad = self._sql(template, cell, value, sort="bit")
        self._values.append(value)
        self._errors.append((is_bad, port.complaint))
        if port.type == "bool":
            self._negations.pair(value.equals(1.0), value.equals(0.0))
        if port.type != "text":
            return value
        if is_open_text:
            self._unlisted[self._first_unlisted_code + len(self._unlisted)] = value
            # Only a value that is in no list may lend its code to another input.
            lent = cells.unless_listed(port, dialect)
            self._keys.append(self._sql(lent, value, key))
        codes, keys = (list(self._unlisted), self._keys) if is_open_text else ([], [])
        code = self._step(f"{name} code", cells.encode(port, codes, dialect), value, *keys)
        self._texts[code] = value, port
        return code

    def _number(self, port: Input, cell: Unit) -> Unit:
        dialect = self._dialect
        if port.type == "date":
            cell = self._step(f"{port.name} text", cells.trimmed(port, dialect), cell)
            cell = self._step(f"{port.name} iso", cells.iso_day(dialect), cell)
        template = dialect.to_day if port.type == "date" else dialect.to_number
        return self._step(f"{port.name} number", dialect.fill(template, hole(0)), cell)

    def _folded(self, port: Input, trimmed: Unit) -> Unit:
        dialect = self._dialect
        letters = folding.letters_of(port, self._fold, bool(dialect.compose))
        if letters.doubtful:
            is_odd = folding.has_any(hole(0), letters.doubtful, dialect)
            complaint = f"column '{port.name}' has a character that SQL cannot compare as run does"
            self._errors.append((self._sql(is_odd, trimmed, sort="bit"), complaint))
        return self._step(f"{port.name} folded", folding.folded(letters, dialect), trimmed)

    def _measure(self, port: Input, value: Unit, key: Unit) -> None:
        # A test is of the value, and the cell "yes" may stand for the listed value "true".
        others = {*port.numbered.values()}
        others |= {
            e for w, e in port.spellings.items() if isinstance(e, str) and w != self._fold(e)
        }
        listed = branches(
            hole(0), {each: self._fold(each) for each in sorted(others)}, self._dialect
        )
        is_known = self._dialect.fill("x0 IS NOT NULL", hole(0))
        folded = self._sql(case(*listed, (is_known, hole(1))), value, key)
        for each in port.measures:
            template = texts.measured(each, port.name, self._dialect)
            title = " ".join([port.name, each.function, *each.written[:1]])
            unit = self._step(title, template, folded if each.is_of_pieces else value)
            self._leaves[each.leaf] = unit
            if each.function != "length":
                self._negations.pair(unit.equals(1.0), unit.equals(0.0))

    def _first_error(
        self, errors: Sequence[tuple[Unit, str]], title: str, before: Unit | None = None
    ) -> Unit:
        """The text of the first error whose bit is set, unless `before` has one."""
        messages = [(hole(i), text(complaint)) for i, (_, complaint) in enumerate(errors)]
        template = case(*messages) if errors else self._dialect.fill("CAST(NULL AS TEXT)")
        error = self._sql(template, *(bit for bit, _ in errors))
        if before:
            either = self._dialect.fill("COALESCE(x0, x1)", hole(0), hole(1))
            error = self._sql(either, before, error) if errors else before
        self.titles[error] = title
        return error

    def _write(self, port: Output, new: Mapping[Unit, Unit], error: Unit) -> Unit:
        dialect = self._dialect
        title, labels = f"result {port.name}", {code: each for each, code in port.codes.items()}
        if port.choices:
            choices = [(hole(i), text(labels[c])) for i, (_, c) in enumerate(port.choices, 1)]
            chosen = case((dialect.fill("x0 IS NOT NULL", hole(0)), exp.Null()), *choices)
            return self._step(title, chosen, error, *(new[bit] for bit, _ in port.choices))
        unless = dialect.fill("CASE WHEN x0 IS NULL THEN x1 END", hole(0), hole(1))
        return self._step(title, unless, error, self._cell(port, new))

    def _cell(self, port: Output, new: Mapping[Unit, Unit]) -> Unit:
        def part(each: str | Output) -> Unit:
            if isinstance(each, str):
                return self._sql(text(each))
            return self._sql(texts.shown(each, self._dialect), self._cell(each, new))

        others = dict(self._unlisted) if port.is_open else {}
        for code, parts in port.joins.items():
            others[code] = self._sql(joined(map(hole, range(len(parts)))), *map(part, parts))
        decoding = cells.decode(port, list(others), self._dialect)
        return self._sql(decoding, new[port.unit], *others.values())

    def _copy(self, roots: Sequence[Unit], given: Mapping[Unit, Unit]) -> list[Unit]:
        """The roots in this graph, given its units for their leaves. Other leaves are unknown."""
        leaves = [unit for unit in toposort(roots, given) if unit in given or unit.kind is Op.LEAF]
        roots, plain_leaves = simplify(Subgraph(roots, leaves))
        new = {b: given.get(a, self.graph.nan) for a, b in zip(leaves, plain_leaves, strict=True)}
        ends: dict[Unit, list[Unit]] = {}
        for unit in toposort(roots, new):
            if unit in new:
                continue
            operands = [new[each] for each in unit.operands]
            if unit.kind is Op.LOOP and unit.payload.rounds <= MOST_ROUNDS:
                ends[unit] = self._unrolled(unit.payload, operands)
            is_unrolled = unit.kind is Op.ITEM and unit.operands[0] in ends
            new[unit] = (
                ends[unit.operands[0]][unit.payload] if is_unrolled else self._unit(unit, operands)
            )
        return [new[root] for root in roots]

    def _unrolled(self, body: Body, operands: list[Unit]) -> list[Unit]:
        states, captures = operands[: len(body.states)], operands[len(body.states) :]
        for _ in range(body.rounds):
            given = dict(zip(body.leaves, [*states, *captures], strict=True))
            states = self._copy(body.following, given)
        return states

    def _unit(self, unit: Unit, operands: list[Unit]) -> Unit:
        graph = self.graph
        if unit.kind is Op.EQUAL and operands[0] in self._texts:
            value, port = self._texts[operands[0]]
            if operands[1] is operands[0]:
                return value.known
            for label, code in port.codes.items():
                if operands[1].is_constant(code):
                    test = self._dialect.fill("x0 = x1", hole(0), text(label))
                    equal = self._sql(test, value, sort="bit")
                    unequal = self._dialect.fill("x0 <> x1", hole(0), text(label))
                    self._shorter[value.known, ~equal] = self._sql(unequal, value, sort="bit")
                    self._negations.pair(equal, self._shorter[value.known, ~equal])
                    return equal
        if unit.kind is Op.AND and tuple(operands) in self._shorter:
            return self._shorter[tuple(operands)]
        if unit.kind is Op.RANK:
            edges = unit.payload.values.tolist()
            rank = self._sql(stepped(edges, range(len(edges) + 1), self._dialect), operands[0])
            self._ranks[rank] = operands[0], edges
            return rank
        if unit.kind is Op.LOOKUP and (
            len(values := unit.payload.values) <= LONGEST_TABLE or unit.payload in self._sheets
        ):
            # A lookup by rank is a step function of the number that was ranked.
            x, edges = self._ranks.get(operands[0], (operands[0], range(1, len(values))))
            return self._sql(stepped(edges, values.tolist(), self._dialect), x)
        if unit.kind is Op.DECIMAL:
            number, size = decimal_subgraph().leaves
            return self._copy(decimal_subgraph().roots, {number: operands[0], size: operands[1]})[0]
        while unit.kind in (Op.AND, Op.OR, Op.SUM) and len(operands) > _MOST_TERMS:
            starts = range(0, len(operands), _MOST_TERMS)
            operands = [rebuilt(graph, unit, operands[i : i + _MOST_TERMS]) for i in starts]
        if unit.kind in (Op.AND, Op.OR):
            return self._negations.join(unit.kind, operands)
        return rebuilt(graph, unit, operands)
