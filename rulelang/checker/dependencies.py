"""What a variable rests on, and where the rules go on without an input."""

from collections.abc import Iterable
from dataclasses import replace

from rulelang.checker.program import Expression, Program, Query, Read, expressions_of, walk


def upstream(program: Program, targets: Iterable[str]) -> list[str]:
    """The targets, and every variable and let that they read, however indirectly."""
    names = list(targets)
    seen = set(names)
    for name in names:
        for node in nodes_of(program, name):
            if isinstance(node, Read | Query) and node.name not in seen:
                seen.add(node.name)
                names.append(node.name)
    return names


def dependencies_of(program: Program, name: str) -> list[str]:
    """The name, and the variables and lets that it rests on, each after those that it reads."""
    reached = set(upstream(program, [name]))
    return [each for step in program.steps for each in step.names if each in reached]


def cut_to(program: Program, targets: Iterable[str]) -> Program:
    """The program with no tests, and only the variables and lets that the targets rest on."""
    kept = set(upstream(program, targets))
    kept |= {program.lists[name] for name in kept & program.lists.keys()}
    return replace(
        program,
        variables={name: each for name, each in program.variables.items() if name in kept},
        lets={name: each for name, each in program.lets.items() if name in kept},
        steps=tuple(step for step in program.steps if step.names[0] in kept),
        lists={name: listed for name, listed in program.lists.items() if name in kept},
        joined=kept.intersection(program.joined),
        tests=(),
    )


def provided_for(program: Program, names: Iterable[str] | None = None) -> set[str]:
    """The inputs, bound ones too, for which these names, or any, do without a value.

    They do so by an `is unknown`, a default, or rules that conclude the input.
    """
    provided = set()
    for name in [*program.variables, *program.lets] if names is None else names:
        nodes = nodes_of(program, name)
        provided |= {n.name for n in nodes if isinstance(n, Query) and n.operator == "absent"}
        each = program.variables.get(name)
        if (
            each
            and each.role == "input"
            and (each.default is not None or each.rules or each.priors)
        ):
            provided.add(name)
    return provided


def nodes_of(program: Program, name: str) -> list[Expression]:
    if name in program.lets:
        return walk(program.lets[name].value)
    return [node for each in expressions_of(program.variables[name]) for node in walk(each)]


def all_nodes(program: Program) -> list[Expression]:
    """Every part of every expression of its variables and lets."""
    return [n for name in (*program.variables, *program.lets) for n in nodes_of(program, name)]
