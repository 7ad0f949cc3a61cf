"""Finds which columns of a table a model reads, and which one it predicts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, product
from typing import Any, NamedTuple

import numpy as np

from rulelang.base.arrays import Column
from rulelang.errors import counted, listing
from rulelang.learn.backprop.perceptron import Model, ModelError, Slot, is_blank
from rulelang.learn.encoding import Attribute
from rulelang.scoring import find_columns
from rulelang.tables.headers import locate
from rulelang.values import show
from rulelang.values.spelling import fold

_MOST_NUMERIC_CATEGORIES = 50


class Layout(NamedTuple):
    model: Model
    columns: Sequence[Attribute]
    """One for each of the model's slots."""
    target: Attribute | None
    assumption: str | None = None
    """What was taken for granted, if the model does not name its columns."""


def layouts(model: Model, columns: Sequence[Attribute], target: str | None) -> list[Layout]:
    """Every way that the model fits, the most usual first."""
    headers = [each.name for each in columns]
    named = locate([target], headers).get(target) if target else None
    names = [slot.name for slot in model.slots if slot.name is not None]
    if len(names) == len(model.slots):
        if len(locate(names, headers)) < len(names):
            model = _from_dummies(model, names, columns) or model
            names = [str(slot.name) for slot in model.slots]
        return [_by_name(model, names, columns, target, named)]
    places = [named] if named is not None else _likely_targets(model, columns, target)
    for place in places:
        inputs = [each for i, each in enumerate(columns) if i != place]
        if found := list(_by_position(model, inputs, None if place is None else columns[place])):
            return found
    raise ModelError(
        f"the network has {counted(len(model.slots), 'input')}, which the table's"
        f" {counted(len(columns), 'column')} do not fill, as they are or one-hot encoded;"
        " name the target and ignore other columns, or export the network with its encoders"
    )


def _by_name(
    model: Model,
    names: Sequence[str],
    columns: Sequence[Attribute],
    target: str | None,
    named: int | None,
) -> Layout:
    headers = [each.name for each in columns]
    places = locate(names, headers)
    find_columns(
        [name for name, slot in zip(names, model.slots, strict=True) if slot.read], headers
    )
    if named in places.values():
        raise ModelError(f"the target '{target}' is one of the network's inputs")
    others = [each for i, each in enumerate(columns) if i not in places.values()]
    if target:
        others = [] if named is None else [columns[named]]
    elif len(others) > 1:
        fitting = [each for each in others if _holds_labels(each, model)]
        if len(fitting) != 1:
            rivals = listing(each.name for each in others)
            raise ModelError(f"name the target; it could be any of {rivals}")
        others = fitting
    blank = np.full(len(columns[0].data), np.nan)
    read = [columns[places[name]] if name in places else Attribute(name, blank) for name in names]
    return Layout(model, read, others[0] if others else None)


def _from_dummies(model: Model, names: Sequence[str], columns: Sequence[Attribute]) -> Model | None:
    """For a model whose inputs are named `column_value`, as `pandas.get_dummies` names them."""
    dummies = {
        f"{column.name}_{show(value)}": (place, value)
        for place, column in enumerate(columns)
        for value in column.as_category().values or ()
    }
    plain = {column.name: (place, None) for place, column in enumerate(columns)}
    meanings = dummies | plain
    if not meanings.keys() >= set(names) or any(slot.categories for slot in model.slots):
        return None
    read: list[Attribute] = []
    codes: list[tuple[list[Any], Column] | None] = []
    for place, group in groupby((meanings[name] for name in names), key=lambda each: each[0]):
        coded, values = [value for _, value in group], columns[place].as_category().values or ()
        cells = [*values, *[None] * (not columns[place].known.all())]
        read.append(columns[place])
        table = np.array([[cell == value for value in coded] for cell in cells], float)
        codes.append(None if coded == [None] else (cells, table))
    return _encoding(model, read, codes) if len({c.name for c in read}) == len(read) else None


def _holds_labels(column: Attribute, model: Model) -> bool:
    values = column.as_category().values or ()
    labels = {fold(show(label)) for label in model.labels or ()}
    return bool(values) and all(fold(show(value)) in labels for value in values)


def _likely_targets(
    model: Model, columns: Sequence[Attribute], target: str | None
) -> list[int | None]:
    if target:
        return [None]
    backwards = range(len(columns) - 1, -1, -1)
    labelled = [i for i in backwards if _holds_labels(columns[i], model)]
    return [*labelled[:1], len(columns) - 1, None, *labelled, 0]


def _by_position(
    model: Model, inputs: Sequence[Attribute], target: Attribute | None
) -> Iterator[Layout]:
    pairs = zip(model.slots, inputs, strict=False)
    if len(inputs) == len(model.slots) and all(
        slot.categories or not slot.read or is_measure(each) for slot, each in pairs
    ):
        yield Layout(model, inputs, target, "the table's columns, in order")
        return
    if any(slot.categories for slot in model.slots):
        return
    few = all(len(each.as_category().values or ()) <= _MOST_NUMERIC_CATEGORIES for each in inputs)
    orders = {
        "in order": inputs,
        "numbers first": sorted(inputs, key=lambda each: not is_measure(each)),
        "categories first": sorted(inputs, key=is_measure),
    }
    codings = ("one-hot", "one-hot if over two", "one-hot but for the first", "numbered")
    seen = []
    for (order, columns), coding, blank, every in product(
        orders.items(), codings, ("last", "first", "as no value"), (False, True)[: 1 + few]
    ):
        codes = [_codes(each, coding, blank, every) for each in columns]
        width = sum(1 if each is None else each[1].shape[1] for each in codes)
        shape = [(c.name, e and (e[0], e[1].tolist())) for c, e in zip(columns, codes, strict=True)]
        if width == len(model.slots) and shape not in seen:
            seen.append(shape)
            what = "every column's" if every else "each category's"
            assumption = f"the table's columns, {order}; {what} values sorted and {coding}"
            if any(each and None in each[0] for each in codes):
                assumption += f"; an empty cell {blank}"
            yield Layout(_encoding(model, columns, codes), columns, target, assumption)


def is_measure(column: Attribute) -> bool:
    """Whether a network can read it with no encoder."""
    return all(isinstance(value, bool) for value in column.values or ())


def _codes(
    column: Attribute, coding: str, blank: str, every: bool
) -> tuple[list[Any], Column] | None:
    """A category's values, and the numbers that the network is given for each."""
    if is_measure(column) and not every:
        return None
    values: list[Any] = list(column.as_category().values or ())
    has_blanks = not column.known.all()
    if has_blanks and blank != "as no value":
        values.insert(0 if blank == "first" else len(values), None)
    codes: Column = np.arange(len(values))[:, None] if coding == "numbered" else np.eye(len(values))
    if coding == "one-hot but for the first" or (coding, len(values)) == ("one-hot if over two", 2):
        codes = codes[:, 1:]
    if has_blanks and blank == "as no value" and coding != "numbered":
        values, codes = [*values, None], np.vstack([codes, np.zeros(codes.shape[1])])
    return values, codes


def _encoding(
    model: Model, columns: Sequence[Attribute], codes: Sequence[tuple[list[Any], Column] | None]
) -> Model:
    def first_sums(cells: Sequence[Sequence[Any]]) -> Column:
        encoded: list[Sequence[Any]] = []
        for held, code in zip(cells, codes, strict=True):
            if code is None:
                encoded.append(held)
            else:
                places = [code[0].index(None if is_blank(cell) else cell) for cell in held]
                encoded += code[1][places].T.tolist()
        return model.first_sums(encoded)

    slots = [
        Slot(c.name, code[0] if code else None) for c, code in zip(columns, codes, strict=True)
    ]
    return replace(model, slots=slots, first_sums=first_sums)
