"""Time `plan.run` beside pyAgrum on a folder of networks, and print a Markdown table.

    python benchmarks/batch.py FOLDER [NAME...]

Each side has one thread. A draw observes a random fifth of the variables, with values sampled from
the network, and asks for every other marginal. No time is reported unless the answers agree.
"""

import argparse
import graphlib
import statistics
import time
from pathlib import Path

import numpy as np
import pyagrum

import bnlang

DRAWS = 3
REPEATS = 5
OBSERVED_SHARE = 0.2
SECONDS_A_TIMING = 0.1
MOST_ROWS = 100_000
MOST_ANSWER_BYTES = 2**27


def sample(model, rows, chance):
    """Each variable's codes, drawn parents first."""
    parents = {name: variable.parents for name, variable in model.variables.items()}
    codes = {}
    for name in graphlib.TopologicalSorter(parents).static_order():
        bounds = model.variables[name].table.cumsum(axis=-1)[tuple(codes[p] for p in parents[name])]
        codes[name] = (chance.random((rows, 1)) * bounds[..., -1:] > bounds).sum(axis=1)
    return codes


def for_pyagrum(model):
    """Built in memory, because its BIF reader keeps only single precision."""
    network = pyagrum.BayesNet()
    for name, variable in model.variables.items():
        network.add(pyagrum.RangeVariable(name, "", 0, len(variable.states) - 1))
    for name, variable in model.variables.items():
        for parent in reversed(variable.parents):
            network.addArc(parent, name)
        network.cpt(name).fillWith(variable.table.ravel().tolist())
    return network


class Peer:
    """One engine for all rows, so that its junction tree is built once."""

    def __init__(self, network, plan):
        self.engine = pyagrum.LazyPropagation(network)
        self.engine.setNumberOfThreads(1)
        self.observed = [network.idFromName(name) for name in plan.observed]
        self.targets = [network.idFromName(name) for name in plan.targets]
        self.engine.setEvidence(dict.fromkeys(self.observed, 0))

    def posteriors(self, row):
        for node, code in zip(self.observed, row, strict=True):
            self.engine.chgEvidence(node, code)
        self.engine.makeInference()
        return [self.engine.posterior(node) for node in self.targets]


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def one_draw(model, network, chance):
    """Seconds a row for us and for pyAgrum, and seconds to compile."""
    names = list(model.variables)
    count = max(1, round(OBSERVED_SHARE * len(names)))
    observed = [names[i] for i in chance.choice(len(names), count, replace=False)]
    width = sum(len(variable.states) for variable in model.variables.values())
    sampled = sample(model, min(MOST_ROWS, MOST_ANSWER_BYTES // (8 * width)), chance)
    codes = np.stack([sampled[name] for name in observed], axis=1)

    start = time.perf_counter()
    plan = model.compile(observed=observed)
    ours = plan.run(codes[:64], threads=1).probabilities
    compiling = time.perf_counter() - start

    peer = Peer(network, plan)
    for row in range(3):
        theirs = np.concatenate([each.toarray() for each in peer.posteriors(codes[row].tolist())])
        np.testing.assert_allclose(ours[row], theirs, rtol=0, atol=1e-9)

    our_pace = seconds(lambda: plan.run(codes[:256], threads=1)) / 256
    batch = codes[: max(256, int(10 * SECONDS_A_TIMING / our_pace))]
    their_pace = seconds(lambda: peer.posteriors(codes[3].tolist()))
    rows = codes[: max(2, int(SECONDS_A_TIMING / their_pace))].tolist()
    our_times, their_times = [], []
    for _ in range(REPEATS):
        our_times.append(seconds(lambda: plan.run(batch, threads=1)) / len(batch))
        their_times.append(seconds(lambda: [peer.posteriors(row) for row in rows]) / len(rows))
    return statistics.median(our_times), statistics.median(their_times), compiling


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="holds NAME.bif or NAME.bif.gz files")
    parser.add_argument("names", nargs="*", help="the default is all")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print("| Network | bnlang, µs a row | pyAgrum, µs a row | Ratio | Compiling, s |")
    print("|---|--:|--:|--:|--:|")
    ratios = []
    for path in sorted(arguments.folder.glob("*.bif*")):
        name = path.name.partition(".")[0]
        if arguments.names and name not in arguments.names:
            continue
        model = bnlang.load(path)
        network, chance = for_pyagrum(model), np.random.default_rng(arguments.seed)
        draws = [one_draw(model, network, chance) for _ in range(DRAWS)]
        ours, theirs, _ = sorted(draws, key=lambda draw: draw[1] / draw[0])[DRAWS // 2]
        compiling = statistics.median(draw[2] for draw in draws)
        ratios.append(theirs / ours)
        microseconds = float(f"{ours * 1e6:.3g}")
        cells = f"{microseconds:,g} | {theirs * 1e6:,.0f} | {ratios[-1]:,.0f} | {compiling:.2f}"
        print(f"| {name} | {cells} |", flush=True)
    mean = statistics.geometric_mean(ratios)
    print(f"\nGeometric mean {mean:,.0f}, least {min(ratios):,.0f}; pyAgrum {pyagrum.__version__}.")


if __name__ == "__main__":
    main()
