"""`exp` and `log` on vectors, to within a bit. LLVM's own would call the C library lane by lane.

Both follow Cody and Waite (1980): split off a power of two, and sum a short series for the rest.
"""

import math
from collections.abc import Sequence

from rulelang.backends.llvm.jit import LANES, NUMBERS, Function, splat
from rulelang.ir.operations import Op

KINDS = Op.EXP, Op.LOG
# ln 2 in two parts. The first is short, so that a whole multiple of it is exact.
_LN2 = 0.6931471803691238, 1.9082149292705877e-10
_WHOLE = 1.5 * 2**52
"""Adding this rounds a number, and leaves the whole number in the sum's last bits."""
_ABREAST = 4
"""Each step of a series waits for the last, so the processor has time for this many vectors."""


def for_vector(kind: Op, name: str) -> Function:
    f = Function(f"internal fastcc {NUMBERS} {name}({NUMBERS} %x)")
    f.give(f"{NUMBERS} {_Series(f, LANES).of(kind, '%x')}")
    return f


def for_block(kind: Op, name: str) -> Function:
    """From one slot to another. It may go past the last vector, but not past the block."""
    f = Function(f"internal void {name}(ptr %from, ptr %to, i64 %vectors)")
    series = _Series(f, LANES * _ABREAST)
    with f.loop("%vectors", _ABREAST) as vector:
        offset = f(f"mul i64 {vector}, {LANES * 8}")
        result = series.of(kind, f.load(series.numbers, f.at("%from", offset)))
        f.store(series.numbers, result, f.at("%to", offset))
    f.give()
    return f


class _Series:
    def __init__(self, f: Function, lanes: int) -> None:
        self._f, self._lanes = f, lanes
        self.numbers, self._integers = f"<{lanes} x double>", f"<{lanes} x i64>"

    def of(self, kind: Op, x: str) -> str:
        return self._exp(x) if kind is Op.EXP else self._log(x)

    def _exp(self, x: str) -> str:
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

    def _log(self, given: str) -> str:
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
            return self._f(f"{instruction} {self.numbers} {a}, {_value(b)}")
        b = b if isinstance(b, str) else f"splat (i64 {b})"
        return self._f(f"{instruction} {self._integers} {a}, {b}")

    def _bits(self, floats: str) -> str:
        return self._f(f"bitcast {self.numbers} {floats} to {self._integers}")

    def _floats(self, bits: str) -> str:
        return self._f(f"bitcast {self._integers} {bits} to {self.numbers}")

    def _where(self, order: str, a: str, b: float, *then_and_otherwise: str | float) -> str:
        holds = self._do(f"fcmp {order}", a, b)
        return self._f(f"select <{self._lanes} x i1> {holds}, {self._listed(then_and_otherwise)}")

    def _fused(self, *operands: str | float) -> str:
        """a × b + c"""
        name = f"@llvm.fmuladd.v{self._lanes}f64"
        return self._f(f"call {self.numbers} {name}({self._listed(operands)})")

    def _polynomial(self, x: str, coefficients: Sequence[float]) -> str:
        total = splat(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            total = self._fused(total, x, coefficient)
        return total

    def _listed(self, operands: Sequence[str | float]) -> str:
        return ", ".join(f"{self.numbers} {_value(each)}" for each in operands)


def _value(operand: str | float) -> str:
    return operand if isinstance(operand, str) else splat(operand)
