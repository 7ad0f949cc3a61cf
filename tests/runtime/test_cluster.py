import os
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest

import rulelang

from support.cases import ROOT, SHARED, approximately, as_table, cases_in
from support.command import rulelang as command
from support.generated import Model

pd = pytest.importorskip("pandas")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

TEXT = """
input x: 0..1000000
input kind: {odd, even}
output double: number
output large: bool
if kind = even then double := 2 * x
if x > 4 then large := true
"""
RULES = rulelang.loads(TEXT)


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    # Even with no dashboard the scheduler serves a health page, by default on every interface.
    health = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, scheduler_kwargs=health, **settings) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def write_tables(folder, files=3, rows=4):
    (folder / "in").mkdir()
    (folder / "r.rules").write_text(TEXT)
    for file in range(files):
        numbers = range(file * rows, (file + 1) * rows)
        lines = "".join(f"0{x},{x},{'odd' if x % 2 else 'even'}\n" for x in numbers)
        (folder / "in" / f"{file:02}.csv").write_text("id,x,kind\n" + lines)
    return sorted((folder / "in").iterdir())


def expected(numbers):
    lines = (
        f"0{x},{x},{'odd,' if x % 2 else f'even,{2 * x}'},{str(x > 4).lower()}\n" for x in numbers
    )
    return "id,x,kind,double,large\n" + "".join(lines)


def cells(column):
    return [None if pd.isna(each) else each for each in column.tolist()]


def check_lazy_answers(client, trials):
    lazy, wanted = [], []
    for rules, cases in trials:
        net, names = rules.compile(), list(rules.program.variables)
        table = pd.DataFrame(as_table(rules, cases))
        lazy.append(net.run(dd.from_pandas(table, npartitions=2), names))
        wanted.append(net.run(table, names))
    for got, own in zip(client.gather(client.compute(lazy)), wanted, strict=True):
        assert list(got) == list(own)
        for name in own:
            assert cells(got[name]) == [approximately(each, 1e-12) for each in cells(own[name])]


def test_the_written_cases_on_the_cluster(client):
    found = cases_in(SHARED / "cases") or cases_in(ROOT / "tests" / "cases")
    given = {}
    for (case,) in (each.values for each in found):
        if not {"error_lines", "case_error"} & case.keys():
            given.setdefault(case["rules"], []).append(case["given"])
    # The network is the same on a worker, so a part of the rule bases will do for a quick run.
    texts = list(given)[:: 1 if "RULELANG_SEEDS" in os.environ else 4]
    check_lazy_answers(client, [(rulelang.loads(text), given[text]) for text in texts])


def test_generated_rule_bases_on_the_cluster(client):
    models = map(Model, range(int(os.environ.get("RULELANG_SEEDS", "6"))))
    check_lazy_answers(
        client, [(rulelang.loads(each.text), [each.case() for _ in range(20)]) for each in models]
    )


def test_a_frame_is_lazy_and_keeps_its_index_and_one_type_for_each_column():
    table = pd.DataFrame({"x": [1, 9, None, None], "kind": "even"}, index=[10, 20, 30, 40])
    calls = []
    lazy = dd.from_map(lambda i: calls.append(i) or table[i : i + 2], [0, 2], meta=table[:0])
    answer = RULES.compile().run(lazy)
    assert isinstance(answer, dd.DataFrame) and not calls
    for number in (0, 1):
        assert dict(answer.partitions[number].compute().dtypes) == dict(answer.dtypes)
    assert list(answer.compute().index) == [10, 20, 30, 40]
    assert cells(answer.compute()["large"]) == [False, True, None, None]
    with pytest.raises(rulelang.CaseError, match="no column is the input 'kind'"):
        RULES.compile().run(lazy[["x"]])


def test_statuses_and_probabilities_are_lazy_too():
    net = rulelang.load(ROOT / "examples" / "pump.rules").compile()
    table, lazy = (each.read_csv(ROOT / "examples" / "pump.csv") for each in (pd, dd))
    assert list(net.status(lazy, "action").compute()) == list(net.status(table, "action"))
    for value, p in net.probabilities(table, "failure").items():
        np.testing.assert_array_equal(net.probabilities(lazy, "failure")[value].compute(), p)


def test_a_bad_cell_in_a_frame_names_its_file_and_row(client, tmp_path):
    paths = write_tables(tmp_path)
    paths[1].write_text("id,x,kind\n1,1,odd\n2,2,evn\n")
    answer = RULES.compile().run(dd.read_csv(paths, include_path_column=True))
    with pytest.raises(rulelang.CaseError, match=r"01.csv, partition 1, row 2 .*'kind': 'evn'"):
        client.compute(answer).result()


@pytest.fixture(params=["here", "on a cluster"])
def scheduler(request):
    return None if request.param == "here" else request.getfixturevalue("client")


def test_many_files_go_to_one_table_or_to_a_file_each(scheduler, tmp_path):
    paths = write_tables(tmp_path)
    (tmp_path / "in" / "_SUCCESS").touch()
    summary = rulelang.run_files(RULES, tmp_path / "in", tmp_path / "all.csv", scheduler=scheduler)
    assert (tmp_path / "all.csv").read_text() == expected(range(12))
    assert (summary.files, summary.rows, summary.statuses["double"]["no rule"]) == (3, 12, 6)
    assert rulelang.run_files(RULES, paths, f"{tmp_path}/out/", scheduler=scheduler) == summary
    assert (tmp_path / "out" / "01.csv").read_text() == expected(range(4, 8))
    pattern = tmp_path / "typed" / "*.parquet"
    rulelang.run_files(RULES, tmp_path / "in" / "*.csv", pattern, scheduler=scheduler)
    assert cells(pd.read_parquet(tmp_path / "typed" / "02.parquet")["double"])[:2] == [16, None]


@pytest.mark.parametrize("output", ["out/", "all.csv"])
def test_a_bad_table_is_named_and_nothing_is_written(scheduler, tmp_path, output):
    paths = write_tables(tmp_path)
    for text, message in (
        ("id,x,kind\n1,1,odd\n2,-2,even\n", r"01.csv: row 2 \(line 3\), column 'x': '-2' is out"),
        ("id,x,knd\n1,1,odd\n", "01.csv: no column is the input 'kind'; did you mean 'knd'"),
    ):
        paths[1].write_text(text)
        with pytest.raises(rulelang.CaseError, match=message) as failure:
            rulelang.run_files(RULES, paths, f"{tmp_path}/{output}", scheduler=scheduler)
        assert str(failure.value).count("01.csv") == 1
        assert sorted(os.listdir(tmp_path)) == ["in", "r.rules"]


def test_tables_are_joined_by_their_headers(tmp_path):
    paths, output = write_tables(tmp_path, 2, 1), tmp_path / "all.csv"
    paths[1].write_text("kind;x;id\nodd;1;01\n")
    rulelang.run_files(RULES, paths, output)
    assert output.read_text() == expected(range(2))
    paths[1].write_text("kind,x,note\nodd,1,01\n")
    with pytest.raises(rulelang.FileError, match=r"differ in their columns \(id, note\)"):
        rulelang.run_files(RULES, paths, output)
    assert output.read_text() == expected(range(2))


def test_no_table_is_written_over_and_none_takes_anothers_place(tmp_path):
    paths = write_tables(tmp_path, 2)
    for output in (tmp_path / "in", paths[1]):
        with pytest.raises(rulelang.FileError, match="is one of the tables to read"):
            rulelang.run_files(RULES, paths, output)
    with pytest.raises(rulelang.FileError, match="would both go to"):
        rulelang.run_files(RULES, [paths[0]] * 2, f"{tmp_path}/out/")
    (tmp_path / "in" / "more").mkdir()
    paths[1].rename(tmp_path / "in" / "more" / "00.csv")
    rulelang.run_files(RULES, tmp_path / "in", f"{tmp_path}/out/")
    assert (tmp_path / "out" / "more" / "00.csv").read_text() == expected(range(4, 8))


def test_the_command_on_a_cluster(client, tmp_path):
    paths = write_tables(tmp_path)
    run = ["run", "r.rules", "in/00.csv", "in/01.csv", "--scheduler", client.scheduler.address]
    done = command(*run, cwd=tmp_path)
    assert done.stdout == expected(range(8))
    assert done.stderr.startswith("8 rows in 2 files\n")
    paths[1].write_text("id,x\n1,1\n")
    done = command(*run, "-o", "out/", cwd=tmp_path, status=2)
    assert "in/01.csv: no column" in done.stderr and "--missing kind" in done.stderr


@pytest.mark.parametrize("output", ["out/", "all.csv"])
def test_a_worker_lost_mid_run_loses_and_repeats_no_row(client, tmp_path, output):
    client.wait_for_workers(2, timeout=60)
    paths, killed = write_tables(tmp_path, 12, 5_000), []
    processes = client.run(os.getpid)

    def kill_a_busy_worker(_):
        busy = [worker for worker, tasks in client.processing().items() if tasks]
        if busy and not killed:
            killed.append(busy[0])
            os.kill(processes[busy[0]], signal.SIGKILL)

    summary = rulelang.run_files(
        RULES, paths, f"{tmp_path}/{output}", scheduler=client, progress=kill_a_busy_worker
    )
    assert killed and summary.rows == 60_000
    written = sorted((tmp_path / "out").iterdir()) if output == "out/" else [tmp_path / output]
    rows = [line for path in written for line in path.read_text().splitlines()[1:]]
    assert rows == expected(range(60_000)).splitlines()[1:]


def test_a_scheduler_that_does_not_answer(tmp_path, monkeypatch):
    monkeypatch.setattr("rulelang.runtime.cluster.workers._CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(rulelang.RulelangError, match="cannot reach a Dask scheduler"):
            rulelang.run_files(RULES, write_tables(tmp_path), scheduler=address)


def test_without_dask_the_message_says_what_to_install(tmp_path):
    write_tables(tmp_path)
    code = "import sys; sys.modules['distributed'] = None; from rulelang.cli import main; main()"
    arguments = [sys.executable, "-c", code, "run", "r.rules", "in", "--scheduler", "unused"]
    done = subprocess.run(arguments, capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, done.stderr.count('pip install "dask')) == (2, 1)
