"""A graph as machine code, run on columns or on one case."""

import ctypes
import threading
from bisect import bisect
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import pairwise

import numpy as np

from rulelang.backends.columns import InPlace, Refused, address_of
from rulelang.backends.llvm import readers
from rulelang.backends.llvm.driver import DONE, WANTS_COMPLETE, WANTS_GAPS, driver
from rulelang.backends.llvm.jit import BLOCK, CACHE_LINE, LANES, NUMBER_SLOT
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


class Kernel:
    """It has two versions: for any rows, and for rows in which no leaf is NaN.

    Each is compiled when a block first wants it. Any thread may call.
    """

    def __init__(self, subgraph: Subgraph, work: float, is_reused: bool) -> None:
        self._subgraph, self._work, self._is_reused = subgraph, work, is_reused
        self._versions: dict[int, Code] = {}
        self._lock = threading.RLock()
        size = (len(subgraph.leaves) + len(subgraph.roots)) * NUMBER_SLOT
        self._entries: tuple[int, int | None, int | None] = size, None, None
        """The bytes of scratch memory that the versions need, and their addresses."""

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
                self._entries = size, addresses.get(WANTS_COMPLETE), addresses.get(WANTS_GAPS)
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
        results: Sequence[Column],
        choices: Sequence[int | None],
        threads: int | None,
    ) -> None:
        """Fill the results, as `Evaluator.many` says. Inputs past the leaves' are only checked."""
        rows, leaves = results[0].shape[-1], len(self._subgraph.leaves)
        members, columns = results[0].size // rows, len(inputs) + len(results)
        work = (self._work + _WORK_A_COLUMN * columns) * members
        written = b"".join(map(_written, results, choices, range(leaves, leaves + len(results))))

        def run(start: int, stop: int) -> None:
            # A column that is only checked borrows the slot of a root, which is written later.
            read = [_read(x, start, min(i, leaves), i < leaves) for i, x in enumerate(inputs)]
            self._drive(b"".join(read) + written, len(inputs), columns, start, stop, members)

        worthwhile = int(rows * work / _WORK_A_THREAD)
        starts = [start for each in inputs for start in each.starts if start]
        if worthwhile < 2 and not starts:
            run(0, rows)
            return
        threads = min(threads or cores(), worthwhile) if worthwhile > 1 else 1
        step = -(-int(min(_WORK_A_CALL / work + 1, rows / threads + 1)) // BLOCK) * BLOCK
        cuts = sorted({*range(0, rows, step), rows, *starts})
        if threads == 1:
            for start, stop in pairwise(cuts):
                run(start, stop)
            return
        pool = ThreadPoolExecutor(threads)
        try:
            list(pool.map(run, cuts, cuts[1:]))
        finally:
            pool.shutdown(cancel_futures=True)

    def _drive(self, descriptors: bytes, *counts: int) -> None:
        while True:
            size, complete, gaps = self._entries
            scratch = np.empty(size + CACHE_LINE, np.uint8)
            start = -(-address_of(scratch) // CACHE_LINE) * CACHE_LINE
            outcome = driver()(descriptors, *counts, complete, gaps, start)
            if outcome == DONE:
                return
            if outcome > DONE:
                raise Refused(outcome - 1)
            self.version(outcome)


def _read(column: InPlace, row: int, slot: int, is_needed: bool) -> bytes:
    """The descriptor of the chunk that has this row."""
    chunks, low, high, starts = column
    position = bisect(starts, row) - 1
    form, address, stride, _, offset, validity, table, texts, member_stride = chunks[position]
    return readers.DESCRIPTOR.pack(
        readers.reader(form, table is not None).address,
        address,
        slot * NUMBER_SLOT,
        member_stride,
        high,
        low,
        offset - starts[position],
        stride,
        is_needed,
        validity,
        0 if table is None else address_of(table),
        0 if table is None else len(table),
        0 if texts is None else address_of(texts),
        0 if texts is None else len(texts),
    )


def _written(result: Column, choices: int | None, slot: int) -> bytes:
    function = readers.writer(result.itemsize).address
    return readers.RESULT_DESCRIPTOR.pack(
        function, address_of(result), slot * NUMBER_SLOT, result.strides[0], choices or 1
    )
