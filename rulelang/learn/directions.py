"""Monotonic constraints: the inputs that may only raise, or only lower, a class's probability."""

from collections.abc import Collection
from dataclasses import replace

from rulelang.errors import CaseError
from rulelang.learn.encoding import Attribute, names_of
from rulelang.learn.examples import Examples, named_attributes
from rulelang.tables.memory import Columns
from rulelang.values import Value, show
from rulelang.values.spelling import TRUTHS, fold

ON_CODES = "A number that a rule tests with = or != is a special code, and has no direction."


def positive_class(target: Attribute, positive: Value | None) -> int:
    """The position of the class that `positive` names, or else of the later of the two."""
    values = target.values or ()
    if len(values) != 2:
        raise CaseError(
            f"this needs a target of two classes, and '{target.name}' has {len(values)}"
        )
    return 1 if positive is None else target.code_of(positive)


def with_directions(
    examples: Examples,
    columns: Columns,
    rising: Collection[str],
    falling: Collection[str],
    positive: Value | None,
) -> Examples:
    """Set the `direction` of the named attributes, and add a note that states the constraints.

    Args:
        rising: The columns whose higher values may only make the positive class likelier.
        falling: Those whose higher values may only make it less likely.
        positive: The class that is meant; by default the later of the two in sorted order.
    """
    if not (rising or falling or positive is not None):
        return examples
    if not examples.targets:
        raise CaseError("directions and a positive class need a target")
    target = examples.targets[0]
    code, subject = 1, target.name
    if target.values:
        code = positive_class(target, positive)
        subject = f"the probability of {target.name} = {show(target.values[code])}"
    directed: dict[str, Attribute] = {}
    notes = list(examples.notes)
    for names, sign, title, verb in (
        (rising, 1, "Rising", "lowers"),
        (falling, -1, "Falling", "raises"),
    ):
        named = named_attributes(names_of(names), examples.attributes, columns)
        attributes = {each.name: each for each in named.values()}
        for name, attribute in attributes.items():
            if name in directed:
                raise CaseError(f"'{name}' cannot be both rising and falling")
            if not attribute.numeric and not _is_no_or_yes(attribute):
                raise CaseError(f"'{name}' has no direction, as it is not a number or a yes or no")
            directed[name] = replace(attribute, direction=sign if code else -sign)
        if attributes:
            notes.append(
                f"{title}: {', '.join(sorted(attributes))}. A higher value never {verb} {subject},"
                " whatever else is known or missing."
            )
    notes += [ON_CODES] * any(each.special for each in directed.values())
    changed = tuple(directed.get(each.name, each) for each in examples.attributes)
    return replace(examples, attributes=changed, notes=tuple(notes))


def _is_no_or_yes(attribute: Attribute) -> bool:
    return {TRUTHS.get(fold(show(each))) for each in attribute.values or ()} == {False, True}
