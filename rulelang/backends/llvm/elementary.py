"""`exp` and `log` on vectors, to within a bit. LLVM's own would call the C library lane by lane.

Both follow Cody and Waite (1980): split off a power of two, and sum a short series for the rest.
"""

import math
from collections.abc import Sequence

from rulelang.backends.llvm.jit import BITS, INTEGERS, LANES, NUMBERS, Function, splat

# ln 2 in two parts. The first is short, so that a whole multiple of it is exact.
_LN2 = 0.6931471803691238, 1.9082149292705877e-10
_WHOLE = 1.5 * 2**52
"""Adding this rounds a number, and leaves the whole number in the sum's last bits."""


def exp() -> Function:
    """exp(x) = 2^k exp(r), where x = k ln 2 + r."""
    f = Function(f"internal fastcc {NUMBERS} @vector.exp({NUMBERS} %x)")
    x = _where(f, f"ogt {NUMBERS} %x, {splat(710.0)}", splat(710.0), "%x")
    x = _where(f, f"olt {NUMBERS} {x}, {splat(-746.0)}", splat(-746.0), x)
    shifted = _fused(f, x, splat(1 / math.log(2)), splat(_WHOLE))
    k = f(f"fsub {NUMBERS} {shifted}, {splat(_WHOLE)}")
    r = _fused(f, k, splat(-_LN2[1]), _fused(f, k, splat(-_LN2[0]), x))
    square = f(f"fmul {NUMBERS} {r}, {r}")
    even, odd = (
        _polynomial(f, square, [1 / math.factorial(n) for n in range(first, 14, 2)])
        for first in (2, 3)
    )
    result = f(f"fadd {NUMBERS} {_fused(f, square, _fused(f, r, odd, even), r)}, {splat(1.0)}")
    # In two halves, as 2^k itself may be too large or too small for a float.
    biased = f(
        f"add {INTEGERS} {f(f'bitcast {NUMBERS} {shifted} to {INTEGERS}')}, splat (i64 2046)"
    )
    half = f(f"lshr {INTEGERS} {biased}, splat (i64 1)")
    for exponent in (half, f(f"sub {INTEGERS} {biased}, {half}")):
        bits = f(f"shl {INTEGERS} {exponent}, splat (i64 52)")
        result = f(f"fmul {NUMBERS} {result}, {f(f'bitcast {INTEGERS} {bits} to {NUMBERS}')}")
    f.give(f"{NUMBERS} {result}")
    return f


def log() -> Function:
    """log(x) = k ln 2 + 2 atanh(s), where x = 2^k (1 + t) and s = t / (2 + t)."""
    f = Function(f"internal fastcc {NUMBERS} @vector.log({NUMBERS} %x)")
    is_tiny = f"olt {NUMBERS} %x, {splat(2.0**-1000)}"
    x = _where(f, is_tiny, f(f"fmul {NUMBERS} %x, {splat(2.0**100)}"), "%x")
    bits = f(f"bitcast {NUMBERS} {x} to {INTEGERS}")
    # The carry raises the exponent of a number whose leading digits are past the root of two.
    carried = f(f"add {INTEGERS} {bits}, splat (i64 {int((2 - math.sqrt(2)) * 2**52)})")
    biased = f(f"lshr {INTEGERS} {carried}, splat (i64 52)")
    unbiased = f(f"sub {INTEGERS} {biased}, splat (i64 1023)")
    rest = f(f"sub {INTEGERS} {bits}, {f(f'shl {INTEGERS} {unbiased}, splat (i64 52)')}")
    t = f(f"fsub {NUMBERS} {f(f'bitcast {INTEGERS} {rest} to {NUMBERS}')}, {splat(1.0)}")
    whole = f(f"or {INTEGERS} {biased}, splat (i64 {(1023 + 52) << 52})")
    bias = _where(f, is_tiny, splat(2.0**52 + 1123), splat(2.0**52 + 1023))
    k = f(f"fsub {NUMBERS} {f(f'bitcast {INTEGERS} {whole} to {NUMBERS}')}, {bias}")
    s = f(f"fdiv {NUMBERS} {t}, {f(f'fadd {NUMBERS} {t}, {splat(2.0)}')}")
    square = f(f"fmul {NUMBERS} {s}, {s}")
    half_square = f(f"fmul {NUMBERS} {f(f'fmul {NUMBERS} {t}, {splat(0.5)}')}, {t}")
    series = _fused(
        f, square, _polynomial(f, square, [2 / n for n in range(3, 23, 2)]), half_square
    )
    small = _fused(f, s, series, f(f"fmul {NUMBERS} {k}, {splat(_LN2[1])}"))
    logarithm = f(f"fsub {NUMBERS} {t}, {f(f'fsub {NUMBERS} {half_square}, {small}')}")
    result = _fused(f, k, splat(_LN2[0]), logarithm)
    result = _where(f, f"olt {NUMBERS} %x, {splat(math.inf)}", result, "%x")
    result = _where(f, f"oeq {NUMBERS} %x, {splat(0.0)}", splat(-math.inf), result)
    f.give(f"{NUMBERS} {_where(f, f'olt {NUMBERS} %x, {splat(0.0)}', splat(math.nan), result)}")
    return f


def _where(f: Function, comparison: str, then: str, otherwise: str) -> str:
    return f(f"select {BITS} {f(f'fcmp {comparison}')}, {NUMBERS} {then}, {NUMBERS} {otherwise}")


def _fused(f: Function, a: str, b: str, c: str) -> str:
    """a × b + c"""
    return f(
        f"call {NUMBERS} @llvm.fmuladd.v{LANES}f64({NUMBERS} {a}, {NUMBERS} {b}, {NUMBERS} {c})"
    )


def _polynomial(f: Function, x: str, coefficients: Sequence[float]) -> str:
    total = splat(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = _fused(f, total, x, splat(coefficient))
    return total
