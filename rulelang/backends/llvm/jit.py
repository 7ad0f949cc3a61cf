"""Writes functions of LLVM IR as text, and compiles them."""

import re
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from typing import Any, TypeVar

import llvmlite.binding as llvm

Built = TypeVar("Built")
_FEATURES = llvm.get_host_cpu_features()
LANES = 8 if _FEATURES.get("avx512f") else 4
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
        self.name = signature.partition("@")[2].partition("(")[0]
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


def compiled_once(build: Callable[..., Built]) -> Callable[..., Built]:
    """A cache that threads cannot fill twice, which would free code that one of them runs."""
    cached, lock = cache(build), threading.Lock()

    @cache
    @wraps(build)
    def once(*arguments: object) -> Built:
        with lock:
            return cached(*arguments)

    return once


class Library:
    """Compiled functions. They last as long as this does, and so does the memory that is `kept`."""

    def __init__(
        self, *functions: Function, has_variables: bool = False, kept: object = None
    ) -> None:
        self._kept = kept
        text = "".join(map(str, functions))
        text += "".join(sorted(_declarations(text)))
        machine = _target().create_target_machine(
            llvm.get_host_cpu_name(), _FEATURES.flatten(), opt=1, jit=True
        )
        # Only the machine code is kept. The module is far larger, and must go before its context.
        with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
            module.triple, module.data_layout = machine.triple, str(machine.target_data)
            if has_variables:
                tuning = llvm.create_pipeline_tuning_options()
                with (
                    llvm.create_pass_builder(machine, tuning) as builder,
                    llvm.create_new_module_pass_manager() as passes,
                ):
                    passes.add_sroa_pass()
                    passes.run(module, builder)
            code = llvm.ObjectFileRef.from_data(machine.emit_object(module))
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        self._engine.add_object_file(code)
        self._engine.finalize_object()
        self.address = int(self._engine.get_function_address(functions[-1].name))
        """That of the last function."""

    def callable(self, prototype: Any) -> Callable[..., Any]:
        """The last function, with a `ctypes` prototype. It keeps this object alive."""
        function = prototype(self.address)
        function.library = self
        return function  # type: ignore[no-any-return]


def _declarations(text: str) -> set[str]:
    """Functions that are defined elsewhere must be declared, and their first calls show how."""
    found = {}
    for result, name, arguments in re.findall(
        r"call (.*?) (@llvm[\w.]*|@memcmp|@malloc|@free)\((.*)\)", text
    ):
        if name not in found:
            types = re.findall(r"(?:^|, )(<[^>]*>|\w+)", arguments)
            found[name] = f"declare {result} {name}({', '.join(types)})\n"
    return set(found.values())


@cache
def _target() -> llvm.Target:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple())
