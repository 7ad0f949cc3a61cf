import io
import json
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

from support.cases import ROOT, SHARED, needs_shared
from support.command import rulelang

EXAMPLES = ROOT / "examples"
REFUNDS = EXAMPLES / "refunds.rules"


def test_one_case_as_text_and_json():
    assert rulelang("run", REFUNDS, "--set", "days=3", "state=Sealed").stdout.startswith(
        "decision = refund\n"
    )
    document = json.loads(
        rulelang("run", EXAMPLES / "spam.rules", "--set", "links=9", "--json").stdout
    )
    assert document == {
        "values": {"spam": True},
        "status": {"spam": "decided"},
        "probabilities": {"spam": {"false": 0.2, "true": 0.8}},
        "missing": {"spam": ["known_sender", "asks_for_money"]},
    }


def test_a_table_from_standard_input_with_causes_counted():
    done = rulelang(
        "run", REFUNDS, "-", "--missing", "faulty", input="days,state,price,member\n3,opened,1,no\n"
    )
    assert done.stdout == "days,state,price,member,decision,amount\n3,opened,1,no,,\n"
    assert "decision: 1 unknown" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "dyas=3"], "did you mean 'days'"),
        (["--set", "days=-1"], "outside 0..3650"),
        (["--set", "days"], "NAME=VALUE"),
        (["--goal", "decison"], "did you mean 'decision'"),
        (["nowhere.csv"], "cannot read nowhere.csv"),
        ([EXAMPLES / "fan.csv"], "--missing days"),
        ([EXAMPLES / "refunds.csv", "-o", "/nowhere/out.csv"], "cannot write"),
        ([EXAMPLES / "refunds.csv", "-o", REFUNDS], "would write over"),
    ],
)
def test_bad_usage_exits_with_2(arguments, message):
    done = rulelang("run", REFUNDS, *arguments, status=2)
    assert message in done.stderr
    assert done.stdout == ""


def test_check_and_test(tmp_path):
    path = tmp_path / "a.rules"
    path.write_text('input a: 0..1\nif a > 4 then y\ntest "wrong" given a = 1 expect y\n')
    assert "threshold-outside-range" in rulelang("check", path).stdout
    (found,) = json.loads(rulelang("check", path, "--strict", "--json", status=1).stdout)
    assert found.items() >= {"severity": "warning", "line": 2, "column": 8, "witness": None}.items()
    assert (
        "FAILED wrong\n  expected: y\n  found:    y = false"
        in rulelang("test", path, status=1).stdout
    )
    assert "\\x1b" in rulelang("check", "-", input="if \x1b[2J then y", status=1).stdout


def test_the_examples_and_the_library_are_clean():
    files = [EXAMPLES / f"{name}.rules" for name in ("refunds", "fan", "spam", "pump")]
    files += (ROOT / "stdlib_rules").glob("*.rules")
    rulelang("check", "--strict", *files)
    assert rulelang("test", *files).stdout.endswith(" 0 failed\n")


@pytest.fixture
def long_run(tmp_path):
    (tmp_path / "in.csv").write_text("temperature,humidity\n" + "21.5,40\n" * 4_000_000)
    return [sys.executable, "-m", "rulelang", "run", EXAMPLES / "fan.rules", tmp_path / "in.csv"]


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_the_old_file(tmp_path, long_run, interruption):
    (tmp_path / "out.csv").write_text("old")
    with subprocess.Popen(
        [*long_run, "-o", tmp_path / "out.csv"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not any(path.stat().st_size for path in tmp_path.glob(".*.partial")):
            assert process.poll() is None
            time.sleep(0.002)
        process.send_signal(interruption)
        assert b"Traceback" not in process.stderr.read()
    assert (tmp_path / "out.csv").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out.csv"]


def test_a_closed_pipe_is_quiet(long_run):
    with subprocess.Popen(long_run, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert all(b"default=" in line for line in process.stderr.read().splitlines())


def test_a_table_is_not_appended_to_itself(tmp_path):
    path, text = tmp_path / "in.csv", "temperature,humidity\n21.5,40\n"
    path.write_text(text)
    with path.open("a") as output:
        command = [sys.executable, "-m", "rulelang", "run", EXAMPLES / "fan.rules", path]
        assert subprocess.run(command, stdout=output, stderr=subprocess.PIPE).returncode == 2
    assert path.read_text() == text


def counts(text, table, tmp_path):
    (tmp_path / "a.rules").write_text(text)
    path = SHARED / "data" / "tables" / table
    options = {"dtype": str, "keep_default_na": False}
    out = pd.read_csv(io.StringIO(rulelang("run", tmp_path / "a.rules", path).stdout), **options)
    original = pd.read_csv(path, **options)
    assert out[original.columns].equals(original)
    return original, out["verdict"].value_counts().to_dict()


@needs_shared
def test_mushroom_counts_match_pandas(tmp_path):
    text = """if odor not in {almond, anise, none} then verdict := avoid
    else if stalk_root = bulbous then verdict := check else verdict := eat"""
    rows, found = counts(text, "mushroom.csv", tmp_path)
    mild = rows[rows.odor.isin(["almond", "anise", "none"])].stalk_root
    blank, bulbous = (mild == "").sum(), (mild == "bulbous").sum()
    assert found == {
        "avoid": len(rows) - len(mild),
        "": blank,
        "check": bulbous,
        "eat": len(mild) - blank - bulbous,
    }


@needs_shared
def test_adult_counts_match_pandas(tmp_path):
    text = 'if workclass = "Self-emp-inc" and age >= 40 or capital_gain > 7000 then verdict'
    rows, found = counts(text, "adult.csv", tmp_path)
    older, rich = rows.age.astype(int) >= 40, rows.capital_gain.astype(int) > 7000
    true, blank = (
        (rich | (older & (rows.workclass == "Self-emp-inc"))).sum(),
        (~rich & older & (rows.workclass == "")).sum(),
    )
    assert found == {"true": true, "": blank, "false": len(rows) - true - blank}
