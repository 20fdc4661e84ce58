"""Sampling, the most probable explanation and EM. Each gives our seconds and the peer's."""

import contextlib
import itertools
import math
import statistics
import time
import warnings

import draws
import numpy as np
from networks import CALLS_BEFORE, DRAWS, SECONDS_A_TIMING, agree, median_draw, median_pair
from peers import Pgmpy, PyAgrum
from report import duration
from timing import Unfinished, in_turns, seconds

import bnlang

SAMPLED_CELLS = 20_000_000
EXPLAINED_ROWS, MOST_DRAWS = 1000, 60
FITTED_ROWS, BLANK_SHARE, ITERATIONS = 1000, 0.2, 6


def sampling(subject, theirs):
    """Each side's frequencies are within six standard errors of the marginals."""
    model = subject.model
    rows = SAMPLED_CELLS // len(model.variables)
    ours, marginals = model.sample(rows, seed=0), model.marginals()
    for columns in ({x.name: x.to_physical() for x in ours}, theirs(rows)()):
        for name, codes in columns.items():
            shares = np.bincount(np.asarray(codes, int), minlength=len(marginals[name])) / rows
            agree([shares], [list(marginals[name].values())], 3 / math.sqrt(rows))
    times = in_turns(lambda: model.sample(rows, seed=1), lambda: theirs(rows), repeats=3)
    return [each / rows for each in times]


def sample_pyagrum(subject):
    return sampling(subject, PyAgrum(subject.model).sample)


def sample_pgmpy(subject):
    return sampling(subject, Pgmpy(subject.model).sample)


def log_joint(model, codes):
    cells = (
        x.table[tuple(codes[y] for y in (*x.parents, x.name))] for x in model.variables.values()
    )
    return math.fsum(map(math.log, cells))


def explaining(subject, draw, peer):
    """Explanations may tie, so it is their probabilities that must agree."""
    plan, codes = subject.plan(draw), draw.codes[:EXPLAINED_ROWS]
    found, rows, began = plan.argmax(codes).codes, [], time.perf_counter()
    while len(rows) < 2 or time.perf_counter() < began + SECONDS_A_TIMING:
        ours = dict(zip(draw.targets, found[len(rows)], strict=True))
        rows.append(known := draw.known(len(rows)))
        both = ours, peer.explanation(known, draw.targets)
        agree(*([log_joint(subject.model, known | each)] for each in both))
    return plan, codes, rows, lambda: [peer.explanation(row, draw.targets) for row in rows]


def explain_in_batches(subject, draw, peer):
    plan, codes, rows, answer = explaining(subject, draw, peer)
    ours, theirs = in_turns(lambda: plan.argmax(codes), answer, repeats=3)
    return ours / len(codes), theirs / len(rows)


def where_pyagrum_finishes(work):
    """Its `mpe` fails on most draws, with "Empty tensor", so we seek three where it does not."""

    def search(subject):
        import pyagrum

        peer, pairs = PyAgrum(subject.model), []
        few = {name: codes[:EXPLAINED_ROWS] for name, codes in subject.sampled.items()}
        for _ in range(MOST_DRAWS):
            draw = draws.draw(few, subject.chance)
            with contextlib.suppress(pyagrum.FatalError):
                peer.explanation(draw.known(0), draw.targets)
                pairs.append(work(subject, draw, peer))
            if len(pairs) == DRAWS:
                break
        if pairs:
            return median_pair(pairs)
        plan = subject.plan(draw)
        ours = in_turns(lambda: plan.argmax(draw.codes))[0] / len(draw.codes)
        raise Unfinished(
            f"pyAgrum failed on {MOST_DRAWS} draws; a row of a batch takes us {duration(ours)}"
        )

    return search


explain_pyagrum = where_pyagrum_finishes(explain_in_batches)


@median_draw
def explain_pgmpy(subject, draw):
    return explain_in_batches(subject, draw, Pgmpy(subject.model))


@where_pyagrum_finishes
def explain_one(subject, draw, peer):
    plan, codes, rows, answer = explaining(subject, draw, peer)
    for row in range(CALLS_BEFORE):
        plan.argmax(codes[row : row + 1])
    times = in_turns(lambda: [plan.argmax(codes[i : i + 1]) for i in range(len(rows))], answer)
    return [each / len(rows) for each in times]


class _Enough(Exception):
    pass


def our_iteration(model, codes):
    """The median time between iterations. The first, which also compiles, is left out."""
    lines = (
        f"{x.name}: 0..{len(x.states) - 1}{' | ' * bool(x.parents)}{', '.join(x.parents)} < ? >"
        for x in model.variables.values()
    )
    stamps = []

    def progress(iteration, _):
        stamps.append(time.perf_counter())
        if iteration > ITERATIONS:
            raise _Enough

    table = {name: np.where(own < 0, np.nan, own) for name, own in codes.items()}
    with contextlib.suppress(_Enough):
        bnlang.loads("\n".join(lines), threads=1).fit(table, progress=progress)
    return statistics.median(b - a for a, b in itertools.pairwise(stamps))


def their_iteration(fit):
    """The difference between two runs leaves out reading the data and starting."""
    with warnings.catch_warnings(action="ignore"):
        return seconds(lambda: fit(2)) - seconds(lambda: fit(1))


def em_pyagrum(subject):
    codes = draws.sample(subject.model, FITTED_ROWS, subject.chance)
    blank = {name: subject.chance.random(FITTED_ROWS) < BLANK_SHARE for name in codes}
    codes = {name: np.where(blank[name], -1, own) for name, own in codes.items()}
    ours = our_iteration(subject.model, codes)
    return ours, their_iteration(PyAgrum(subject.model).fitter(codes))


def em_pgmpy(subject):
    """Its EM drops each row that has a gap, so here one variable is hidden instead."""
    parents = [parent for each in subject.model.variables.values() for parent in each.parents]
    codes = draws.sample(subject.model, FITTED_ROWS, subject.chance)
    del codes[hidden := statistics.mode(parents)]
    ours = our_iteration(subject.model, codes)
    return ours, their_iteration(Pgmpy(subject.model).fitter(codes, hidden))
