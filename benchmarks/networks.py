"""The work that is timed on one network. Each function gives our seconds and the peer's.

None gives a time unless the answers agree.
"""

import contextlib
import gzip
import itertools
import statistics
import tempfile
from functools import partial
from pathlib import Path

import draws
import numpy as np
from peers import CompiledKnowledge, Pgmpy, PyAgrum
from timing import Unfinished, in_a_process, in_turns, seconds, timed

import bnlang

DRAWS = 3
SECONDS_A_TIMING = 0.2
FEWEST_ROWS, MOST_ROWS, MOST_ANSWER_BYTES = 256, 1_000_000, 2**27
CALLS_BEFORE, CALLS_TIMED = 20, 15
PGMPY_TARGETS = 3
BARE_CALLS, SECONDS_FOR_A_CIRCUIT = 20_000, 45


class Subject:
    def __init__(self, source, seed):
        """`source` is a file, or the text of a model."""
        self.source, self.chance = source, np.random.default_rng(seed)
        self.model = self.load()
        width = sum(len(variable.states) for variable in self.model.variables.values())
        rows = max(FEWEST_ROWS, min(MOST_ROWS, MOST_ANSWER_BYTES // (8 * width)))
        self.sampled = draws.sample(self.model, rows, self.chance)
        self.draws = [draws.draw(self.sampled, self.chance) for _ in range(DRAWS)]

    def load(self):
        return (bnlang.load if isinstance(self.source, Path) else bnlang.loads)(self.source)

    def quicker_pyagrum(self, cases):
        """Whichever of its two junction-tree engines answers some (known, targets) sooner."""

        def pace(peer):
            peer.posteriors(*cases[0])
            return seconds(lambda: [peer.posteriors(*case) for case in cases[1:]])

        lazy, other = PyAgrum(self.model), PyAgrum(self.model, "ShaferShenoyInference")
        to_beat = pace(lazy)
        with contextlib.suppress(Unfinished):
            if in_a_process(lambda: pace(other), 1 + 3 * to_beat) < to_beat:
                return other
        return lazy

    def plan(self, draw):
        return self.model.compile(draw.targets, draw.observed)

    def batch(self, draw):
        """A warm plan, enough rows for a timing, and their answers."""
        plan, codes = self.plan(draw), draw.codes[:FEWEST_ROWS]
        plan.run(codes, threads=1)
        timings = SECONDS_A_TIMING / seconds(lambda: plan.run(codes, threads=1))
        codes = draw.codes[: FEWEST_ROWS * max(1, round(2 * timings))]
        return plan, codes, plan.run(codes, threads=1).probabilities


def median_pair(pairs):
    return sorted(pairs, key=lambda pair: pair[1] / pair[0])[len(pairs) // 2]


def median_draw(work):
    return lambda subject: median_pair([work(subject, draw) for draw in subject.draws])


def agree(ours, theirs, tolerance=1e-9):
    flat = (np.concatenate(each, axis=None) for each in (ours, theirs))
    np.testing.assert_allclose(*flat, rtol=0, atol=tolerance)


def every_value(marginals):
    return [list(distribution.values()) for distribution in marginals.values()]


def quicker_for(subject, draw):
    return subject.quicker_pyagrum([(draw.known(row), draw.targets) for row in range(3)])


def rows_for_the_peer(peer, draw, answers):
    """As many rows as pyAgrum answers in one timing, each checked against `answers(row)`."""
    rows, spent = [], 0
    while len(rows) < 2 or (spent < SECONDS_A_TIMING and len(rows) < 200):
        rows.append(draw.known(len(rows)))
        theirs, taken = timed(lambda: peer.values(rows[-1], draw.targets))
        agree(answers(len(rows) - 1), theirs)
        spent += taken
    return rows


def against_pyagrum(subject, draw, peer):
    plan, codes, answers = subject.batch(draw)
    rows = rows_for_the_peer(peer, draw, lambda row: [answers[row]])
    ours, theirs = in_turns(
        lambda: plan.run(codes, threads=1),
        lambda: [peer.posteriors(row, draw.targets) for row in rows],
        repeats=3,
    )
    return ours / len(codes), theirs / len(rows)


@median_draw
def lazy(subject, draw):
    return against_pyagrum(subject, draw, PyAgrum(subject.model))


@median_draw
def batch(subject, draw):
    return against_pyagrum(subject, draw, quicker_for(subject, draw))


@median_draw
def gaps(subject, draw):
    draw = draw.with_gaps(subject.chance)
    return against_pyagrum(subject, draw, quicker_for(subject, draw))


@median_draw
def threads(subject, draw):
    plan, codes, answers = subject.batch(draw)
    agree([plan.run(codes, threads=2).probabilities], [answers], tolerance=0)
    two, one = in_turns(*(partial(plan.run, codes, threads) for threads in (2, 1)))
    return two / len(codes), one / len(codes)


@median_draw
def one_row(subject, draw):
    plan, peer = subject.plan(draw), quicker_for(subject, draw)
    for row in range(CALLS_BEFORE):
        plan.marginals(draw.evidence(subject.model, row))
    rows = rows_for_the_peer(
        peer, draw, lambda row: every_value(plan.marginals(draw.evidence(subject.model, row)))
    )
    named = [draw.evidence(subject.model, row) for row in range(len(rows))]

    def each(answer, cases):
        return lambda: all(map(answer, cases))

    times = in_turns(
        each(lambda evidence: every_value(plan.marginals(evidence)), named),
        each(lambda known: peer.values(known, draw.targets), rows),
        repeats=3,
    )
    return tuple(time / len(rows) for time in times)


def new_evidence(subject):
    """Each call is a draw of its own, and is timed once."""
    model, pairs = subject.load(), []
    few = {name: codes[:FEWEST_ROWS] for name, codes in subject.sampled.items()}
    calls = [draws.draw(few, subject.chance) for _ in range(CALLS_BEFORE + CALLS_TIMED)]
    peer = subject.quicker_pyagrum([(draw.known(0), draw.targets) for draw in calls[:8]])
    for call, draw in enumerate(calls):
        evidence, known = draw.evidence(model, call), draw.known(call)
        ours, our_time = timed(lambda evidence=evidence: every_value(model.marginals(evidence)))
        if call >= CALLS_BEFORE:
            targets = [name for name in model.variables if name not in known]
            theirs, their_time = timed(partial(peer.values, known, targets))
            agree(ours, theirs)
            pairs.append((our_time, their_time))
    return median_pair(pairs)


def pgmpy(subject):
    """It is timed on a few targets, and its time is scaled up to all of them."""
    peer = Pgmpy(subject.model)

    def work(subject, draw):
        plan, codes, _ = subject.batch(draw)
        targets, known = draw.targets[:PGMPY_TARGETS], draw.known(0)
        marginals = plan.marginals(draw.evidence(subject.model, 0))
        agree(every_value(marginals)[:PGMPY_TARGETS], peer.values(known, targets))
        ours, theirs = in_turns(
            lambda: plan.run(codes, threads=1), lambda: peer.values(known, targets), repeats=1
        )
        return ours / len(codes), theirs * len(draw.targets) / len(targets)

    return median_draw(work)(subject)


def checked_circuit(subject, draw, settings):
    """Some of compiled-knowledge's compilers give an empty circuit for some networks."""
    peer = CompiledKnowledge(subject.model, draw, *settings)
    answers = subject.plan(draw).run(draw.codes[:64], threads=1).probabilities
    for row in range(3):
        agree([answers[row]], [peer.flat_values(draw.known(row))])
    return peer


def best_settings(subject, kernels, measure):
    """Those that are right and measure least on the first draw."""
    found = {}
    for settings in itertools.product(CompiledKnowledge.ORDERS, kernels):
        with contextlib.suppress(Unfinished):
            found[settings] = in_a_process(
                lambda x=settings: measure(checked_circuit(subject, subject.draws[0], x)),
                SECONDS_FOR_A_CIRCUIT,
            )
    if not found:
        raise Unfinished("no compiler gave a right circuit in time")
    return min(found, key=found.get)


def bare_kernel(subject):
    def pace(peer):
        return in_turns(peer.bare_calls(BARE_CALLS)[0])[0]

    def work(subject, draw):
        plan, codes, _ = subject.batch(draw)
        peer = checked_circuit(subject, draw, settings)  # it owns the machine code
        calls = peer.bare_calls(BARE_CALLS)
        ours, theirs, calling = in_turns(lambda: plan.run(codes, threads=1), *calls, repeats=9)
        return ours / len(codes), (theirs - calling) / BARE_CALLS

    settings = best_settings(subject, CompiledKnowledge.KERNELS, pace)
    return median_draw(work)(subject)


def compiling(subject):
    """Ours is planning, lowering and 64 rows. Theirs is by its quickest right compiler."""

    def afresh(draw):
        model = subject.load()
        return seconds(lambda: model.compile(draw.targets, draw.observed).run(draw.codes[:64], 1))

    def work(subject, draw):
        ours = statistics.median(afresh(draw) for _ in range(3))
        return ours, checked_circuit(subject, draw, settings).compile_seconds

    kernels = [CompiledKnowledge.QUICKEST_TO_COMPILE]
    settings = best_settings(subject, kernels, lambda peer: peer.compile_seconds)
    return median_draw(work)(subject)


@contextlib.contextmanager
def unpacked(subject):
    with tempfile.TemporaryDirectory() as folder:
        path, data = Path(folder, "model.bif"), subject.source.read_bytes()
        path.write_bytes(gzip.decompress(data) if subject.source.suffix == ".gz" else data)
        yield path


def load_bif(subject):
    import pyagrum

    with unpacked(subject) as path:
        theirs = pyagrum.loadBN(str(path))
        for name, variable in subject.model.variables.items():
            axes = [name, *variable.parents[::-1]]
            agree([variable.table], [theirs.cpt(name).reorganize(axes).toarray()], 1e-5)
        return in_turns(lambda: bnlang.load(path), lambda: pyagrum.loadBN(str(path)))


def load_bn(subject):
    with unpacked(subject) as path:
        source = path.with_suffix(".bn")
        subject.model.save(source)
        for name, variable in bnlang.load(source).variables.items():
            agree([variable.table], [subject.model.variables[name].table], 1e-12)
        return in_turns(lambda: bnlang.load(source), lambda: bnlang.load(path))
