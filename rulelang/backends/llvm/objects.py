"""Machine code that handles Python's objects, through functions of CPython's stable interface.

One case goes from a dict of inputs to a dict of results in one call. That takes what is plainly
right, and otherwise returns None, upon which the caller reads the case and says what is wrong.
"""

import ctypes
import math
import struct
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rulelang.backends.columns import address_of
from rulelang.backends.llvm.jit import NUMBER_SLOT, NUMBERS, Function, double
from rulelang.backends.llvm.library import Library, compiled_once
from rulelang.backends.llvm.readers import spread
from rulelang.backends.llvm.stages import Code
from rulelang.base.arrays import Column

_HEADER, _INPUT, _OUTPUT = struct.Struct("=qQQqq"), struct.Struct("=QQddd"), struct.Struct("=QQq")
_FAST_CALL = 0x80
_COPIES = 4


class Input(NamedTuple):
    key: str
    numbers: dict[type, Mapping[Any, float | None]]
    """For each type of object, the float that one stands for, or else None."""
    low: float
    high: float
    """A float or an int from `low` to `high` stands for itself."""
    scale: float
    """If it is not 0, a power of ten that must make the number whole."""


class Output(NamedTuple):
    key: Hashable
    """None for a root that must be 0."""
    values: tuple[Any, ...] | None
    """The object for each whole number from 0; None if the result is the float."""


def case_function(
    version: Code, inputs: Sequence[Input], outputs: Sequence[Output]
) -> Callable[[object, bool], dict[str, Any] | None]:
    """A built-in function of a case, and of whether keys that are no inputs may be ignored.

    The inputs are the version's leaves, and the outputs its roots.
    """
    scratch = version.scratch()
    plan = _HEADER.pack(0, version.address, scratch.ctypes.data, len(inputs), len(outputs))
    plan += b"".join(_INPUT.pack(id(key), id(numbers), *ends) for key, numbers, *ends in inputs)
    for name, values in outputs:
        plan += _OUTPUT.pack(
            name is not None and id(name), values is not None and id(values), len(values or ())
        )
    # The function holds this tuple, and through it everything that the plan points to.
    held = bytearray(plan), version, scratch, inputs, outputs
    new = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    return new(("PyCFunction_NewEx", ctypes.pythonapi))(_definition()[0], held, None)  # type: ignore[no-any-return]


@compiled_once
def _definition() -> tuple[Any, ...]:
    """CPython's `PyMethodDef`, and what it points to."""
    library = Library(has_variables=True).compiled(_Writer().f)
    name = ctypes.create_string_buffer(b"run")
    fields = struct.pack("PPiP", ctypes.addressof(name), library.address, _FAST_CALL, 0)
    definition = ctypes.create_string_buffer(fields)
    # A function reads its definition as it is freed, which may be after this module has gone.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(definition))
    return definition, name, library


class _Writer:
    def __init__(self) -> None:
        self.f = f = Function("ptr @run(ptr %held, ptr %arguments, i64 %count)")
        self._refuse_if(f("icmp ne i64 %count, 2"), is_entered=False)
        first = _call(f, "ptr", "PyTuple_GetItem", "ptr %held", "i64 0")
        self._plan = plan = _call(f, "ptr", "PyByteArray_AsString", f"ptr {first}")
        # There is one scratch memory. A second thread that comes meanwhile takes the slow way.
        was_busy = f(f"atomicrmw xchg ptr {plan}, i64 1 acquire")
        self._refuse_if(f(f"icmp ne i64 {was_busy}, 0"), is_entered=False)
        block, self._scratch = (f.load("ptr", f.at(plan, at)) for at in (8, 16))
        inputs, outputs = (f.load("i64", f.at(plan, at)) for at in (24, 32))
        self._read(f.at(plan, _HEADER.size), inputs)
        f.do(f"call void {block}(ptr {self._scratch}, i64 1)")
        after = f.at(f.at(plan, _HEADER.size), f(f"mul i64 {inputs}, {_INPUT.size}"))
        self._leave(self._write(after, outputs, inputs))

    def _read(self, entries: str, count: str) -> None:
        f = self.f
        case, ignores = (f.load("ptr", f.at("%arguments", at)) for at in (0, 8))
        self._refuse_if(self._is_not(self._type_of(case), dict))
        found = f.variable("i64", "0")
        with f.loop(count) as i:
            entry = f.at(entries, f(f"mul i64 {i}, {_INPUT.size}"))
            given = self._get(case, f.load("ptr", entry))
            number = f.variable("double", double(math.nan))
            with f.when(f(f"icmp ne ptr {given}, null")):
                f.store("i64", f(f"add i64 {f.load('i64', found)}, 1"), found)
                with f.when(self._is_not(given, None)):
                    self._convert(entry, given, number)
            slot = f.at(self._scratch, f(f"mul i64 {i}, {NUMBER_SLOT}"))
            f.store(NUMBERS, spread(f, f.load("double", number)), slot)
        size = _call(f, "i64", "PyDict_Size", f"ptr {case}")
        has_others = f(f"icmp ne i64 {size}, {f.load('i64', found)}")
        self._refuse_if(f(f"and i1 {has_others}, {self._is_not(ignores, True)}"))

    def _convert(self, entry: str, given: str, number: str) -> None:
        f, kind = self.f, self._type_of(given)
        low, high = (f.load("double", f.at(entry, at)) for at in (16, 24))
        with f.when(self._is(kind, float)):
            f.store("double", _call(f, "double", "PyFloat_AsDouble", f"ptr {given}"), number)
        with f.when(self._is(kind, int)):
            overflow = f.variable("i32")
            whole = _call(
                self.f, "i64", "PyLong_AsLongLongAndOverflow", f"ptr {given}", f"ptr {overflow}"
            )
            self._refuse_if(f(f"icmp ne i32 {f.load('i32', overflow)}, 0"))
            f.store("double", f(f"sitofp i64 {whole} to double"), number)
        value = f.load("double", number)
        is_low, is_high = (
            f(f"fcmp ult double {value}, {low}"),
            f(f"fcmp ugt double {value}, {high}"),
        )
        is_gap = f(f"and i1 {self._is(kind, float)}, {f(f'fcmp uno double {value}, {value}')}")
        scale = f.load("double", f.at(entry, 32))
        whole = f(f"call double @llvm.rint.f64(double {f(f'fmul double {value}, {scale}')})")
        is_finer = f(f"fcmp one double {f(f'fdiv double {whole}, {scale}')}, {value}")
        is_outside = f(f"or i1 {f(f'or i1 {is_low}, {is_high}')}, {is_finer}")
        with f.when(f(f"xor i1 {is_outside}, {is_gap}")):
            known = self._get(f.load("ptr", f.at(entry, 8)), kind)
            self._refuse_if(f(f"icmp eq ptr {known}, null"))
            listed = _call(f, "ptr", "PyObject_GetItem", f"ptr {known}", f"ptr {given}")
            with f.when(f(f"icmp eq ptr {listed}, null")):  # Such as Ctrl-C.
                self._leave("null")
            self._refuse_if(self._is(listed, None), listed)
            f.store("double", _call(f, "double", "PyFloat_AsDouble", f"ptr {listed}"), number)
            _call(f, "void", "Py_DecRef", f"ptr {listed}")

    def _write(self, entries: str, count: str, leaves: str) -> str:
        f, results = self.f, _call(self.f, "ptr", "PyDict_New")
        self._refuse_if(f(f"icmp eq ptr {results}, null"))
        with f.loop(count) as i:
            entry = f.at(entries, f(f"mul i64 {i}, {_OUTPUT.size}"))
            key, values = f.load("ptr", entry), f.load("ptr", f.at(entry, 8))
            slot = f(f"mul i64 {f(f'add i64 {leaves}, {i}')}, {NUMBER_SLOT}")
            number = f.load("double", f.at(self._scratch, slot))
            has_key = f(f"icmp ne ptr {key}, null")
            is_set = f(f"fcmp une double {number}, 0.0")
            self._refuse_if(f(f"icmp ugt i1 {is_set}, {has_key}"), results)
            with f.when(has_key):
                value = self._object(number, values, f.load("i64", f.at(entry, 16)), results)
                status = _call(
                    self.f, "i32", "PyDict_SetItem", *(f"ptr {x}" for x in (results, key, value))
                )
                _call(f, "void", "Py_DecRef", f"ptr {value}")
                self._refuse_if(f(f"icmp ne i32 {status}, 0"), results)
        return results

    def _object(self, number: str, values: str, count: str, results: str) -> str:
        """A new reference to the result that a float stands for."""
        f = self.f
        value, is_known = f.variable("ptr", _pointer(None)), f(f"fcmp ord double {number}, 0.0")
        is_float = f(f"and i1 {is_known}, {f(f'icmp eq ptr {values}, null')}")
        with f.when(is_float):
            made = _call(f, "ptr", "PyFloat_FromDouble", f"double {number}")
            self._refuse_if(f(f"icmp eq ptr {made}, null"), results)
            f.store("ptr", made, value)
        with f.when(f(f"xor i1 {is_float}, true")):
            with f.when(is_known):
                code = f(f"freeze i64 {f(f'fptosi double {number} to i64')}")
                self._refuse_if(f(f"icmp uge i64 {code}, {count}"), results)
                f.store(
                    "ptr",
                    _call(f, "ptr", "PyTuple_GetItem", f"ptr {values}", f"i64 {code}"),
                    value,
                )
            _call(f, "void", "Py_IncRef", f"ptr {f.load('ptr', value)}")
        return f.load("ptr", value)

    def _refuse_if(self, condition: str, owned: str = "null", is_entered: bool = True) -> None:
        f = self.f
        with f.when(condition):
            _call(f, "void", "PyErr_Clear")
            _call(f, "void", "Py_DecRef", f"ptr {owned}")
            _call(f, "void", "Py_IncRef", f"ptr {_pointer(None)}")
            self._leave(_pointer(None)) if is_entered else f.give(f"ptr {_pointer(None)}")

    def _leave(self, result: str) -> None:
        """Return, and let the next caller have the scratch memory."""
        self.f.do(f"store atomic i64 0, ptr {self._plan} release, align 8")
        self.f.give(f"ptr {result}")

    def _get(self, mapping: str, key: str) -> str:
        return _call(self.f, "ptr", "PyDict_GetItem", f"ptr {mapping}", f"ptr {key}")

    def _type_of(self, thing: str) -> str:
        """The thing itself keeps its type alive."""
        kind = _call(self.f, "ptr", "PyObject_Type", f"ptr {thing}")
        _call(self.f, "void", "Py_DecRef", f"ptr {kind}")
        return kind

    def _is(self, thing: str, other: object) -> str:
        return self.f(f"icmp eq ptr {thing}, {_pointer(other)}")

    def _is_not(self, thing: str, other: object) -> str:
        return self.f(f"icmp ne ptr {thing}, {_pointer(other)}")


def take_objects(objects: Column, positions: Column) -> Column:
    """`objects.take(positions, mode="clip")` for positions that are bytes, in half the time.

    Equal copies of a text take turns, as each update of one's reference count waits for the last.
    """
    copies = [f"{x} "[:-1] if type(x) is str else x for x in objects.repeat(_COPIES)]
    table = np.array(copies, object).reshape(-1, _COPIES).take(np.arange(256), 0, mode="clip")
    taken, positions = np.empty(len(positions), object), np.ascontiguousarray(positions, np.uint8)
    _taker()(*map(address_of, (table, positions, taken)), len(taken))
    return taken


@compiled_once
def _taker() -> Callable[..., None]:
    f = Function("void @take(ptr %table, ptr %positions, ptr %taken, i64 %count)")
    with f.loop("%count") as i:
        position = f(f"zext i8 {f.load('i8', f.at('%positions', i))} to i64")
        turn = f(f"urem i64 {i}, {_COPIES}")
        entry = f(f"getelementptr [{_COPIES} x ptr], ptr %table, i64 {position}, i64 {turn}")
        chosen = f.load("ptr", entry)
        _call(f, "void", "Py_IncRef", f"ptr {chosen}")
        # The cell holds None, which is never freed and so need not be released.
        f.store("ptr", chosen, f(f"getelementptr ptr, ptr %taken, i64 {i}"))
    f.give()
    prototype = ctypes.PYFUNCTYPE(None, *[ctypes.c_void_p] * 3, ctypes.c_int64)
    return Library().compiled(f).callable(prototype)


def _call(f: Function, result: str, name: str, *arguments: str) -> str:
    """Call a function of CPython's."""
    address = ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value
    call = f"call {result} inttoptr (i64 {address} to ptr)({', '.join(arguments)})"
    if result != "void":
        return f(call)
    f.do(call)
    return ""


def _pointer(thing: object) -> str:
    return f"inttoptr (i64 {id(thing)} to ptr)"
