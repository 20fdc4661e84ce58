"""Slopes, held to finite differences of enumerated answers; information, to its definition."""

import json
import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

import bnlang
from bnlang import loads
from tests.support import EXAMPLES, model_of, naive_bayes, random_network, worlds

STEP = 1e-6


def enumerated(network, asked, seen, intervened=()):
    cases = [(x, p) for x, p in worlds(network, intervened) if seen.items() <= x.items()]
    return sum(p for x, p in cases if asked.items() <= x.items()) / sum(p for _, p in cases)


def moved(network, name, cell, step):
    table = np.array(network[name].table)
    row, value = table[cell[:-1]], table[cell]
    others = row * (np.arange(len(row)) != cell[-1])
    if not others.any():
        others = 1.0 * (np.arange(len(row)) != cell[-1])
    row[:] = others / others.sum() * (1 - value - step)
    row[cell[-1]] = value + step
    return network.extended([replace(network[name], definition=table)])


@pytest.mark.parametrize("seed", range(16))
def test_each_cell_of_random_models(seed):
    chance = np.random.default_rng(seed)
    network = random_network(chance, 4, 3, 2, single=0)
    likeliest, _ = max(worlds(network), key=lambda pair: pair[1])
    first, *others = likeliest.items()
    asked, seen = dict([first]), dict(others[: seed % 3])
    intervened = list(seen)[: seed % 2]
    given = [f"do({x} = s{i})" if x in intervened else f"{x} = s{i}" for x, i in seen.items()]
    question = f"P({first[0]} = s{first[1]}{' | ' * bool(given)}{', '.join(given)})"
    found = {each.number: each for each in model_of(network).sensitivity(question).numbers}
    answer = enumerated(network, asked, seen, intervened)
    for name, variable in network.variables.items():
        for cell in np.ndindex(variable.table.shape):
            case = ", ".join(f"{x} = s{i}" for x, i in zip(variable.parents, cell, strict=False))
            own = found.pop(f"P({name} = s{cell[-1]}{' | ' * bool(case)}{case})")
            low, high = (
                enumerated(moved(network, name, cell, step), asked, seen, intervened)
                for step in (-STEP, STEP)
            )
            assert own.slope == approx((high - low) / (2 * STEP), rel=1e-6, abs=1e-8)
            assert own.elasticity == approx(own.slope * variable.table[cell] / answer)
    assert not found


WRITTEN = """param sens = {}
table test(hit) < true: hit; false: {} >
X[0] < {} >
for t in 1..3 {{
  X[t] | X[t-1] < true: {}; false: {} >
  Y[t] | X[t] ~ test(sens)
}}
Z: {{a, b, c}} | X[1], X[3] <
  true, _ : a = {}, b = _
  else    : 0.2, 0.3, 0.5
>
"""


def test_a_number_that_is_written_once_moves_everywhere():
    numbers, question = [0.85, 0.15, 0.4, 0.7, 0.25, 0.35], "P(X[2] | Y[1], not Y[3], Z = a)"
    found = loads(WRITTEN.format(*numbers)).sensitivity(question).numbers
    for index, line in enumerate([1, 2, 3, 5, 5, 9]):
        low, high = (
            loads(WRITTEN.format(*(x + step * (i == index) for i, x in enumerate(numbers))))
            for step in (-STEP, STEP)
        )
        (own,) = [each for each in found if (each.value, each.line) == (numbers[index], line)]
        assert own.slope == approx(
            (high.query(question) - low.query(question)) / 2 / STEP, rel=1e-5
        )


def test_a_slope_at_zero_survives():
    (slope,) = loads("A < 0 >").sensitivity("P(A)").numbers
    assert (slope.slope, slope.elasticity) == (1, None)


def test_slopes_under_underflow():
    given = ", ".join("not " * (i >= 400) + f"C{i}" for i in range(800))
    found = {
        x.number: x.slope for x in loads(naive_bayes(800)).sensitivity(f"P(Cause | {given})")[1]
    }
    assert found["P(Cause = true)"] == approx(1)
    assert found["P(C0 = true | Cause = true)"] == approx(0.3 * 0.7 / 0.9)


@pytest.mark.parametrize("rate", [0, 1e-30, 1e-9, 1e-7, 0.5, 1])
def test_a_parameter_of_any_size(rate):
    model = loads(f"param f = {rate}; A < f >; B < 0.2 >; C = A or B; Unfitted < ? >")
    slopes = {each.number: each.slope for each in model.sensitivity("P(C)").numbers}
    assert slopes["param f"] == approx(0.8, rel=1e-6)


def test_a_parameter_that_cannot_move_alone_has_no_slope():
    numbers = loads("param a = 0.2; S: 1..3 < a, 0.3, 0.5 >").sensitivity("P(S = 1)").numbers
    assert [each.slope for each in numbers if each.number == "param a"] == [None]


def test_a_parameter_that_counts_steps_has_no_slope():
    model = loads("param n = 3\nfor i in 1..n { X[i] < 0.5 > }")
    assert [x.slope for x in model.sensitivity("P(X[1])").numbers if "param" in x.number] == [None]


@pytest.mark.parametrize("seed", range(12))
def test_information_is_by_its_definition(seed):
    network = random_network(np.random.default_rng(seed), 5, 3, zeros=0, single=0)
    target, seen, *others = network.variables
    found = model_of(network).sensitivity(f"P({target} | {seen} = s0)").observations
    assert [each.bits for each in found] == sorted((each.bits for each in found), reverse=True)
    cases = [(world, p) for world, p in worlds(network) if world[seen] == 0]

    def entropy(*names):
        totals = Counter()
        for world, p in cases:
            totals[tuple(world[name] for name in names)] += p / sum(p for _, p in cases)
        return -sum(p * math.log2(p) for p in totals.values())

    wanted = {x: entropy(x) + entropy(target) - entropy(x, target) for x in others}
    assert dict(found) == approx(wanted, abs=1e-12)


@pytest.mark.parametrize(
    "question", ["P(*)", "argmax(*)", "1 - P(Alarm)", "independent(Alarm, Burglary)"]
)
def test_only_one_probability_has_slopes(burglary, question):
    with pytest.raises(bnlang.ModelError):
        burglary.sensitivity(question)


def test_the_command(bnc):
    arguments = "sensitivity", EXAMPLES / "burglary.bn", "P(JohnCalls | Alarm)"
    record = json.loads(bnc(*arguments, "--observed", "MaryCalls", "--json").out)
    first = record["numbers"][0]
    assert (first["value"], first["slope"], first["elasticity"]) == approx((0.9, 1, 1))
    assert "0.90" in (EXAMPLES / "burglary.bn").read_text().splitlines()[first["line"] - 1]
    assert record["observations"] == [{"variable": "MaryCalls", "bits": 0}]
    assert "P(JohnCalls = true | Alarm = true)" in bnc(*arguments).out
