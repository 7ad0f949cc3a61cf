"""A graph as machine code, run on columns or on one case."""

import ctypes
import threading
from bisect import bisect
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from rulelang.backends.columns import Chunk, InPlace, Refused
from rulelang.backends.llvm import readers
from rulelang.backends.llvm.driver import DONE, WANTS_COMPLETE, WANTS_GAPS, driver
from rulelang.backends.llvm.jit import BLOCK, LANES, NUMBER_SLOT
from rulelang.backends.llvm.stages import Code, aligned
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
        outputs: Sequence[InPlace],
        members: int,
        threads: int | None,
    ) -> None:
        """Fill the outputs. Inputs past the leaves' are only checked. Raises Refused."""
        rows, leaves = outputs[0].chunks[0].rows, len(self._subgraph.leaves)
        work = (self._work + _WORK_A_COLUMN * (len(inputs) + len(outputs))) * members
        threads = max(1, min(threads or cores(), int(rows * work / _WORK_A_THREAD)))
        step = -(-int(min(_WORK_A_CALL / work + 1, rows / threads + 1)) // BLOCK) * BLOCK
        columns = [*inputs, *outputs]
        starts = [[0, *accumulate(chunk.rows for chunk in each.chunks)] for each in columns]
        # A column that is only checked borrows the slot of a root, which is written later.
        slots = [
            *(min(i, leaves) for i in range(len(inputs))),
            *range(leaves, leaves + len(outputs)),
        ]

        def run(ends: tuple[int, int]) -> None:
            descriptors = []
            for i, (column, own) in enumerate(zip(columns, starts, strict=True)):
                chunk = bisect(own, ends[0]) - 1
                role = i < len(inputs), i < leaves
                descriptors.append(_described(column, chunk, own[chunk], slots[i], *role))
            self._drive(b"".join(descriptors), len(inputs), len(columns), *ends, members)

        pieces = list(pairwise(sorted(set(range(0, rows, step)).union(*starts))))
        if threads == 1 or len(pieces) == 1:
            for piece in pieces:
                run(piece)
            return
        pool = ThreadPoolExecutor(threads)
        try:
            list(pool.map(run, pieces))
        finally:
            pool.shutdown(cancel_futures=True)

    def _drive(self, descriptors: bytes, *counts: int) -> None:
        least = (len(self._subgraph.leaves) + len(self._subgraph.roots)) * NUMBER_SLOT
        while True:
            versions = [self._versions.get(each) for each in (WANTS_COMPLETE, WANTS_GAPS)]
            scratch = aligned(max(each.scratch_bytes if each else least for each in versions))
            addresses = (each and each.address for each in versions)
            outcome = driver()(descriptors, *counts, *addresses, _address(scratch))
            if outcome == DONE:
                return
            if outcome > DONE:
                raise Refused(outcome - 1)
            self.version(outcome)


def _address(array: Column | None) -> int:
    return 0 if array is None else array.__array_interface__["data"][0]


def _described(
    column: InPlace, position: int, start: int, slot: int, is_input: bool, is_needed: bool
) -> bytes:
    chunk: Chunk = column.chunks[position]
    code = (
        readers.reader(chunk.form, chunk.table is not None)
        if is_input
        else readers.writer(chunk.form)
    )
    sizes = (0 if each is None else len(each) for each in (chunk.table, chunk.texts))
    return readers.DESCRIPTOR.pack(
        *(code.address, chunk.address, chunk.validity),
        *(_address(chunk.table), _address(chunk.texts)),
        *(slot * NUMBER_SLOT, chunk.offset - start, chunk.stride, chunk.member_stride, *sizes),
        *(is_needed, column.low, column.high),
    )
