"""Writes functions of LLVM IR as text."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager

import llvmlite.binding as llvm

FEATURES = llvm.get_host_cpu_features()
LANES = 8 if FEATURES.get("avx512f") else 4
"""The rows in a vector. A vector's bits are kept in one byte."""
BLOCK = 256
"""The rows that go through all the stages together."""
CACHE_LINE = 64
# The odd cache line keeps a row's values from all falling into one set of the cache.
NUMBER_SLOT, BIT_SLOT = BLOCK * 8 + CACHE_LINE, BLOCK // LANES
NUMBERS, INTEGERS, BITS = (f"<{LANES} x {each}>" for each in ("double", "i64", "i1"))


def double(value: float) -> str:
    return f"0x{struct.unpack('<Q', struct.pack('<d', value))[0]:016X}"


def splat(value: float) -> str:
    """A vector with this float in every lane."""
    return f"splat (double {double(value)})"


class Function:
    """The text of one function. Calling it adds an instruction, and gives its result's name."""

    def __init__(self, signature: str, attributes: str = "", lanes: int = LANES) -> None:
        self.lanes = lanes
        self.numbers, self.integers, self.bits, self.positions = (
            f"<{lanes} x {each}>" for each in ("double", "i64", "i1", "i32")
        )
        self.signature, self.name = signature, signature.partition("@")[2].partition("(")[0]
        # LLVM would otherwise spill vectors across two cache lines.
        attributes += f" nounwind alignstack({CACHE_LINE})"
        self._head = [f"define {signature} {attributes} {{", "entry:"]
        self._lines: list[str] = []

    def __call__(self, instruction: str) -> str:
        name = f"%v{len(self._lines)}"
        self._lines.append(f"{name} = {instruction}")
        return name

    def __str__(self) -> str:
        return "\n".join([*self._head, *self._lines, "unreachable\n}\n"])

    def do(self, instruction: str) -> None:
        """Add an instruction that has no result."""
        self._lines.append(instruction)

    def give(self, result: str = "void") -> None:
        """Return from the function."""
        self._lines += [f"ret {result}", f"dead{len(self._lines)}:"]

    def leave(self, counter: str) -> None:
        """Break out of the loop that has this counter."""
        self._lines += [f"br label %end{counter.removeprefix('%i')}", f"dead{len(self._lines)}:"]

    def at(self, pointer: str, offset: str | int) -> str:
        """The address so many bytes further on."""
        return self(f"getelementptr i8, ptr {pointer}, i64 {offset}")

    def vector(self, slot: str, position: str) -> str:
        """The address of one of a slot's vectors."""
        return self.at(slot, self(f"mul i64 {position}, {LANES * 8}"))

    def load(self, kind: str, pointer: str) -> str:
        return self(f"load {kind}, ptr {pointer}, align 1")

    def store(self, kind: str, value: str, pointer: str) -> None:
        self.do(f"store {kind} {value}, ptr {pointer}, align 1")

    def store_apart(self, kind: str, value: str, pointer: str) -> None:
        """A store that LLVM will not try to merge, which takes it the square of their number."""
        self.store(f"volatile {kind}", value, pointer)

    def least(self, a: str | int, b: str | int) -> str:
        """The lesser of two integers without sign, so that one below zero counts as too large."""
        return self(f"select i1 {self(f'icmp ult i64 {a}, {b}')}, i64 {a}, i64 {b}")

    def listed(self, *numbers: str) -> str:
        """Vectors of floats, each after its type."""
        return ", ".join(f"{self.numbers} {each}" for each in numbers)

    def where(self, order: str, a: str, b: str, then: str, otherwise: str) -> str:
        """`then` in the lanes where `fcmp` finds this order between a and b."""
        holds = self(f"fcmp {order} {self.numbers} {a}, {b}")
        return self(f"select {self.bits} {holds}, {self.listed(then, otherwise)}")

    def any(self, bits: str) -> str:
        """Whether any lane is set."""
        packed = self(f"bitcast {self.bits} {bits} to i{self.lanes}")
        return self(f"icmp ne i{self.lanes} {packed}, 0")

    def variable(self, kind: str, first: str | None = None) -> str:
        """The address of a place on the stack."""
        name = f"%s{len(self._head)}"
        self._head.append(f"{name} = alloca {kind}")
        if first is not None:
            self.store(kind, first, name)
        return name

    @contextmanager
    def when(self, condition: str) -> Iterator[None]:
        label = len(self._lines)
        self.do(f"br i1 {condition}, label %then{label}, label %end{label}\nthen{label}:")
        yield
        self.do(f"br label %end{label}\nend{label}:")

    @contextmanager
    def loop(self, stop: str | int, step: int = 1, start: str | int = 0) -> Iterator[str]:
        """A `for` loop over a range, which may be empty. It gives the counter's name."""
        n = len(self._lines)
        self.do(
            f"br label %before{n}\nbefore{n}:\n%any{n} = icmp slt i64 {start}, {stop}\n"
            f"br i1 %any{n}, label %body{n}, label %end{n}\nbody{n}:\n"
            f"%i{n} = phi i64 [{start}, %before{n}], [%next{n}, %again{n}]"
        )
        yield f"%i{n}"
        self.do(
            f"br label %again{n}\nagain{n}:\n%next{n} = add nsw i64 %i{n}, {step}\n"
            f"%more{n} = icmp slt i64 %next{n}, {stop}\n"
            f"br i1 %more{n}, label %body{n}, label %end{n}\nend{n}:"
        )
