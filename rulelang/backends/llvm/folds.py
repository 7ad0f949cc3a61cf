"""Folds the items of each case, in one pass for all of a round's totals."""

import ctypes
from collections.abc import Sequence

import numpy as np

from rulelang.backends.llvm.jit import NUMBERS, Function, splat
from rulelang.backends.llvm.lanes import Lanes
from rulelang.backends.llvm.library import Library
from rulelang.backends.llvm.readers import spread
from rulelang.base.arrays import Column
from rulelang.ir.units import Subgraph


class CompiledFold:
    """`step` gives the next states from the states and then an item's terms."""

    def __init__(self, step: Subgraph, first: Sequence[float]) -> None:
        f = Function("void @fold(ptr %ends, i64 %rows, ptr %columns, ptr noalias %results)")
        states = {leaf: f.variable(NUMBERS) for leaf in step.leaves[: len(first)]}
        terms = step.leaves[len(first) :]
        columns = {leaf: f.load("ptr", f.at("%columns", 8 * i)) for i, leaf in enumerate(terms)}
        start, library = f.variable("i64", "0"), Library(has_variables=True)

        def cell(column: str, position: str) -> str:
            return f(f"getelementptr double, ptr {column}, i64 {position}")

        with f.loop("%rows") as row:
            for state, number in zip(states.values(), first, strict=True):
                f.store(NUMBERS, splat(number), state)
            stop = f.load("i64", cell("%ends", row))
            with f.loop(stop, 1, f.load("i64", start)) as item:
                values = {leaf: f.load(NUMBERS, state) for leaf, state in states.items()}
                values |= {
                    x: spread(f, f.load("double", cell(c, item))) for x, c in columns.items()
                }
                following = Lanes(library, f, values.__getitem__).compute_roots(step)
                for state, value in zip(states.values(), following, strict=True):
                    f.store(NUMBERS, value, state)
            f.store("i64", stop, start)
            for line, state in enumerate(states.values()):
                result = f(f"extractelement {NUMBERS} {f.load(NUMBERS, state)}, i32 0")
                f.store("double", result, cell(cell("%results", f(f"mul i64 %rows, {line}")), row))
        f.give()
        self._states = len(first)
        types = ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p
        self._function = library.compiled(f).callable(ctypes.CFUNCTYPE(None, *types))

    def __call__(self, ends: Column, columns: Sequence[Column]) -> Column:
        ends = np.ascontiguousarray(ends, np.int64)
        columns = [np.ascontiguousarray(each, np.float64) for each in columns]
        if len(ends) and not 0 <= ends.min() <= ends.max() <= min(map(len, columns)):
            raise ValueError("a list's items run past the end of their column")
        results = np.empty((self._states, len(ends)))
        addresses = np.array([each.ctypes.data for each in columns], np.uint64)
        self._function(ends.ctypes.data, len(ends), addresses.ctypes.data, results.ctypes.data)
        return results
