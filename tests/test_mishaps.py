"""When the world goes wrong: a clear message, the right status, and no file lost or spoilt."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import bnlang
from bnlang.cli import output
from bnlang.engine import native
from tests.support import EXAMPLES, grid

resource = pytest.importorskip("resource")

BNC = [sys.executable, "-m", "bnlang.cli"]
WRITERS = {
    "out.bnp": "compile m.bn",
    "out.xdsl": "compile m.bn",
    "out.c": "compile m.bn",
    "out.html": "compile m.bn",
    "out.png": "draw m.bn",
    "out.csv": "score m.bn rows.csv",
    "out.parquet": "sample m.bn -n 5000",
    "out.bn": "fit open.bn rows.csv",
    "out.bif": "reorder m.bn MaryCalls",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(EXAMPLES / "burglary.bn", "m.bn")
    Path("open.bn").write_text("# A long comment.\n" * 20 + "JohnCalls < ? >")
    Path("rows.csv").write_text("JohnCalls\n" + "yes\nno\n" * 50)


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("out", WRITERS)
def test_a_full_disk_leaves_the_old_file(bnc, out):
    Path(out).write_text("old")
    before, limits = contents(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
    try:
        done = bnc(*WRITERS[out].split(), "-o", out)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert done.status == 1 and "cannot write this file" in done.err
    assert contents() == before


@pytest.mark.parametrize("out", WRITERS)
def test_a_missing_or_read_only_folder(bnc, out, monkeypatch):
    done = bnc(*WRITERS[out].split(), "-o", f"absent/{out}")
    assert done.status == 1 and "no such file or directory" in done.err

    def refusing(path, mode="r", *rest, opener=Path.open, **options):
        if "r" not in mode:  # as for any user but root, who may be running this
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        return opener(path, mode, *rest, **options)

    monkeypatch.setattr(Path, "open", refusing)
    done = bnc(*WRITERS[out].split(), "-o", out)
    assert done.status == 1 and "cannot write this file: permission denied" in done.err


@pytest.mark.parametrize("command", ["query m.bn", "sample m.bn -n 100000", "score m.bn rows.csv"])
@pytest.mark.parametrize("mishap", ["full", "closed"])
def test_standard_output_fails(command, mishap):
    if mishap == "full" and not Path("/dev/full").exists():
        pytest.skip("needs /dev/full")
    reading, writing = os.pipe()
    os.close(reading)
    with Path("/dev/full" if mishap == "full" else os.devnull).open("wb") as full:
        out = full if mishap == "full" else writing
        done = subprocess.run(
            [*BNC, *command.split()], stdout=out, stderr=subprocess.PIPE, text=True
        )
    os.close(writing)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert ("No space left" in done.stderr) == (mishap == "full")


@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_ctrl_c_while_writing(out):
    before = contents()
    job = subprocess.Popen(
        [*BNC, "sample", "m.bn", "-n", str(10**11), "-o", out],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while job.poll() is None and not any(x.stat().st_size for x in Path().glob(".bnlang*")):
        time.sleep(0.01)
    job.send_signal(signal.SIGINT)
    assert b"Traceback" not in job.communicate(timeout=60)[1]
    assert (job.returncode, contents()) == (130, before)


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_during_a_native_run_leaves_the_plan_sound(threads, monkeypatch):
    plan = bnlang.loads(grid(10)).compile(["G0_0"], [f"G9_{column}" for column in range(10)])
    codes = np.random.default_rng(0).integers(2, size=(200_000, 10))
    wanted, calls, packed = plan.run(codes[:64]).probabilities, [], native.Native._packed

    def interrupting(*arguments):
        calls.append(None)
        if len(calls) == 3:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return packed(*arguments)

    monkeypatch.setattr(native, "_WORK_PER_CALL", 1)
    monkeypatch.setattr(native.Native, "_packed", interrupting)
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        plan.run(codes, threads)
    signal.signal(signal.SIGINT, earlier)
    assert len(calls) < len(codes) / 32 / 2
    np.testing.assert_array_equal(plan.run(codes[:64]).probabilities, wanted)


def test_many_threads_make_every_kind_of_call_on_one_model():
    model = bnlang.load("m.bn")
    plan = model.compile(["Burglary", "Alarm"], ["JohnCalls", "MaryCalls"])
    calls = [
        lambda: plan.argmax([[1, 1], [0, -1]] * 20).codes.tolist(),
        lambda: plan.run([[1, 1], [0, -1]] * 20).probabilities.round(12).tolist(),
        lambda: model.sample(100, "Alarm", seed=1).rows(),
        lambda: model.draw("JohnCalls").svg,
        lambda: model.sensitivity("P(Burglary | Alarm)"),
        lambda: model.explain("P(Burglary | JohnCalls)"),
    ]
    with ThreadPoolExecutor(16) as pool:
        found = list(pool.map(lambda call: call(), calls * 10))
    assert found == [call() for call in calls] * 10


def parents(count):
    names = ", ".join(f"X[{i}]" for i in range(1, count + 1))
    return f"for i in 1..{count} {{ X[i] < 0.5 > }}\nY | {names} < else: 0.5 >"


PAST_A_LIMIT = {
    "variables": ("for i in 1..1000001 { X[i] < 0.5 > }", "P(*)"),
    "turns": ("A < 0.5 >; for i in 1..4000 { for j in 1..4000 { } }", "P(*)"),
    "states": ("X: 1..65537 < uniform >", "P(*)"),
    "table": (parents(24), "P(*)"),
    "parents": (parents(61), "P(*)"),
    "model": (
        "A: 1..4096 < uniform >; for i in 1..9 { X[i]: 1..4096 | A < else: uniform > }",
        "P(*)",
    ),
    "joint": ("for i in 1..21 { X[i]: 0..1 < uniform > }", "P(X[*])"),
    "nesting": (f"A < {'(' * 5000}0.5{')' * 5000} >", "P(*)"),
    "plan": (grid(40), "P(G39_39)"),
}


@pytest.mark.parametrize(("source", "question"), PAST_A_LIMIT.values(), ids=PAST_A_LIMIT)
def test_each_limit_refuses_within_a_cap_on_memory_and_time(source, question):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    Path("m.bn").write_text(source)
    done = subprocess.run(
        [*BNC, "query", "m.bn", question],
        capture_output=True,
        text=True,
        preexec_fn=cap,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )
    assert done.returncode == 1 and "the limit" in done.stderr


FORMULAS = (
    '"=1+1": {"=cmd|x", "@SUM(A1)", "-ve", "+", -1} < uniform >; B | "=1+1" < "-ve": 1; else: 0 >'
)


def test_our_text_is_no_formula_and_reads_back(bnc):
    Path("m.bn").write_text(FORMULAS)
    bnc("sample", "m.bn", "-n", 200, "--seed", 0, "-o", "rows.csv")
    rows = pl.read_csv("rows.csv", infer_schema=False)
    assert set(rows["'=1+1"]) == {"'=cmd|x", "'@SUM(A1)", "'-ve", "+", "-1"}
    scored = pl.read_csv(bnc("score", "m.bn", "rows.csv", "--targets", "B").out.encode())
    assert (scored["P(B=true)"] == scored["B"]).all()


def test_text_from_parquet_is_no_formula_either(bnc):
    pl.DataFrame({"Alarm": [True] * 2, "@note": ["=1+1", "-5"]}).write_parquet("rows.parquet")
    lines = bnc("score", "m.bn", "rows.parquet").out.splitlines()
    assert [line.split(",")[1] for line in lines] == ["'@note", "'=1+1", "-5"]


def test_a_terminal_sees_slow_work_and_then_a_clean_line(bnc, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(output, "_SECONDS_UNREMARKED", 0)
    load = bnlang.load
    monkeypatch.setattr(bnlang, "load", lambda *x, **y: time.sleep(0.2) or load(*x, **y))
    err = bnc("query", "m.bn").err
    assert "reading m.bn ... 0 s\r" in err and err.endswith("\x1b[K")
