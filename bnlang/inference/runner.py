"""Runs requests on one network, and keeps their Programs."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bnlang.engine import Backend, Batch, Codes, Executable, Outcome
from bnlang.network import Finding, Network, Request
from bnlang.network.request import Orders
from bnlang.planner import plan
from bnlang.planner.plan import Planned

FEWEST_ROWS_IN_A_BATCH = 8

_PROGRAMS_KEPT = 32
# How long to look for a good order, as a number of native rows. One row in NumPy costs many.
_EFFORT_FOR_ONE, _EFFORT_FOR_BATCHES = 16, 4096


class Prepared(NamedTuple):
    planned: Planned
    executable: Executable


class Runner:
    def __init__(
        self, network: Network, max_memory: int, threads: int | None = None, hints: Orders = ()
    ) -> None:
        self.network, self.max_memory, self.threads, self.hints = (
            network,
            max_memory,
            threads,
            hints,
        )
        self.prepare = functools.lru_cache(_PROGRAMS_KEPT)(self._prepare)

    def __reduce__(self) -> tuple[Any, ...]:
        return Runner, (self.network, self.max_memory, self.threads, self.hints)

    def on(self, network: Network) -> "Runner":
        return Runner(network, self.max_memory, self.threads)

    def run(self, request: Request, batch: Batch, threads: int | None = None) -> Outcome:
        many = batch.rows >= FEWEST_ROWS_IN_A_BATCH
        executable = self.prepare(request, many).executable
        return executable.run(batch, Backend.NATIVE if many else None, threads or self.threads)

    def given(
        self,
        findings: Sequence[Finding],
        targets: tuple[tuple[str, ...], ...] = (),
        cases: tuple[str, ...] = (),
    ) -> Outcome:
        """One row for each combination of the states of `cases`, the last changing fastest."""
        states: dict[str, int] = {}
        soft = []
        for finding in findings:
            if finding.state is None or finding.variable in states or finding.variable in cases:
                soft.append(finding)
            else:
                states[finding.variable] = finding.state
        fixed = sorted(states)  # so that the order in which they were written does not replan
        shape = [len(self.network[name].domain) for name in cases]
        rows = int(np.prod(shape))
        codes: Codes = np.empty((rows, len(cases) + len(fixed)), np.int32)
        codes[:, : len(cases)] = np.indices(shape).reshape(len(cases), rows).T
        codes[:, len(cases) :] = [states[name] for name in fixed]
        likelihoods = [np.broadcast_to(each.weights, (rows, len(each.weights))) for each in soft]
        request = Request(targets, (*cases, *fixed), soft=tuple(each.variable for each in soft))
        executable = self.prepare(request, False).executable
        return executable.run(Batch(codes, likelihoods), threads=self.threads, small_answers=True)

    def _prepare(self, request: Request, for_batches: bool) -> Prepared:
        effort = _EFFORT_FOR_BATCHES if for_batches else _EFFORT_FOR_ONE
        planned = plan(self.network, request, self.max_memory, effort, self.hints)
        return Prepared(planned, Executable(planned.program, planned.cost, self.max_memory))
