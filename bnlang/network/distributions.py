"""The named distributions. SciPy is slow to import, so that waits until one is worked out."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnlang.network.domain import Domain, number_text

_Floats = NDArray[np.float64]


class Rule(NamedTuple):
    wording: str
    holds: Callable[[Fraction], bool]


ANY = Rule("under 1e300 in size", lambda x: abs(x) < 10**300)
POSITIVE = Rule("above 0", lambda x: Fraction(1, 10**300) < x < 10**300)
NOT_NEGATIVE = Rule("0 or more", lambda x: 0 <= x < 10**15)
PROBABILITY = Rule("between 0 and 1", lambda x: 0 <= x <= 1)
COUNT = Rule("a whole number, 0 or more", lambda x: x.denominator == 1 and 0 <= x < 10**15)
LOGARITHM = Rule("between -700 and 700", lambda x: abs(x) <= 700)


class Family(NamedTuple):
    parameters: dict[str, Rule]
    is_continuous: bool
    make: Callable[..., Any]  # from `scipy.stats` and the parameters
    support: Callable[..., tuple[Any, Any]] = lambda *_: (0, math.inf)  # from the parameters


FAMILIES = {
    "bernoulli": Family(
        {"p": PROBABILITY}, False, lambda stats, p: stats.bernoulli(p), lambda p: (p == 1, p > 0)
    ),
    "binomial": Family(
        {"n": COUNT, "p": PROBABILITY},
        False,
        lambda stats, n, p: stats.binom(n, p),
        lambda n, p: (n * (p == 1), n * (p > 0)),
    ),
    "poisson": Family(
        {"mean": NOT_NEGATIVE},
        False,
        lambda stats, mean: stats.poisson(mean),
        lambda mean: (0, mean and math.inf),
    ),
    "normal": Family(
        {"mean": ANY, "sd": POSITIVE},
        True,
        lambda stats, *both: stats.norm(*both),
        lambda *_: (-math.inf, math.inf),
    ),
    "lognormal": Family(
        {"log_mean": LOGARITHM, "log_sd": POSITIVE},
        True,
        lambda stats, mean, sd: stats.lognorm(sd, scale=np.exp(mean)),
    ),
    "exponential": Family(
        {"rate": POSITIVE}, True, lambda stats, rate: stats.expon(scale=1 / rate)
    ),
    "beta": Family(
        {"a": POSITIVE, "b": POSITIVE},
        True,
        lambda stats, a, b: stats.beta(a, b),
        lambda *_: (0, 1),
    ),
    "gamma": Family(
        {"shape": POSITIVE, "rate": POSITIVE},
        True,
        lambda stats, shape, rate: stats.gamma(shape, scale=1 / rate),
    ),
}


class Distribution(NamedTuple):
    family: str
    arguments: tuple[Fraction, ...]
    truncated: bool = False

    def __str__(self) -> str:
        return f"{self.family}({', '.join(map(number_text, self.arguments))})"

    @property
    def is_continuous(self) -> bool:
        return FAMILIES[self.family].is_continuous


def masses(distributions: Sequence[Distribution], domain: Domain) -> _Floats:
    """A row for each: its mass in each bin, or at each state's value. The rest lies outside."""
    if domain.edges:
        return _by_family(distributions, len(domain), lambda alike: _in_bins(alike, domain.edges))
    return _by_family(distributions, len(domain), lambda alike: _at(alike, domain.values or ()))


def possible(distribution: Distribution, domain: Domain) -> NDArray[np.bool_]:
    """The states whose mass is not exactly zero."""
    low, high = map(float, FAMILIES[distribution.family].support(*distribution.arguments))
    if domain.edges:
        edges = np.array(domain.edges)
        edges = edges if distribution.is_continuous else np.ceil(edges)
        inside = edges.clip(low, high + (not distribution.is_continuous))
        return np.asarray(inside[:-1] < inside[1:])
    points = np.array(domain.values, np.float64)
    return np.asarray((low <= points) & (points <= high) & (points % 1 == 0))


def log_densities(distributions: Sequence[Distribution], values: _Floats) -> _Floats:
    """A row for each distribution, and a column for each value."""
    return _by_family(distributions, len(values), lambda alike: _made(alike).logpdf(values))


def draws(
    distributions: Sequence[Distribution], which: NDArray[np.intp], chance: "np.random.Generator"
) -> _Floats:
    """A value from each of the distributions that `which` lists."""
    from scipy import stats

    values = np.empty(len(which))
    for name, family in FAMILIES.items():
        members = [index for index, each in enumerate(distributions) if each.family == name]
        if (rows := np.isin(which, members)).any():
            arguments = np.array([distributions[index].arguments for index in members], np.float64)
            columns = arguments[np.searchsorted(members, which[rows])].T
            values[rows] = family.make(stats, *columns).rvs(rows.sum(), random_state=chance)
    return values


def _by_family(
    distributions: Sequence[Distribution],
    width: int,
    work_out: Callable[[list[Distribution]], _Floats],
) -> _Floats:
    rows = np.empty((len(distributions), width))
    for family in {each.family for each in distributions}:
        chosen = [index for index, each in enumerate(distributions) if each.family == family]
        with np.errstate(all="ignore"):
            rows[chosen] = work_out([distributions[index] for index in chosen])
    return rows


def _made(alike: list[Distribution]) -> Any:
    from scipy import stats

    columns = np.array([each.arguments for each in alike], np.float64).T[..., np.newaxis]
    return FAMILIES[alike[0].family].make(stats, *columns)


def _in_bins(alike: list[Distribution], edges: Sequence[float]) -> _Floats:
    points = np.array(edges) if alike[0].is_continuous else np.ceil(edges) - 1
    made = _made(alike)
    below, above = made.cdf(points), made.sf(points)
    # Each tail is measured from its own end, since a difference of numbers near 1 has no digits.
    found: _Floats = np.where(below[:, 1:] <= 0.5, np.diff(below), -np.diff(above))
    return found.clip(0)


def _at(alike: list[Distribution], values: Sequence[Fraction]) -> _Floats:
    points = np.array(values, np.float64)
    if alike[0].family == "bernoulli":
        both = np.array([(1 - each.arguments[0], each.arguments[0]) for each in alike], np.float64)
        return np.asarray(both @ np.array([points == 0, points == 1]))
    if (
        alike[0].family == "binomial"
    ):  # count failures where they are the rarer, for the same reason
        trials = np.array([each.arguments[:1] for each in alike], np.float64)
        points = np.where([[each.arguments[1] > 0.5] for each in alike], trials - points, points)
        alike = [Distribution("binomial", (n, min(p, 1 - p))) for _, (n, p), _ in alike]
    return np.asarray(_made(alike).pmf(points))
