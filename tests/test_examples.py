"""The larger examples, against formulas that use none of the compiler."""

import csv
import itertools
import math
import runpy
from statistics import NormalDist

import numpy as np
import pytest

import bnlang
from tests.support import EXAMPLES

OUTBREAK = EXAMPLES / "outbreak"
SCRIPT = runpy.run_path(str(OUTBREAK / "population.py"))


def diagnosis_by_hand(low, high, crp=None):
    """The posterior of (cold, flu, pneumonia), given a cough and a temperature in one bin."""
    joint = {}
    for case in itertools.product((0, 1), (0, 1), range(3)):
        cold, flu, lung = case
        prior = (0.9, 0.1)[cold] * (0.97, 0.03)[flu] * (0.99, 0.004, 0.006)[lung]
        cough = 1 - 0.95 * 0.4**cold * 0.3**flu * 0.1 ** (lung > 0)
        fever = 1 - 0.99 * 0.9**cold * 0.2**flu * (1, 0.4, 0.1)[lung]
        hot, well = (
            n.cdf(high) - n.cdf(low) for n in (NormalDist(38.7, 0.6), NormalDist(36.8, 0.3))
        )
        lab = NormalDist(*((4.6, 0.6) if lung == 2 else (2.8, 0.7) if lung or flu else (0.5, 0.9)))
        density = lab.pdf(math.log(crp)) / crp if crp else 1
        joint[case] = prior * cough * (fever * hot + (1 - fever) * well) * density
    return {case: weight / sum(joint.values()) for case, weight in joint.items()}


def outbreak_by_hand(rows):
    """The posterior of each (time, place), from rows like those of cluster.csv."""
    logs = {("never", 0): math.log(1 - 1e-4)}
    logs |= dict.fromkeys(itertools.product(SCRIPT["ONSET"], range(1, 101)), math.log(1e-4 / 300))
    for home, age, sex, day, respiratory, count in rows:
        daily = 0.0005 if age < 6 else 0.0012 if sex == "male" else 0.0010
        usual = 1 - 3 * daily if day == "never" else daily * (0.15 if respiratory else 0.85)
        for time, onset in SCRIPT["ONSET"].items():
            ill = 0.02 * onset[SCRIPT["DAYS"].index(day)] * (0.9 if respiratory else 0.1)
            exposed = (1 - 0.02 * (1 - onset[0])) * usual + ill * (day != "never")
            logs[time, home] += count * math.log(exposed / usual)
    total = np.logaddexp.reduce(list(logs.values()))
    return {case: math.exp(log - total) for case, log in logs.items()}


def cluster_rows():
    _, *rows = csv.reader((OUTBREAK / "cluster.csv").read_text().splitlines())
    return [(int(z), int(a), sex, day, r == "true", int(n)) for z, a, sex, day, r, n in rows]


def assert_outbreak(model, rows):
    found, wanted = model.query("P(Time, Place)"), outbreak_by_hand(rows)
    found = {(time, place): found[time][str(place)] for time, place in wanted}
    assert found == pytest.approx(wanted, rel=1e-7, abs=1e-300)


@pytest.mark.parametrize("crp", [None, 0.5, 15, 120])
def test_diagnosis(crp):
    found = bnlang.load(EXAMPLES / "diagnosis.bn").marginals(
        {"Cough": True, "Temp": 39.4, "CRP": crp}
    )
    posterior = diagnosis_by_hand(39, math.inf, crp)
    wanted = [sum(p for case, p in posterior.items() if case[2] == lung) for lung in range(3)]
    assert list(found["Pneumonia"].values()) == pytest.approx(wanted, rel=1e-9)


def test_the_small_outbreak(bnc):
    model = bnlang.load(OUTBREAK / "outbreak.bn").with_data({"Person": OUTBREAK / "cluster.csv"})
    assert_outbreak(model, cluster_rows())
    finished = bnc("test", OUTBREAK / "outbreak.bn", "--data", f"Person={OUTBREAK / 'cluster.csv'}")
    assert finished.out.endswith("4 passed, 0 failed\n")


@pytest.mark.parametrize("release", [None, (7, "today"), (42, "yesterday"), (100, "day_before")])
def test_a_release_among_1_400_000_people(release):
    people = SCRIPT["population"](1_400_000, 0, release)
    model = bnlang.load(OUTBREAK / "outbreak.bn").with_data({"Person": people})
    assert_outbreak(model, people.group_by(people.columns).len().rows())
    if release is None:
        assert model.query("P(Release)") < 1e-4
    elif release[1] != "today":  # too few are ill on the first day to be sure
        assert model.query(f"P(Place = {release[0]}, Time = {release[1]})") > 0.99


def test_the_credit_model_is_fitted_and_scores_fresh_rows(tmp_path):
    runpy.run_path(str(EXAMPLES / "credit" / "lending.py"))["main"](tmp_path)
    truth, fitted = map(bnlang.load, (EXAMPLES / "credit/borrowers.bn", tmp_path / "fitted.bn"))
    for name, variable in truth.variables.items():
        assert fitted.variables[name].table == pytest.approx(variable.table, abs=0.04)
    rows = list(csv.DictReader((tmp_path / "scored.csv").read_text().splitlines()))
    risks = [float(row["P(Default=true)"]) for row in rows if row["LatePayments"] == "1"]
    assert len(rows) == 10_000 and risks == pytest.approx([0.15] * len(risks), abs=0.02)
