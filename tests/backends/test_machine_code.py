"""Machine code gives the interpreter's bits, from any column, and reads nothing outside one."""

import ctypes
import mmap
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import pyarrow as pa
import pytest

import rulelang
from rulelang.backends.evaluator import Evaluator
from rulelang.backends.llvm import library, schedule, stages
from rulelang.ir.operations import Op
from rulelang.ir.units import Subgraph

from support.cases import as_table, plain
from support.generated import Model

JOBS = ["civil", "self-employed", "a job whose name is longer than two pieces", "é", "00501"]
TEXT = f"""input n: -100..100  input b: bool  input job: {{{", ".join(f'"{j}"' for j in JOBS)}}}
output m = n * 1.1  output c = not b  output same = job"""
LENGTHS = [*range(19), 255, 256, 257, 2051]


@pytest.fixture
def compiled(monkeypatch):
    monkeypatch.setattr(Evaluator, "_price", -1)


@pytest.fixture(scope="module")
def net():
    net = rulelang.loads(TEXT).compile()
    for _ in range(9):
        net.run({"n": [1], "b": [True], "job": ["civil"]})
    return net


def cells(count, gaps):
    draw = random.Random(count)
    choices = {"n": range(100), "b": (True, False), "job": JOBS}
    return {
        name: [None if gaps and draw.random() < 0.2 else draw.choice(own) for _ in range(count)]
        for name, own in choices.items()
    }


def check(net, table, lists):
    out = net.run(table)
    out = out if isinstance(out, dict) else pa.table(out).to_pydict()
    assert list(map(plain, out["m"])) == [n if n is None else n * 11 / 10 for n in lists["n"]]
    assert list(out["c"]) == [b if b is None else not b for b in lists["b"]]
    assert list(out["same"]) == lists["job"]


def at_the_edge(data):
    """A copy of some bytes that ends just before a page which may not be read."""
    size = -(-len(data) // mmap.PAGESIZE) * mmap.PAGESIZE + mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    guard = ctypes.c_void_p(memory.ctypes.data + size)
    assert ctypes.CDLL(None).mprotect(guard, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    memory[size - len(data) : size] = np.frombuffer(data, np.uint8)
    return memory[size - len(data) : size]


needs_mprotect = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")


@needs_mprotect
@pytest.mark.parametrize("text", [pa.string(), pa.large_string(), pa.string_view()])
@pytest.mark.parametrize("number", [pa.float64(), pa.int8(), pa.uint16(), pa.int64()])
def test_arrow_columns_of_every_length_with_nulls_and_offsets(net, text, number):
    for count in LENGTHS:
        lists, columns, skipped = cells(count, gaps=count % 3), {}, count % 11
        for (name, own), kind in zip(lists.items(), (number, pa.bool_(), text), strict=True):
            whole = pa.array([None] * skipped + own, kind)
            buffers = [b if b is None else pa.py_buffer(at_the_edge(b)) for b in whole.buffers()]
            columns[name] = pa.Array.from_buffers(kind, len(whole), buffers)[skipped:]
        check(net, columns, lists)


@needs_mprotect
@pytest.mark.parametrize("step", [1, 3, -1])
@pytest.mark.parametrize("number", ["f8", "i4", "u8", ">f8", "f4"])
def test_numpy_columns_that_are_strided_or_read_only(net, step, number):
    for count in LENGTHS:
        lists, columns = cells(count, gaps=False), {}
        for (name, own), kind in zip(lists.items(), (number, "?", "U44"), strict=True):
            spread = np.repeat(np.array(own, kind), abs(step))[:: np.sign(step)]
            columns[name] = at_the_edge(spread.tobytes()).view(kind)[::step]
            columns[name].flags.writeable = False
        check(net, columns, lists)


def test_chunks_dictionaries_objects_and_frames(net):
    lists = cells(9001, gaps=True)
    chunked = {
        name: pa.chunked_array([pa.array(own)[:cut], pa.array(own)[cut:]])
        for (name, own), cut in zip(lists.items(), (1, 4099, 7777), strict=True)
    }
    check(net, pa.table(chunked), lists)
    check(net, chunked | {"job": chunked["job"].dictionary_encode()}, lists)
    check(net, {name: np.array(own, object) for name, own in lists.items()}, lists)
    check(net, pytest.importorskip("polars").DataFrame(lists), lists)


@pytest.mark.parametrize("row", [0, 255, 4999])
@pytest.mark.parametrize(
    ("name", "cell"), [("n", 101), ("n", -(2**62)), ("job", "civi"), ("job", JOBS[2][:-1] + "z")]
)
def test_a_bad_cell_is_found_wherever_it_is(net, name, cell, row):
    lists = cells(5000, gaps=True)
    lists[name][row] = cell
    with pytest.raises(rulelang.CaseError, match=f"row {row + 1} .*column '{name}'"):
        net.run(pa.table(lists))


def test_another_spelling_late_in_a_column_is_read_as_ever(net):
    lists = cells(5000, gaps=False)
    lists["job"][-1] = "civil"
    check(net, pa.table(lists | {"job": [*lists["job"][:-1], " CIVIL "]}), lists)


@pytest.mark.parametrize("seed", range(40))
def test_generated_rules_give_the_same_bits_in_any_schedule(seed, monkeypatch):
    model = Model(seed)
    names, cases = list(model.variables), [model.case() for _ in range(13)]
    rules = rulelang.loads(model.text)
    with monkeypatch.context() as patch:
        patch.setattr(Evaluator, "_price", np.inf)
        expected = [rules.run(case).to_dict(names) for case in cases]
    monkeypatch.setattr(Evaluator, "_price", -1)
    monkeypatch.setattr(schedule, "_LONGEST_STAGE", [7, 1000][seed % 2])
    monkeypatch.setattr(schedule, "_GATES_A_CROSSING", [0, 1000][seed // 2 % 2])
    rules = rulelang.loads(model.text)
    is_exact = not any(unit.kind in (Op.EXP, Op.LOG) for unit in rules.circuit.graph.units)
    columns = rules.compile().run(as_table(rules, cases), goals=names)
    for row, (case, wanted) in enumerate(zip(cases, expected, strict=True)):
        result = rules.run(case)
        for name in names:
            value = wanted["values"][name]
            value = value if is_exact or type(value) is not float else pytest.approx(value, 1e-9)
            assert (result[name], plain(columns[name][row])) == (value, value), model.text
            assert result.status(name) == wanted["status"][name], model.text


@pytest.mark.usefixtures("compiled")
def test_one_case_is_checked_as_in_python_and_leaks_nothing():
    rules = rulelang.loads(TEXT + "  output part: 0..50  if true then part := abs(n) / 1.9")
    case = {"n": 19.99, "b": "yes", "job": "é"}
    expected = dict(rules.run(case))
    assert rules.runner.quickly(case, False) == expected
    for odd in (
        {"n": True},
        {"n": 10**30},
        {"n": 100.5},
        {"n": 99},
        {"job": 7},
        {"b": []},
        {"x": 1},
    ):
        with pytest.raises(rulelang.CaseError):
            rules.run(case | odd)
    assert dict(rules.run(case | {"x": 1, "job": " É"}, extra="ignore")) == expected
    assert rules.run({"n": float("nan"), "b": None}).missing("m") == ["n"]
    result = rules.run(case)
    case["n"] = 99
    assert result.case == {"n": 19.99, "b": True, "job": "é"}
    watched = [case, case["job"], result["same"], float, dict]
    before = list(map(sys.getrefcount, watched)), sys.getallocatedblocks()
    for n in [19.99, 99] * 5000:
        rules.runner.quickly(case | {"n": n}, False)
    assert list(map(sys.getrefcount, watched)) == before[0]
    assert sys.getallocatedblocks() - before[1] < 100


@pytest.mark.usefixtures("compiled")
def test_threads_share_a_rule_base():
    rules = rulelang.loads(TEXT)

    def work(n):
        table = {"n": np.full(100_000, n), "b": np.ones(100_000, bool)}
        singly = {rules.run({"n": n})["m"] for _ in range(2000)}
        return singly | set(rules.compile().run(table, missing=["job"])["m"])

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [{n * 11 / 10} for n in range(8)]


def test_no_text_of_the_rules_reaches_the_code(monkeypatch):
    seen, add = [], library.Library.add
    monkeypatch.setattr(library.Library, "add", lambda self, f: seen.append(f) or add(self, f))
    circuit = rulelang.loads('input `secret name`: {"secret"} output y = `secret name`').circuit
    subgraph = Subgraph([circuit.port("y").status], list(circuit.inputs.values()))
    stages.Code(subgraph)
    assert seen and "secret" not in "".join(map(str, seen))


def test_views_that_share_a_place_in_the_readers_memory_keep_their_own_values():
    names = [f"{stem}{i}" for stem in ("c", "a name of more than 12 bytes ") for i in range(200)]
    listed = ", ".join(f'"{each}"' for each in names)
    net = rulelang.loads(f"input x: {{{listed}}}  output y: {{{listed}}} = x").compile()
    cells = [names[i] for i in np.random.default_rng(0).zipf(1.3, 50_000) % len(names)]
    table = pa.table({"x": pa.array(cells, pa.string_view())})
    assert net.run(table)["y"].to_pylist() == cells


def test_a_long_column_of_objects_holds_one_reference_for_each_cell(compiled):
    net = rulelang.loads('input x: number if x < 19.99 then band := "low cost" else band := dear')
    xs = np.tile([4.95, 19.99, np.nan, 250.0, 0.5], 30_001)
    bands = net.compile().run({"x": xs})["band"]
    assert bands.tolist() == ["low cost", "dear", None, "dear", "low cost"] * 30_001
    word = bands[0]
    cells, held = list(map(id, bands)).count(id(word)), sys.getrefcount(word)
    del bands
    assert held - sys.getrefcount(word) == cells > 10_000


def test_a_case_with_dates_and_reasons_is_decided_in_machine_code(compiled, monkeypatch):
    rules = rulelang.loads("""input born: date  input fee: number places=2  input member: bool
        output adult = add_years(born, 18)  output note = "Pay " + fee
        output why: {young, dear} collect=all
        if born > 2008-01-02 then why := young  if fee > 19.99 and not member then why := dear""")
    rules.run({})
    case = {"born": "29 Feb 2008", "fee": "1,019.90", "member": " No"}
    expected = {"adult": date(2026, 2, 28), "note": "Pay 1019.90", "why": ["young", "dear"]}
    for _ in range(2):
        assert rules.runner.quickly(case, False) == expected
    early = {"born": date(1969, 12, 31), "fee": "n/a", "member": True}
    assert rules.runner.quickly(early, False) == {
        "adult": date(1987, 12, 31),
        "note": None,
        "why": [],
    }
    for bad in ({"born": "2023-02-29"}, {"born": 19782}, {"fee": "19.999"}, {"fee": 19.999}):
        with pytest.raises(rulelang.CaseError):
            rules.run(case | bad)

    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(type(rules.inputs["born"].domain), "read", interrupted)
    with pytest.raises(KeyboardInterrupt):
        rules.runner.quickly(case | {"born": "2001-07-04"}, False)
    assert rules.runner.quickly(case, False) == expected
