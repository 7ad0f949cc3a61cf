"""Describes a circuit's inputs and outputs to the SQL back end, which knows no domains."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from string import ascii_lowercase, ascii_uppercase

from rulelang.backends.sql.ports import Input, Measure, Output, Ports, Type
from rulelang.checker.program import Query, Read
from rulelang.errors import CaseError, RulelangError, suggestion
from rulelang.ir.circuit import STATUSES, Circuit
from rulelang.ir.operations import Op
from rulelang.ir.units import LookupTable, Unit, toposort
from rulelang.tables.writer import unused_name
from rulelang.values import Bool, Date, Domain, Range, show
from rulelang.values.spelling import CURRENCY, MISSING_MEASURE, TRUTHS, fold
from rulelang.values.text import folded_piece

_ASCII_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)
_CURRENCIES = re.findall(r"\w+|[^][|]", fold(CURRENCY))
_SPREADSHEET_ERRORS = (
    *(f"#{each}!" for each in ("DIV/0", "VALUE", "REF", "NUM", "NULL", "SPILL", "CALC")),
    *("#WERT!", "#BEZUG!", "#VALEUR!", "#NAME?"),
)


def describe(
    circuit: Circuit, names: Sequence[str], missing: Collection[str], values_only: bool
) -> Ports:
    """The ports of a query that gives the named variables from a table with no `missing` columns.

    Unless `values_only`, each variable also has a status, and a probability if it has beliefs.
    """
    if not names:
        raise RulelangError("the rules conclude nothing, so there is nothing to write")
    collected = (name for name in names if name not in circuit.program.joined)
    circuit.refuse_unless_plain("SQL", collected, texts=True)
    for name in set(missing) - circuit.inputs.keys():
        raise CaseError(
            f"'{name}' is not an input; {suggestion(name, circuit.inputs, 'remove it')}"
        )
    program, outputs = circuit.program, []
    taken = [name for name in circuit.inputs if name not in missing]
    for name in names:
        for output in _outputs(circuit, name, values_only):
            taken.append(unused_name(output.name, taken, "_inferred"))
            outputs.append(replace(output, name=taken[-1]))
    faults = {
        happens: f"the rules give '{name}' a value outside {_domain(circuit, name)}"
        for name, happens, _ in circuit.faults
    }
    for output in outputs:
        sizes = [abs(each.unit) for each in output.parts if each.type == "number"]
        if sizes:
            is_joined = circuit.graph.any(output.unit.equals(code) for code in output.joins)
            is_long = is_joined & circuit.graph.any(each >= 1e15 for each in sizes)
            faults[is_long] = f"'{output.name}' has a number of more than 15 digits in its text"
    units = [each.unit for output in outputs for each in (output, *output.parts)]
    needed = set(toposort([*units, *faults]))
    needed |= {
        circuit.inputs[each.name] for each, leaf in circuit.measures.items() if leaf in needed
    }
    read = [n for n in program.variables if circuit.inputs.get(n) in needed and n not in missing]
    for position, name in enumerate(read):
        if unused_name(name, read[:position]) != name:
            raise RulelangError(f"SQL cannot tell '{name}' from an input with the same letters")
    compared = _compared(circuit, needed)
    ordered = (name for step in program.steps for name in step.names if name in circuit.ports)
    ports = {name: circuit.ports[name] for name in ordered if program.variables[name].concluded}
    return Ports(
        [_input(circuit, name, name in compared, needed) for name in read],
        outputs,
        unused_name("error", taken, "_inferred"),
        faults,
        {name: (port.value, port.status, *port.beliefs) for name, port in ports.items()},
        _titles(circuit),
        float(len(circuit.codes)),
        fold,
        _sheets(circuit, needed),
    )


def _domain(circuit: Circuit, name: str) -> Domain:
    return circuit.program.variables[name].domain


def _type(domain: Domain) -> Type:
    if isinstance(domain, Date):
        return "date"
    return "bool" if isinstance(domain, Bool) else "text" if domain.is_coded else "number"


def _codes(circuit: Circuit, domain: Domain) -> dict[str, float]:
    listed = domain.by_text.items()
    return {text: domain.encode(value, circuit.codes.__getitem__) for text, value in listed}


def _value(circuit: Circuit, name: str, unit: Unit, domain: Domain) -> Output:
    """A result, or a value inside the joined text of the result `name`."""
    owners = (own for own in circuit.parts if domain.is_coded and circuit.ports[own].value is unit)
    joins = {
        code: [each if isinstance(each, str) else _value(circuit, name, *each) for each in parts]
        for own in owners
        for code, parts in circuit.joins.items()
        if all(isinstance(each, str) or each[0] in circuit.parts[own] for each in parts)
    }
    codes = _codes(circuit, domain)
    choices = _choices(unit, codes.values()) if domain.is_coded else []
    return Output(name, unit, _type(domain), codes, domain.open, choices, joins, domain.places)


def _sheets(circuit: Circuit, needed: Collection[Unit]) -> set[LookupTable]:
    """A sheet's cells are looked up by the same positions as the numbers of its rows."""
    finding = set(toposort(circuit.side.rows.values()))
    lookups = (unit for unit in needed if unit.kind is Op.LOOKUP)
    return {unit.payload for unit in lookups if unit.operands[0] in finding}


def _compared(circuit: Circuit, needed: Collection[Unit]) -> set[str]:
    """The open inputs whose cells may be compared with each other."""
    is_open = {name: _domain(circuit, name).open for name in circuit.inputs}
    sources = {circuit.inputs[n]: {n} for n in is_open if is_open[n] and circuit.is_coded(n)}
    compared: set[str] = set()
    for unit in toposort(needed) if len(sources) > 1 else ():
        sides = [sources[each] for each in dict.fromkeys(unit.operands) if each in sources]
        names = set[str]().union(*sides)
        if unit.sort != "bit" and names:
            sources[unit] = names
        elif len(sides) > 1 and len(names) > 1:
            compared |= names
    return compared


def _input(circuit: Circuit, name: str, is_compared: bool, needed: Collection[Unit]) -> Input:
    domain = _domain(circuit, name)
    codes = _codes(circuit, domain)
    is_limited = isinstance(domain, Range) and domain.is_limited
    return Input(
        name,
        circuit.inputs[name],
        _type(domain),
        f"column '{name}' does not fit {domain}",
        *_spellings(domain, codes),
        codes,
        domain.open,
        (domain.low, domain.high) if isinstance(domain, Range) and is_limited else None,
        domain.places,
        _numbered(domain) if domain.is_coded else {},
        is_compared,
        [
            Measure(
                leaf, function, written if function == "matches" else [*map(folded_piece, written)]
            )
            for (own, function, written), leaf in circuit.measures.items()
            if own == name and leaf in needed
        ],
        _CURRENCIES,
    )


def _numbered(domain: Domain) -> dict[float, str]:
    """The listed values that the domain's own reader also finds under another numeral."""
    found = {}
    for text in domain.by_text:
        with suppress(ValueError):
            padded = f"{'-' * text.startswith('-')}0{abs(float(text))!r}"
            if padded != text and show(domain.read(padded)) == text:
                found[float(text)] = text
    return found


def _spellings(
    domain: Domain, listed: Collection[str]
) -> tuple[dict[str, str | bool | None], list[str]]:
    """What the domain's own reader makes of each likely spelling, and which ones it refuses."""
    # SQLite lowers only the letters A to Z, and a column of numbers drops a code's zeros.
    words = {each.translate(_ASCII_LOWER) for text in listed for each in (text, text.upper())}
    stems = {each for text in listed for each in (text.lower(), text.lower().lstrip("0"))}
    floats = {f"{each}.0" for each in stems if each.lstrip("-").isdigit()}
    likely = {*words, *stems, *floats, *TRUTHS, *MISSING_MEASURE}
    if domain.open and domain.is_coded:
        likely = set(map(fold, likely))
    meanings: dict[str, str | bool | None] = {}
    refused = [each.lower() for each in _SPREADSHEET_ERRORS if domain.open and domain.is_coded]
    for word in sorted(likely):
        try:
            # A space that the reader cannot strip keeps `a` from being preferred to `A`.
            value = domain.read(f"{word}\u200b" if word in listed else word)
        except ValueError:
            refused.append(word)
            continue
        if value is None or isinstance(value, bool):
            meanings[word] = value
        elif show(value) in listed:
            meanings[word] = show(value)
    return meanings, refused


def _outputs(circuit: Circuit, name: str, values_only: bool) -> Iterator[Output]:
    port, graph = circuit.port(name), circuit.graph
    yield _value(circuit, name, port.value, _domain(circuit, name))
    if port.beliefs and not values_only:
        chosen = graph.nan
        for value, belief in circuit.beliefs(name).items():
            chosen = graph.where(port.value.equals(circuit.code(name, value)), belief, chosen)
        yield Output(f"{name}_p", chosen, "number")
    if not values_only:
        statuses = {each.value: float(code) for code, each in enumerate(STATUSES)}
        choices = _choices(port.status, statuses.values())
        yield Output(f"{name}_status", port.status, "text", statuses, choices=choices)


def _choices(unit: Unit, codes: Collection[float]) -> list[tuple[Unit, float]]:
    """The bits that choose among some codes, if that is all that a unit does; else none.

    A status is a chain of selects. A crisp category is, where any of its bits is set, the sum of
    the codes of those that are; and at most one is.
    """

    def is_code(part: Unit) -> bool:
        return part.kind is Op.CONSTANT and part.payload in codes

    graph, choices = unit.graph, []
    while unit.kind is Op.SELECT and is_code(unit.operands[1]):
        bit, code, unit = unit.operands
        choices.append((bit, code.payload))
    if unit is graph.nan or is_code(unit):
        return choices + [(graph.true, unit.payload)] * is_code(unit)
    if unit.kind is not Op.SELECT or unit.operands[2] is not graph.nan:
        return []
    decided, total, _ = unit.operands
    bits = dict.fromkeys(decided.operands if decided.kind is Op.OR else ())
    for term in total.operands if total.kind is Op.SUM else [total]:
        if term.kind is not Op.SELECT:
            return []
        bit, code, other = term.operands
        # The select of a negated bit has its branches swapped.
        bit, code, other = (~bit, other, code) if code is graph.zero else (bit, code, other)
        if bit not in bits or not is_code(code) or other is not graph.zero:
            return []
        del bits[bit]
        choices.append((bit, code.payload))
    return choices + [(bit, 0.0) for bit in bits] if 0.0 in codes or not bits else []


def _titles(circuit: Circuit) -> dict[Unit, str]:
    """The rules' own words for the variables, the lets and the tests of a value."""
    titles: dict[Unit, str] = {}
    lets = {name for name, let in circuit.program.lets.items() if not let.implied}
    # Most variables share their workings.
    for workings in {id(each.truths): each for each in circuit.side.workings.values()}.values():
        for node, (true, false) in workings.truths.items():
            if isinstance(node, Read) and (node.name in lets or node.name in circuit.ports):
                titles |= {true: node.name, false: f"not {node.name}"}
            elif isinstance(node, Query) and node.operator == "in" and len(node.values) == 1:
                word = show(node.values[0])
                titles |= {true: f"{node.name} is {word}", false: f"{node.name} is not {word}"}
        numbers = workings.numbers.items()
        titles |= {unit: node.name for node, unit in numbers if isinstance(node, Read)}
    for name, port in circuit.ports.items():
        titles |= {port.status: f"{name} status", port.value: name}
        for value, belief in circuit.beliefs(name).items() if port.beliefs else ():
            titles[belief] = f"{name} p {show(value)}"
    return titles
