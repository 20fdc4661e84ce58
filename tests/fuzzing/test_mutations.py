"""A quick, seeded taste of what `guided.py` does at length."""

import random

import pytest

from tests.fuzzing.inputs import KINDS, attempt, mutated, seeds


def test_a_plan_may_not_give_an_integer_another_value(tmp_path):
    description = seeds("bnp")[1]
    assert not attempt("bnp", description.replace(b'"high"', b'"65537"'), tmp_path)


@pytest.mark.parametrize("kind", KINDS)
def test_the_only_outcomes_are_a_result_and_our_own_error(kind, tmp_path):
    chance = random.Random(0)
    assert all(attempt(kind, seed, tmp_path) for seed in seeds(kind))
    changed = (mutated(kind, chance.choice(seeds(kind)), chance) for _ in range(150))
    assert {attempt(kind, data, tmp_path) for data in changed} == {True, False}
