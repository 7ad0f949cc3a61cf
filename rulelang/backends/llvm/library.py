"""Compiles functions of LLVM IR to machine code for the host's processor."""

import re
import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, Self, TypeVar

import llvmlite.binding as llvm

from rulelang.backends.llvm.jit import FEATURES, Function

Built = TypeVar("Built")
_LETTERS_A_MODULE = 1_500_000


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
    """Functions that call each other by name. Their machine code lasts as long as this does.

    LLVM's form of a function is many times its size, so they are compiled a module at a time.
    """

    def __init__(self, has_variables: bool = False) -> None:
        self.arrays: list[Any] = []
        """Those whose addresses are in the code."""
        self.address = 0
        self._has_variables = has_variables
        self._names: dict[object, str] = {}
        self._waiting: dict[str, str] = {}
        self._earlier: dict[str, str] = {}
        self._text = ""
        self._machine = _target().create_target_machine(
            llvm.get_host_cpu_name(), FEATURES.flatten(), opt=1, jit=True
        )
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), self._machine)

    def subroutine(self, key: object, define: Callable[[str], Function]) -> str:
        """The name of a function that is defined when it is first asked for."""
        if key not in self._names:
            self._names[key] = name = f"@shared{len(self._names)}"
            self.add(define(name))
        return self._names[key]

    def add(self, function: Function) -> None:
        """Those that it calls come first."""
        if len(self._text) > _LETTERS_A_MODULE:
            self._compile_module()
        self._text += str(function)
        self._waiting[f"@{function.name}"] = f"declare {function.signature}\n"

    def compiled(self, *functions: Function) -> Self:
        """With these last functions. `address` is then that of the very last."""
        for function in functions:
            self.add(function)
        self._compile_module()
        self._engine.finalize_object()
        self.address = int(self._engine.get_function_address(functions[-1].name))
        return self

    def callable(self, prototype: Any) -> Callable[..., Any]:
        """The last function, with a `ctypes` prototype. It keeps this object alive."""
        function = prototype(self.address)
        function.library = self
        return function  # type: ignore[no-any-return]

    def _compile_module(self) -> None:
        machine, named = self._machine, self._earlier.keys() & re.findall(r"@\w+", self._text)
        declared = _declarations(self._text) | {self._earlier[name] for name in named}
        text = self._text + "".join(sorted(declared))
        self._earlier |= self._waiting
        self._text, self._waiting = "", {}
        # Only the machine code is kept. The module must go before its context.
        with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
            module.triple, module.data_layout = machine.triple, str(machine.target_data)
            if self._has_variables:
                tuning = llvm.create_pipeline_tuning_options()
                with (
                    llvm.create_pass_builder(machine, tuning) as builder,
                    llvm.create_new_module_pass_manager() as passes,
                ):
                    passes.add_sroa_pass()
                    passes.run(module, builder)
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(machine.emit_object(module)))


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
