"""Whatever numbers the operators produce, repair makes a valid rule file of them."""

import random
from itertools import permutations

import numpy as np
import pytest

import rulelang
from rulelang.learn.genetic.editing import spliced
from rulelang.learn.genetic.genome import Genome
from rulelang.learn.genetic.parts import find_parts

COUNTS = {"tri": 3, "trap": 4, "down": 2, "up": 2}
OTHERS = {
    "smooth_trap": (1, 3, 5, 8),
    "smooth_up": (2, 6),
    "smooth_down": (2, 6),
    "gauss2": (3, 1, 6, 2),
    "cosine": (11, 6),
    "spike": (5, 4),
    "ellipse": (0, 3),
    "arc": (7, 2),
    "concave": (2, 7),
    "sigmoid_product": (3, 2, 7, -2),
    "sigmoid_difference": (3, 2, 7, 2),
}


def random_set(draw, size):
    form = draw.choice([*COUNTS, "gauss", "bell", "sigmoid", "points"])
    xs = sorted(size * draw.randint(-2, 12) / 10 for _ in range(COUNTS.get(form, 3)))
    numbers = {
        "gauss": [xs[1], size * draw.choice([0.001, 0.1, 3])],
        "bell": [xs[1], size / 7, draw.choice([0.2, 2, 30])],
        "sigmoid": [xs[1], draw.choice([-5, 0.1, 40]) / size],
        "points": [xs[0], 0, xs[1], draw.choice([0.5, 1]), xs[-1], 0.25],
    }
    return f"{form}{tuple(numbers.get(form, xs))}"


def random_rules(draw):
    size = draw.choice([1e-4, 1, 37, 1e7])
    while True:
        sets = "  ".join(f"s{i} = {random_set(draw, size)}" for i in range(4))
        text = f"""type t: 0..{size} {{ {sets} }}  input x: t  output y: t
            if x is s0 then y := s1  if x is very s2 then y := {random_set(draw, size)}"""
        try:
            return rulelang.loads(text)
        except rulelang.RuleError:
            continue


def top(part):
    """The vertices at which the set is highest."""
    tops = {"tri": [1], "trap": [1, 2], "up": [1], "points": [2]}
    return [part.values[index] for index in tops.get(part.form, [0])]


def parts_of(rules, fixed=()):
    source = rules.file.statements[0].span.source
    return source.text, find_parts(rules.program, source, ["y"], fixed, lambda remark: None)


@pytest.mark.parametrize("seed", range(14))
def test_repair_gives_valid_sets_in_their_order(seed):
    draw, noise = random.Random(seed), np.random.default_rng(seed)
    rules = random_rules(draw)
    text, parts = parts_of(rules, ["x.s1"] * (seed % 2))
    genome = Genome(parts, rules.program, {})
    wild = genome.start + genome.scale * noise.standard_cauchy((6, len(genome.start)))
    named = [index for index, part in enumerate(parts) if part.label]
    for member in genome.repaired(wild):
        _, new = parts_of(rulelang.loads(spliced(text, genome.changes(member))))
        assert [part.form for part in new] == [part.form for part in parts]
        for before, after in zip(parts, new, strict=True):
            assert before.free or before.values == after.values
        for left, right in permutations(named, 2):
            if max(top(parts[left])) < min(top(parts[right])):
                assert max(top(new[left])) < min(top(new[right])), text


@pytest.mark.parametrize("form", OTHERS)
def test_repair_keeps_the_other_shapes_valid_and_lets_them_move(form):
    sets = f"{{ s = {form}{OTHERS[form]} }}"
    rules = rulelang.loads(f"input x: 0..10 {sets}  output y: number  if x is s then y := 1")
    text, parts = parts_of(rules)
    genome = Genome(parts, rules.program, {})
    noise = np.random.default_rng(0).standard_cauchy((80, len(genome.start)))
    seen = set()
    for member in genome.repaired(genome.start + genome.scale * noise):
        tuned = rulelang.loads(spliced(text, genome.changes(member))).inputs["x"].sets["s"]
        seen.add(tuple(number.value for number in tuned.numbers))
    assert all(len(set(column)) > 5 for column in zip(*seen, strict=True))
