"""How an answer moves with each number of the tables."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bnlang.engine.tracing import Tracer
from bnlang.errors import Span
from bnlang.inference.conditions import Conditions
from bnlang.inference.runner import Runner
from bnlang.network import Finding, Floats, Network, Variable, Weights
from bnlang.network.contraction import spread
from bnlang.network.names import spell, spell_finding
from bnlang.planner.tracing import plan_slopes
from bnlang.semantics.traces import Trace

_NOISE = 1e-12  # of a difference, beside what it is the difference of


class Slope(NamedTuple):
    number: str  # `P(A = a | B = b)`, or a parameter's name
    value: float
    slope: float | None  # None where the answer has none, as for a whole number of steps
    elasticity: float | None  # the share by which the answer moves, for the share that this does
    file: str | None
    line: int | None

    @classmethod
    def of(
        cls, number: str, value: float, slope: float | None, answer: float, span: Span | None
    ) -> "Slope":
        elasticity = None if slope is None or not answer else slope * value / answer + 0.0
        place = (span.source.name, span.source.position(span.start)[0]) if span else (None, None)
        return cls(number, value, slope, elasticity, *place)


def table_slopes(
    conditions: Conditions, events: Sequence[Finding], answer: float
) -> dict[str, Floats]:
    """Of P(events | findings) by each cell alone, for the tables that matter."""
    runner, findings = conditions
    below, evidence = _slopes(runner, findings, None)
    above, _ = _slopes(runner, (*findings, *events), evidence)
    # Both are shares of P(findings), so this is the rule for a quotient.
    return {name: _difference(own, answer * below.get(name, 0)) for name, own in above.items()}


def _slopes(
    runner: Runner, findings: Sequence[Finding], unit: Weights | None
) -> tuple[dict[str, Floats], Weights]:
    """The derivatives of P(findings), as multiples of `unit` or else of P(findings) itself."""
    request, batch = runner.request(findings)
    planned = runner.traced(plan_slopes, request, False)
    tracer, network = Tracer(planned.program, batch, wide=True), runner.network.linked
    unit = unit or tracer.numbers(planned.program.evidence)[0]
    observed = dict(zip(request.observed, batch.codes[0].tolist(), strict=True))
    slopes = {}
    for name, answer in zip(planned.labels, planned.program.answers, strict=True):
        (mantissa, exponent), labels = tracer.numbers(answer)
        shift = (exponent[0] - unit.exponent[0]).clip(-2200, 1000).astype(np.int32)
        family = (*network[name].parents, name)
        axes = tuple([planned.labels.get(each, each) for each in family if each not in observed])
        slopes[name] = np.zeros(network[name].table.shape)
        with np.errstate(under="ignore"):
            own = np.ldexp(mantissa[0] / unit.mantissa[0], shift)
        slopes[name][tuple(observed.get(each, slice(None)) for each in family)] = spread(
            np.asarray(own), labels, axes
        )
    return slopes, unit


def written_slopes(
    network: Network,
    slopes: dict[str, Floats],
    traces: Iterable[Trace],
    parameters: set[str],
    answer: float,
) -> Iterator[Slope]:
    """A number that was written once moves in each case and variable that it serves."""
    users: dict[int, list[Variable]] = {}
    for variable in network.variables.values():
        users.setdefault(id(variable.definition), []).append(variable)
    found: dict[Hashable, Slope] = {}
    for table, owners, written in traces:
        first, *others = variables = users[id(table)]
        own_slopes = (slopes[each.name] for each in variables if each.name in slopes)
        total = sum(own_slopes, np.zeros(table.shape))
        by_row, rows = np.zeros((2, len(written), table.shape[-1]))
        np.add.at(by_row, owners.ravel(), total.reshape(-1, table.shape[-1]))
        rows[owners.ravel()] = table.reshape(-1, table.shape[-1])
        for (labels, cells), row, own in zip(
            written, rows, _in_proportion(rows, by_row), strict=True
        ):
            for state, span, names in (cell for cell in cells if not cell.names & parameters):
                key = span, id(table) if names else None
                earlier = found[key].slope or 0 if key in found else 0
                name = _cell_name(first, state, labels) + " and others" * bool(
                    others or key in found
                )
                found[key] = Slope.of(
                    name, float(row[state]), earlier + float(own[state]), answer, span
                )
    return iter(found.values())


def cell_slopes(network: Network, slopes: dict[str, Floats], answer: float) -> Iterator[Slope]:
    """For a model without source, in which each cell is a number of its own."""
    for name, variable in network.variables.items():
        if isinstance(table := variable.definition, np.ndarray):
            moving = _in_proportion(table, slopes.get(name, np.zeros(table.shape)))
            for cell in np.ndindex(table.shape):
                labels = [
                    network[x].states[i] for x, i in zip(variable.parents, cell, strict=False)
                ]
                number = _cell_name(variable, cell[-1], labels)
                yield Slope.of(number, float(table[cell]), float(moving[cell]), answer, None)


def _in_proportion(rows: Floats, slopes: Floats) -> Floats:
    """As one entry rises the others fall in proportion, or evenly if they are all zero."""
    shares = _of_the_others(rows)
    evenly = _of_the_others(slopes) / max(1, rows.shape[-1] - 1)
    falling = np.divide(_of_the_others(rows * slopes), shares, out=evenly, where=shares > 0)
    return _difference(slopes, falling)


def _of_the_others(values: Floats) -> Floats:
    """Each row's sum without each entry. Subtracting that from the whole would lose small sums."""
    sums = np.zeros(values.shape)
    sums[..., 1:] += values[..., :-1].cumsum(axis=-1)
    sums[..., :-1] += values[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    return sums


def _difference(left: Floats, right: Floats | float) -> Floats:
    return np.where(np.abs(left - right) > _NOISE * np.abs(left), left - right, 0.0)


def _cell_name(variable: Variable, state: int, labels: Sequence[str]) -> str:
    case = ", ".join(f"{spell(x)} = {y}" for x, y in zip(variable.parents, labels, strict=False))
    given = f" | {case or 'else'}" if variable.parents else ""
    return f"P({spell_finding(variable.name, variable.states[state])}{given})"
