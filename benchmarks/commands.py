"""Whole commands, start-up included, beside scripts that do the same with other tools."""

import subprocess
import sys
import tempfile
from pathlib import Path

import draws
import numpy as np
from timing import BNC, process, processes_in_turns

import bnlang

BURGLARY = Path(__file__).parent.parent / "examples/burglary.bn"
CALLS = "{'JohnCalls': 'true', 'MaryCalls': 'true'}"
PYAGRUM = f"""
import sys, pyagrum
print(pyagrum.getPosterior(pyagrum.loadBN(sys.argv[1]), target='Burglary', evs={CALLS})[1])
"""
PGMPY = f"""
import sys
from pgmpy.inference import VariableElimination
from pgmpy.readwrite import BIFReader
engine = VariableElimination(BIFReader(sys.argv[1]).get_model())
print(engine.query(['Burglary'], {CALLS}, show_progress=False).values[1])
"""
# It writes the very numbers that scoring adds, which it finds ready in a file of their own.
POLARS = """
import sys, polars
polars.read_csv(sys.argv[1]).hstack(polars.read_ipc(sys.argv[2])).write_csv(sys.argv[3])
"""
ROWS, TARGET = 10**6, "HYPOVOLEMIA"


def cold_start():
    """Seconds for us, a pyAgrum script and a pgmpy script."""
    with tempfile.TemporaryDirectory() as folder:
        bnlang.load(BURGLARY).save(bif := Path(folder, "burglary.bif"))
        commands = [[*BNC, "query", BURGLARY, "P(Burglary | JohnCalls, MaryCalls)"]]
        commands += [[sys.executable, "-c", script, bif] for script in (PYAGRUM, PGMPY)]
        for command in commands:
            process(command)
            printed = subprocess.check_output(command, stderr=subprocess.DEVNULL)
            assert abs(float(printed.split()[-1]) - 0.2841718354) < 1e-6
        return [seconds for seconds, _ in processes_in_turns(*commands, repeats=15)]


def scoring(alarm):
    """Seconds and peak MiB: for us, for Polars, and for us on ten times the rows."""
    import polars as pl
    from peers import PyAgrum

    model = bnlang.load(alarm)
    codes = draws.sample(model, ROWS, np.random.default_rng(0))
    del codes[TARGET]
    table = pl.DataFrame({x: pl.Series(model.variables[x].states)[codes[x]] for x in codes})
    with tempfile.TemporaryDirectory() as folder:
        short, long, added, ours, theirs = (
            Path(folder, name) for name in ("1.csv", "10.csv", "added", "ours.csv", "theirs.csv")
        )
        table.write_csv(short)
        pl.concat([table] * 10, rechunk=False).write_csv(long)
        score = [*BNC, "score", alarm, "--targets", TARGET, "-o", ours]
        process([*score, short])
        scores, peer = pl.read_csv(ours)[:, table.width :], PyAgrum(model)
        for row in range(0, ROWS, ROWS // 100):
            (wanted,) = peer.values({name: int(codes[name][row]) for name in codes}, [TARGET])
            np.testing.assert_allclose(scores.row(row)[:-1], wanted, rtol=0, atol=1e-9)
        scores.write_ipc(added)
        copy = [sys.executable, "-c", POLARS, short, added, theirs]
        return [*processes_in_turns([*score, short], copy, repeats=7), process([*score, long])]
