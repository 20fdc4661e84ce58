"""Time whole `bnc` commands on large models, and print a Markdown table. Needs Linux.

python benchmarks/scale.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLES = Path(__file__).parent.parent / "examples"
BNC = [sys.executable, "-m", "bnlang.cli"]
READ_AND_GROUP = "import sys, polars; t = polars.read_csv(sys.argv[1]); t.group_by(t.columns).len()"


def measure(command):
    """Seconds and peak MiB."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def compare(commands, repeats):
    """The two commands take turns, and each figure is a median."""
    runs = [[measure(command) for command in commands.values()] for _ in range(repeats)]
    medians = [
        list(map(statistics.median, zip(*each, strict=True))) for each in zip(*runs, strict=True)
    ]
    for name, (seconds, memory) in zip(commands, medians, strict=True):
        print(f"| {name} | {seconds:.2f} | {memory:,.0f} |")
    first, second = medians
    print(
        f"| **Ratio** | **{second[0] / first[0]:.1f}** | **{second[1] / first[1]:.1f}** |",
        flush=True,
    )


def outbreak(folder):
    people, example = folder / "people.csv", EXAMPLES / "outbreak"
    measure([sys.executable, example / "population.py", people, "--release", "42", "yesterday"])
    questions = ["P(Release)", "P(Time)", "P(Place)", "--data", f"Person={people}"]
    commands = {
        "Polars reads and groups 1.4 million rows": [sys.executable, "-c", READ_AND_GROUP, people],
        "`bnc query` finds the outbreak in them": [
            *BNC,
            "query",
            example / "outbreak.bn",
            *questions,
        ],
    }
    compare(commands, repeats=7)


def chain():
    query = [*BNC, "query", EXAMPLES / "umbrella.bn", "P(* | Umbrella[*])", "--set"]
    compare(
        {f"Smoothing {days:,} days": [*query, f"days={days}"] for days in (10**4, 10**5)}, repeats=3
    )


if __name__ == "__main__":
    print("| Work | Seconds | Peak MiB |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        outbreak(Path(name))
    chain()
