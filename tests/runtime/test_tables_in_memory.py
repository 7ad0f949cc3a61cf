import pickle
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rulelang

from support.cases import ROOT, as_table, plain

RULES = rulelang.loads("""input size: 0..100  input kind: {small, "x-large"}  input on: bool
output double = size * 2
output fits = size <= 0.4 and on
output label: {mini, other} default=other
if kind = small then label := mini""")
NET = RULES.compile()
TABLE = {"size": [0.4, None, 7.0], "kind": ["small", "x-large", None], "on": [True, None, False]}
EXPECTED = {
    "double": [0.8, None, 14],
    "fits": [True, None, False],
    "label": ["mini", "other", None],
}


def cells(table):
    return {
        name: [plain(getattr(c, "as_py", lambda c=c: c)()) for c in table[name]]
        for name in EXPECTED
    }


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_the_same_kind_comes_back(kind):
    table = kind(TABLE)
    out = NET.run(table)
    assert type(out) is type(table)
    assert cells(out) == EXPECTED


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(TABLE).convert_dtypes(),
        pd.DataFrame(TABLE).astype({"kind": "category", "size": "float32"}),
        pd.DataFrame(TABLE).astype(object),
        pl.DataFrame(TABLE).cast({"kind": pl.Categorical, "size": pl.Float32}),
        pa.concat_tables([pa.table(TABLE)[:1], pa.table(TABLE)[1:]]),
        pa.table(TABLE | {"size": [Decimal("0.400"), None, Decimal(7)]}),
        {name: pd.Series(column) for name, column in TABLE.items()},
        {
            " SIZE": ["0.4", "NA", " 7"],
            "Kind": np.array(["SMALL ", "x-large", ""]),
            "on": np.array([1, np.nan, 0]),
        },
        TABLE
        | {
            "size": np.ma.masked_equal([0.4, -1, 7], -1),
            "on": ("Yes", pd.NA, "no"),
            "other": [1, 2, 3],
        },
    ],
)
def test_column_types_and_spellings(table):
    assert cells(NET.run(table)) == EXPECTED


def test_pandas_keeps_its_index():
    assert list(NET.run(pd.DataFrame(TABLE, index=[9, 4, 4])).index) == [9, 4, 4]


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame])
def test_no_rows(kind):
    assert len(NET.run(kind({name: [] for name in TABLE}))["label"]) == 0


@pytest.mark.parametrize(
    ("name", "cell", "message"),
    [
        ("size", 101.0, "101 is outside 0..100"),
        ("size", float("inf"), "not a finite number"),
        ("size", "big", "'big' is not a number"),
        ("size", True, "true is not a number"),
        ("size", 10**400, "not a finite number"),
        ("size", "1,234", "could mean 1234 or 1.234"),
        ("kind", "smal", "did you mean 'small'"),
        ("kind", ["small"], "not a single value"),
        ("on", 2, "2 is not true or false"),
    ],
)
def test_a_bad_value_is_refused_by_both_back_ends(name, cell, message):
    with pytest.raises(rulelang.CaseError, match=f"'{name}': .*{message}"):
        RULES.run({name: cell})
    with pytest.raises(rulelang.CaseError, match=f"row 2.*column '{name}': .*{message}"):
        NET.run(as_table(RULES, [{}, {name: cell}]))


def test_a_missing_column_is_refused_unless_it_is_meant():
    table = {"sise": [1.0], "kind": ["small"], "on": [True]}
    with pytest.raises(rulelang.CaseError, match="'size'; did you mean 'sise'"):
        NET.run(table)
    assert NET.run(table, missing=["size"])["label"][0] == "mini"
    assert NET.run(table, goals=["label"])["label"][0] == "mini"


def test_malformed_tables_and_unknown_goals():
    for table in (
        TABLE | {"on": [True]},
        {"size": 1.0},
        [1, 2],
        TABLE | {"Size": [1] * 3, "size ": [1] * 3, "size": "abc"},
    ):
        with pytest.raises(rulelang.CaseError):
            NET.run(table)
    with pytest.raises(KeyError, match="did you mean 'label'"):
        NET.run(TABLE, goals=["lable"])


def test_extra_keys_of_a_case_can_be_ignored():
    assert RULES.run({"size": np.float32(1), "note": "x"}, extra="ignore")["double"] == 2


@pytest.mark.parametrize("example", ["pump", "fan"])
def test_chunks_and_threads_change_nothing(example):
    rules = rulelang.load(ROOT / "examples" / f"{example}.rules")
    small = pd.read_csv(ROOT / "examples" / f"{example}.csv")
    (name,), net = rules.outputs, pickle.loads(pickle.dumps(rules.compile()))
    large = small.loc[np.arange(300_007) % len(small)]
    expected = net.run(small)[name].loc[large.index]
    with ThreadPoolExecutor(2) as pool:
        for out in pool.map(lambda threads: net.run(large, threads=threads), [1, 2]):
            assert out[name].equals(expected)


def test_sliced_logic_agrees_with_the_interpreter():
    draw = np.random.default_rng(0)
    lines = [f"if x{i} > 0.5 then v0_{i} := a else v0_{i} := b" for i in range(4)]
    for layer in range(1, 12):
        for i in range(4):
            p, q, r = (f"v{layer - 1}_{each}" for each in draw.integers(4, size=3))
            lines.append(
                f"if {p} = a and {q} = b then v{layer}_{i} := a"
                f" else if {r} = b then v{layer}_{i} := a else v{layer}_{i} := b"
            )
    rules = rulelang.loads(
        "output v11_0: {a, b}\n"
        + "\n".join(lines)
        + "\noutput rest = v11_1 = a or v11_2 = a or v11_3 = a"
        + "".join(f" or v{k}_{i} = a and false" for k in range(11) for i in range(4))
    )
    cases = [
        {f"x{i}": draw.choice([0.0, 1.0, 0.0, 1.0, None]) for i in range(4)} for _ in range(101)
    ]
    expected = [rules.run(case)["v11_0"] for case in cases]
    assert list(rules.compile().run(as_table(rules, cases * 999))["v11_0"]) == expected * 999


def test_a_cell_reads_the_same_whatever_holds_it():
    assert RULES.run({"size": np.float32(0.4), "on": True})["fits"] is True
    long = rulelang.loads('if id = "4111111111111111111" then y').compile()
    assert long.run(pl.DataFrame({"id": [4111111111111111111, None]}))["y"].to_list() == [
        True,
        None,
    ]
    with pytest.raises(rulelang.CaseError, match="not a number"):
        NET.run(TABLE | {"size": np.arange(3).astype("timedelta64[ns]")})
    with pytest.raises(rulelang.CaseError, match="row 2"):
        rulelang.loads("input c: {1, 2}  output y = c").compile().run({"c": [1, True]})


def test_a_repeated_name_matters_only_if_it_is_an_inputs():
    notes = pd.DataFrame([[1, 2]] * 3, columns=["note", "note"])
    frame = pd.concat([notes, pd.DataFrame(TABLE)], axis=1)
    arrow = pa.table([[1] * 3, [2] * 3, *TABLE.values()], names=list(frame.columns))
    assert cells(NET.run(frame)) == cells(NET.run(arrow)) == EXPECTED
    with pytest.raises(rulelang.CaseError, match="several columns could be 'size'"):
        NET.run(frame.rename(columns={"note": "size"}))


def test_enums_and_the_gaps_of_other_libraries():
    from decimal import Decimal
    from enum import Enum

    job, grade = Enum("Job", {"PAID": "salaried"}, type=str), Enum("Grade", {"TOP": "salaried"})
    cells = [job.PAID, grade.TOP, np.ma.masked, np.datetime64("NaT", "s"), Decimal("sNaN")]
    rules = rulelang.loads("if job = salaried then ok")
    expected = [True, True, None, None, None]
    assert [rules.run({"job": cell})["ok"] for cell in cells] == expected
    assert list(rules.compile().run({"job": cells})["ok"]) == expected


def test_a_column_is_read_as_its_cells_are():
    floats = np.random.default_rng(0).uniform(-3e5, 3e5, 300).astype(np.float32)
    copy = rulelang.loads("input x: number  output y = x")
    assert list(copy.compile().run({"x": floats})["y"]) == [float(str(x)) for x in floats]
    copy = rulelang.loads("input x: {...}  output y = x")
    assert list(copy.compile().run({"x": [1, True, 1.0]})["y"]) == ["1", "true", "1"]


def test_bins_and_periods_are_read_as_pandas_writes_them():
    net = rulelang.loads('input a: {"(0, 4]", "2024-01", ...}  output y = a').compile()
    bins = pd.Series(pd.cut([1, 5, np.nan], [0, 4, 10]))
    months = pd.Series(pd.PeriodIndex(["2024-01", "2024-02", None], freq="M"))
    for column, texts in ((bins, ["(0, 4]", "(4, 10]"]), (months, ["2024-01", "2024-02"])):
        assert list(net.run({"a": column})["y"]) == [*texts, None]
        assert list(net.run(column.to_frame("a"))["y"][:2]) == texts


@pytest.mark.parametrize("library", ["dict", "pandas", "polars"])
def test_a_result_is_decoded_among_many_codes_of_other_variables(library):
    rules = rulelang.loads(
        "input ref: text  input n: number  output grade: {0, 1, ungraded}  output same = ref\n"
        "if n < 5 then grade := 0 else grade := 1"
    )
    refs = [None, *(f"{i:05}" for i in range(501, 1001))]
    table = {"ref": refs, "n": [19.99, 0.5, None] * 167}
    table = table if library == "dict" else pytest.importorskip(library).DataFrame(table)
    results = rules.compile().run(table)
    grades, same = ([x if x == x else None for x in results[name]] for name in ("grade", "same"))
    assert same == refs
    assert grades == ([1, 0, None] if library == "dict" else ["1", "0", None]) * 167


def test_a_given_list_is_no_goal():
    net = rulelang.loads("input xs: list of number  output total = sum(xs)").compile()
    with pytest.raises(rulelang.CaseError, match="'xs' is a list that the table gives"):
        net.run({"xs": [[19.99]]}, ["xs"])
