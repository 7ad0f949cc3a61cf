"""A graph as machine code, run on columns or on one case."""

import ctypes
import threading
from bisect import bisect
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, lru_cache, partial
from itertools import zip_longest
from math import prod
from operator import attrgetter
from typing import Any

import numpy as np

from rulelang.backends.columns import InPlace, Refused, address_of
from rulelang.backends.llvm import readers
from rulelang.backends.llvm.driver import (
    DONE,
    ENTRIES,
    JOB,
    NO_MEMORY,
    WANTS_COMPLETE,
    WANTS_GAPS,
    driver,
)
from rulelang.backends.llvm.jit import BLOCK, LANES, NUMBER_SLOT
from rulelang.backends.llvm.stages import Code
from rulelang.base.arrays import Column
from rulelang.base.collector import collector_paused
from rulelang.base.machine import cores
from rulelang.ir.units import Subgraph
from rulelang.passes.simplify import simplify

_WORK_A_CALL = 300_000_000
"""Units times rows. A call takes some hundredths of a second, after which Ctrl-C is heard."""
_WORK_A_THREAD = 5_000_000
_WORK_A_COLUMN = 10
_STARTS = attrgetter("starts")


class Kernel:
    """It has two versions: for any rows, and for rows in which no leaf is NaN.

    Each is compiled when a block first wants it. Any thread may call.
    """

    def __init__(self, subgraph: Subgraph, work: float, is_reused: bool) -> None:
        self._subgraph, self._work, self._is_reused = subgraph, work, is_reused
        self._versions: dict[int, Code] = {}
        self._lock = threading.RLock()
        size = (len(subgraph.leaves) + len(subgraph.roots)) * NUMBER_SLOT
        self._entries = ENTRIES.pack(size, 0, 0)
        self._writers = lru_cache(self._find_writers)

    @collector_paused()
    def version(self, wanted: int = WANTS_GAPS) -> Code:
        with self._lock:
            if wanted not in self._versions:
                if wanted == WANTS_GAPS:
                    self._versions[wanted] = Code(simplify(self._subgraph))
                elif self._is_reused:
                    self._versions[wanted] = Code(simplify(self._subgraph, self._subgraph.leaves))
                else:
                    self._versions[wanted] = self.version()
                size = max(each.scratch_bytes for each in self._versions.values())
                addresses = {key: each.address for key, each in self._versions.items()}
                self._entries = ENTRIES.pack(
                    size, addresses.get(WANTS_COMPLETE, 0), addresses.get(WANTS_GAPS, 0)
                )
            return self._versions[wanted]

    def one(self, leaves: Sequence[float]) -> list[float]:
        with self._lock:
            block, address, inputs, outputs = self._for_one_case
            inputs[:] = leaves
            block(address, 1)
            return outputs.tolist()  # type: ignore[no-any-return]

    @cached_property
    def _for_one_case(self) -> tuple[Callable[[int, int], None], int, Column, Column]:
        version, (roots, leaves) = self.version(), self._subgraph
        block = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(version.address)
        scratch, count = version.scratch(), len(leaves) + len(roots)
        slots = scratch[: count * NUMBER_SLOT].view(np.float64).reshape(count, NUMBER_SLOT // 8)
        return block, scratch.ctypes.data, slots[: len(leaves), :LANES].T, slots[len(leaves) :, 0]

    def many(
        self,
        inputs: Sequence[InPlace],
        shape: tuple[int, ...],
        threads: int | None,
        choices: tuple[int | None, ...] = (),
    ) -> list[Column]:
        """The roots' values in each row.

        Args:
            inputs: One for each leaf, and then any that are only to be checked.
            shape: The number of rows, after that of a population's members if there is one.
            threads: The most to use; None for one on each core.
            choices: For the first roots, if one is a code, the number of codes. It then comes as
                whole numbers, with that number for NaN.

        Returns:
            A column for each root: of floats, of bools for a bit, or of codes.

        Raises:
            Refused: A column has a cell that its table or its limits do not allow.
        """
        results, written = [], []
        for dtype, function, slot, high in self._writers(choices):
            results.append(result := np.empty(shape, dtype))
            written.append(
                readers.RESULT_DESCRIPTOR.pack(
                    function, address_of(result), slot, result.strides[0], high
                )
            )
        rows, members = shape[-1], prod(shape[:-1])
        work = (self._work + _WORK_A_COLUMN * (len(inputs) + len(results))) * members
        starts = {0}.union(*map(_STARTS, inputs))
        if rows * work < 2 * _WORK_A_THREAD and len(starts) == 1:
            self._drive(inputs, written, members, 0, rows)
            return results
        threads = max(min(threads or cores(), int(rows * work / _WORK_A_THREAD)), 1)
        step = -(-int(min(_WORK_A_CALL / work + 1, rows / threads + 1)) // BLOCK) * BLOCK
        cuts = sorted({*range(0, rows, step), rows, *starts})
        drive = partial(self._drive, inputs, written, members)
        if threads == 1:
            list(map(drive, cuts, cuts[1:]))
            return results
        pool = ThreadPoolExecutor(threads)
        try:
            list(pool.map(drive, cuts, cuts[1:]))
        finally:
            pool.shutdown(cancel_futures=True)
        return results

    def _find_writers(self, choices: tuple[int | None, ...]) -> list[tuple[Any, int, int, int]]:
        """Each root's type of array, and its descriptor's function, slot and `high`."""
        (roots, leaves), writers = self._subgraph, []
        for place, (root, count) in enumerate(zip_longest(roots, choices), len(leaves)):
            kind = "float64" if count is None else "uint8" if count < 256 else "int32"
            dtype = np.dtype("bool" if root.sort == "bit" else kind)
            function = readers.writer(dtype.itemsize).address
            writers.append((dtype, function, place * NUMBER_SLOT, count or 1))
        return writers

    def _drive(
        self, inputs: Sequence[InPlace], written: list[bytes], members: int, start: int, stop: int
    ) -> None:
        leaves = len(self._subgraph.leaves)
        read = [_read(each, start, place, leaves) for place, each in enumerate(inputs)]
        job = JOB.pack(len(read), len(read) + len(written), start, stop, members)
        while outcome := driver()(b"".join([self._entries, job, *read, *written])):
            if outcome > DONE:
                raise Refused(outcome - 1)
            if outcome == NO_MEMORY:
                raise MemoryError
            self.version(outcome)


def _read(column: InPlace, row: int, place: int, leaves: int) -> bytes:
    """The descriptor of the chunk that has this row."""
    chunks, low, high, starts = column
    position = bisect(starts, row) - 1
    form, address, stride, _, offset, validity, table, texts, member_stride = chunks[position]
    return readers.DESCRIPTOR.pack(
        readers.reader(form, table is not None).address,
        address,
        # A column that is only checked borrows the slot of a root, which is written later.
        (place if place < leaves else leaves) * NUMBER_SLOT,
        member_stride,
        high,
        low,
        offset - starts[position],
        stride,
        place < leaves,
        validity,
        0 if table is None else address_of(table),
        0 if table is None else len(table),
        0 if texts is None else address_of(texts),
        0 if texts is None else len(texts),
    )
