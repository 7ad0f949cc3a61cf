"""Cuts a graph into stages, and gives a slot of memory to each value that crosses between them.

Most units run in *lanes*: one instruction serves the few rows of a vector. A large web of logic is
*sliced* instead (Biham's bit slicing, 1997): each row is one bit of a wide register, so that an
instruction serves a whole block. Units of one sort that wait for no unit of the other form a phase:

    x < 5, y < 3, ...     and, or, not, ...     select(bit, 1, 2)
    phase 0, in lanes     phase 1, sliced       phase 2, in lanes

A slow unit, such as `exp`, is a long chain of steps that each wait for the last. So it ends its
phase, and the commonest kinds join the odd phases, where they run several vectors *abreast*.
So do loops, whose bodies have schedules of their own.
A phase is cut into stages of a bounded size, which keeps the time to compile linear.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from typing import Any, Literal, NamedTuple

from rulelang.backends.llvm.jit import BIT_SLOT, CACHE_LINE
from rulelang.ir.operations import GATES, Op
from rulelang.ir.units import Subgraph, Unit

_LONGEST_STAGE = 1500
_GATES_A_CROSSING = 2
"""Slicing pays where there are this many gates for each bit that enters or leaves them."""
_ROUTINES = {Op.EXP, Op.LOG, Op.DECIMAL}
_SLOW = _ROUTINES | {Op.POWER, Op.SIN, Op.COS, Op.RANK, Op.LOOP, Op.ITEM}
_MOST_SLOW = 48
"""So many slow units at most are in hand together, so that their slots stay in the cache."""
_COSTS = dict.fromkeys(_SLOW, 25) | {Op.DECIMAL: 10, Op.LOOKUP: 10}
_WORTH_SKIPPING = 40
"""In plain instructions. A test that the processor guesses wrongly costs about as much."""
Choice = tuple[Unit, ...]
"""Neighbouring selects with one condition, such as those of an area and of its moment."""
_Arm = tuple[Choice, int]


class Stage(NamedTuple):
    units: list[Unit]
    way: Literal["lanes", "sliced", "abreast"]
    roots: list[Unit]
    """Those that it writes out, which only a stage in lanes does."""


class Schedule(NamedTuple):
    stages: list[Stage]
    slots: dict[Unit, int]
    """The offset in scratch memory of each leaf, and of each unit that a later stage reads."""
    size: int


def schedule(subgraph: Subgraph, number_slot: int) -> Schedule:
    """The leaves take the first slots, in order, and the next are kept for the roots."""
    order = depth_first(subgraph)
    groups, phases = defaultdict[tuple[int, Any], list[Unit]](list), _phases(order, subgraph)
    for unit in order:
        way = "lanes" if phases[unit] % 2 == 0 else "sliced" if unit.sort == "bit" else "abreast"
        groups[phases[unit], way].append(unit)
    stages, roots = list[Stage](), dict.fromkeys(subgraph.roots)
    for (_, way), group in sorted(groups.items()):
        # A loop and its items stay together, and take little code.
        for units in [group] if way == "abreast" else _cut(group):
            stages.append(Stage(units, way, [x for x in units if x in roots and way == "lanes"]))
    written = {root for stage in stages for root in stage.roots}
    stages += [Stage([], "lanes", part) for part in _cut([x for x in roots if x not in written])]
    return Schedule(stages, *_allocate(stages, subgraph, number_slot))


def depth_first(subgraph: Subgraph) -> list[Unit]:
    """All but the leaves and constants, each just before its first use, to spare registers."""
    order: list[Unit] = []
    done, entered, choices = set(subgraph.leaves), set[Unit](), _choices(subgraph.units())
    pending = list(reversed(subgraph.roots))
    while pending:
        unit = pending[-1]
        together = choices.get(unit, (unit,))
        if unit in done or unit.kind is Op.CONSTANT:
            pending.pop()
        elif unit in entered:
            done.update(together)
            order += together
        else:
            entered.add(unit)
            pending += [x for each in reversed(together) for x in reversed(each.operands)]
    return order


def _choices(units: Sequence[Unit]) -> dict[Unit, Choice]:
    """The choice of each select among numbers. None of a choice's selects reads another."""
    runs: list[dict[Unit, None]] = []
    condition = None
    for unit in units:
        if unit.kind is not Op.SELECT or unit.sort == "bit":
            condition = None
            continue
        if unit.operands[0] is not condition or not runs[-1].keys().isdisjoint(unit.operands):
            runs.append({})
        runs[-1][unit], condition = None, unit.operands[0]
    return {unit: choice for choice in map(tuple, runs) for unit in choice}


def _phases(order: Sequence[Unit], subgraph: Subgraph) -> dict[Unit, int]:
    """Odd phases go by block. An arm that can be skipped stays whole, with its select."""
    sliced, arms = _sliced(order), costly_arms(order, set(subgraph.roots))
    choices = {select: choice for choice, _ in arms for select in choice}
    apart = sliced | {unit for unit in order if unit.kind in (Op.LOOP, Op.ITEM)}
    inside = {x: key[0][0] for key, own in arms.items() if apart.isdisjoint(own) for x in own}
    slow = {unit for unit in order if unit.kind in _SLOW and unit not in inside}
    by_block = apart | {
        unit
        for unit in slow
        if unit.kind in _ROUTINES and all(each.kind is not Op.CONSTANT for each in unit.operands)
    }
    phases, earliest, latest, met = dict.fromkeys(subgraph.leaves, 0), 0, 0, 0
    for unit in order:
        if unit.kind is Op.ITEM:
            phases[unit] = phases[unit.operands[0]]
            continue
        operands = (
            [x for each in choices[unit] for x in each.operands]
            if unit in choices
            else unit.operands
        )
        phase = max([phases[x] // 2 * 2 + 2 if x in slow else phases.get(x, 0) for x in operands])
        phase = max(phase, earliest)
        phases[unit] = phase + (phase + (unit in by_block)) % 2
        latest = max(latest, phases[unit])
        if unit in slow and (met := met + 1) % _MOST_SLOW == 0:
            earliest = latest + latest % 2
    return phases | {unit: phases[select] for unit, select in inside.items()}


def costly_arms(units: Sequence[Unit], kept: Container[Unit]) -> dict[_Arm, list[Unit]]:
    """For each costly arm of a choice, the units that only it needs.

    An arm whose alternative is NaN is left out, as nearly every row takes it.
    """
    choices, owners = _choices(units), dict[Unit, _Arm | None]()
    arms: dict[_Arm, list[Unit]] = defaultdict(list)
    for unit in reversed(units):
        owner = None if unit in kept else owners.get(unit)
        if owner:
            arms[owner].append(unit)
        choice = choices.get(unit) if unit.graph.nan not in unit.operands else None
        for position, operand in enumerate(unit.operands):
            user = owner or ((choice, position) if choice and position else None)
            owners[operand] = user if owners.get(operand, user) == user else None
    return {
        arm: own[::-1]
        for arm, own in arms.items()
        if sum(_COSTS.get(each.kind, 1) for each in own) >= _WORTH_SKIPPING
    }


def _cut(units: list[Unit]) -> list[list[Unit]]:
    return [units[at : at + _LONGEST_STAGE] for at in range(0, len(units), _LONGEST_STAGE)]


def _sliced(order: Sequence[Unit]) -> set[Unit]:
    """The gates of each connected web that is large beside its border."""
    parents = {
        unit: unit
        for unit in order
        if unit.kind in GATES or (unit.kind is Op.SELECT and unit.sort == "bit")
    }

    def web(gate: Unit) -> Unit:
        while (parent := parents[gate]) is not gate:
            parents[gate] = parents[parent]
            gate = parents[gate]
        return gate

    borders = set()
    for unit in order:
        for operand in unit.operands:
            if unit in parents and operand in parents:
                parents[web(unit)] = web(operand)
            elif unit in parents or operand in parents:
                borders.add((unit if unit in parents else operand, operand))
    crossings = Counter(web for web, _ in {(web(gate), bit) for gate, bit in borders})
    gates = Counter(map(web, parents))
    return {gate for gate in parents if gates[web(gate)] > _GATES_A_CROSSING * crossings[web(gate)]}


def _allocate(
    stages: Sequence[Stage], subgraph: Subgraph, number_slot: int
) -> tuple[dict[Unit, int], int]:
    slots = {leaf: place * number_slot for place, leaf in enumerate(subgraph.leaves)}
    size = (len(subgraph.leaves) + max(len(subgraph.roots), 1)) * number_slot
    last_use = {
        operand: position
        for position, stage in enumerate(stages)
        for operands in (*(unit.operands for unit in stage.units), stage.roots)
        for operand in operands
    }
    free: dict[bool, list[int]] = {False: [], True: []}
    expiring: dict[int, list[Unit]] = defaultdict(list)
    for position, stage in enumerate(stages):
        for unit in stage.units:
            if last_use.get(unit, position) > position:
                is_bit = unit.sort == "bit"
                if not free[is_bit]:
                    size += 0 if is_bit else -size % CACHE_LINE
                    free[is_bit].append(size)
                    size += BIT_SLOT if is_bit else number_slot
                slots[unit] = free[is_bit].pop()
                expiring[last_use[unit]].append(unit)
        for unit in expiring.pop(position, ()):
            free[unit.sort == "bit"].append(slots[unit])
    return slots, size + -size % CACHE_LINE
