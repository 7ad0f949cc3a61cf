"""Loading, checking and compiling, up to the first answer from each back end."""

from functools import partial

import numpy as np
import peers
import workloads
from timing import duration, fastest, heading, row

import rulelang


def measure(name, text, peer):
    def compiled():
        rules = rulelang.loads(text)
        rules.compile().run({key: [50.0] for key in rules.inputs})

    def as_machine_code():
        rules = rulelang.loads(text)
        rules.compile().run({key: np.full(20_000, 50.0) for key in rules.inputs})

    def interpreted():
        rules = rulelang.loads(text)
        rules.run(dict.fromkeys(rules.inputs, 50.0))

    *ours, theirs = fastest(
        lambda: rulelang.loads(text), interpreted, compiled, as_machine_code, peer, rounds=2
    )
    row(name, *map(duration, ours), f"{peer().name}, {duration(theirs)}")


def main():
    columns = (
        "load",
        "and a case",
        "or a row",
        "or 20,000 rows, with compiling",
        "a peer loads them in",
    )
    heading("Loading", "rules", *columns)
    for layers in (10, 100):
        chains = workloads.layered(layers)
        clips = partial(peers.clips_layered, chains, list(chains)[-20:])
        measure(f"layered, {layers * 100:,}", workloads.layered_text(chains), clips)
    for inputs in (3, 4):
        grid = workloads.grid(inputs, 10)
        measure(f"fuzzy grid, {10**inputs:,}", grid.text, partial(peers.ferrifuzz, grid))
