"""`exp` and `log` on vectors, to within a bit. LLVM's own would call the C library lane by lane.

Both follow Cody and Waite (1980): split off a power of two, and sum a short series for the rest.
"""

import math
from collections.abc import Sequence

from rulelang.backends.llvm.jit import Function, splat
from rulelang.ir.operations import Op

# ln 2 in two parts. The first is short, so that a whole multiple of it is exact.
_LN2 = 0.6931471803691238, 1.9082149292705877e-10
_WHOLE = 1.5 * 2**52
"""Adding this rounds a number, and leaves the whole number in the sum's last bits."""


def write(f: Function, kind: Op, x: str) -> str:
    return _Series(f).exp(x) if kind is Op.EXP else _Series(f).log(x)


class _Series:
    def __init__(self, f: Function) -> None:
        self._f = f

    def exp(self, x: str) -> str:
        """exp(x) = 2^k exp(r), where x = k ln 2 + r."""
        do, fused = self._do, self._fused
        x = self._where("ogt", x, 710.0, 710.0, x)
        x = self._where("olt", x, -746.0, -746.0, x)
        shifted = fused(x, 1 / math.log(2), _WHOLE)
        k = do("fsub", shifted, _WHOLE)
        r = fused(k, -_LN2[1], fused(k, -_LN2[0], x))
        square = do("fmul", r, r)
        even, odd = (
            self._polynomial(square, [1 / math.factorial(n) for n in range(first, 14, 2)])
            for first in (2, 3)
        )
        result = do("fadd", fused(square, fused(r, odd, even), r), 1.0)
        # In two halves, as 2^k itself may be too large or too small for a float.
        biased = do("add", self._bits(shifted), 2046)
        half = do("lshr", biased, 1)
        for exponent in (half, do("sub", biased, half)):
            result = do("fmul", result, self._floats(do("shl", exponent, 52)))
        return result

    def log(self, given: str) -> str:
        """log(x) = k ln 2 + 2 atanh(s), where x = 2^k (1 + t) and s = t / (2 + t)."""
        do, fused, is_tiny = self._do, self._fused, ("olt", given, 2.0**-1000)
        bits = self._bits(self._where(*is_tiny, do("fmul", given, 2.0**100), given))
        # The carry raises the exponent of a number whose leading digits are past the root of two.
        biased = do("lshr", do("add", bits, int((2 - math.sqrt(2)) * 2**52)), 52)
        t = do("fsub", self._floats(do("sub", bits, do("shl", do("sub", biased, 1023), 52))), 1.0)
        whole = self._floats(do("or", biased, (1023 + 52) << 52))
        k = do("fsub", whole, self._where(*is_tiny, 2.0**52 + 1123, 2.0**52 + 1023))
        s = do("fdiv", t, do("fadd", t, 2.0))
        square, half_square = do("fmul", s, s), do("fmul", do("fmul", t, 0.5), t)
        rest = self._polynomial(square, [2 / n for n in range(3, 23, 2)])
        small = fused(s, fused(square, rest, half_square), do("fmul", k, _LN2[1]))
        result = fused(k, _LN2[0], do("fsub", t, do("fsub", half_square, small)))
        result = self._where("olt", given, math.inf, result, given)
        result = self._where("oeq", given, 0.0, -math.inf, result)
        return self._where("olt", given, 0.0, math.nan, result)

    def _do(self, instruction: str, a: str, b: str | float) -> str:
        """LLVM's instructions on floats start with an f."""
        if instruction.startswith("f"):
            return self._f(f"{instruction} {self._f.numbers} {a}, {_value(b)}")
        b = b if isinstance(b, str) else f"splat (i64 {b})"
        return self._f(f"{instruction} {self._f.integers} {a}, {b}")

    def _bits(self, floats: str) -> str:
        return self._f(f"bitcast {self._f.numbers} {floats} to {self._f.integers}")

    def _floats(self, bits: str) -> str:
        return self._f(f"bitcast {self._f.integers} {bits} to {self._f.numbers}")

    def _where(self, order: str, *operands: str | float) -> str:
        return self._f.where(order, *map(_value, operands))

    def _fused(self, *operands: str | float) -> str:
        """a × b + c"""
        f, listed = self._f, self._f.listed(*map(_value, operands))
        return f(f"call {f.numbers} @llvm.fmuladd.v{f.lanes}f64({listed})")

    def _polynomial(self, x: str, coefficients: Sequence[float]) -> str:
        total = splat(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            total = self._fused(total, x, coefficient)
        return total


def _value(operand: str | float) -> str:
    return operand if isinstance(operand, str) else splat(operand)
