"""One row at a time, where each may know other variables than the last.

A Program made for just the known variables is the quickest to run, and one for any evidence needs
no planning. A caller who keeps coming back gets whichever is quicker, as native code.
"""

import functools
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bnlang.engine import UNKNOWN, Backend, Batch
from bnlang.errors import TooLarge
from bnlang.inference.runner import Prepared, Runner, in_every_row
from bnlang.network import Finding, Request

_KINDS_KEPT = 32
_NEW_KINDS_BEFORE_ONE_FOR_ALL = 8
_CALLS_BEFORE_NATIVE = 10  # for one kind of row, unless the caller compiled a plan
_SECONDS_PER_TERM = 0.6e-9  # in native code, with one row in flight

Scopes = tuple[tuple[str, ...], ...]
Answer = tuple[list[float], float]  # the targets' probabilities, and the log of P(evidence)


@dataclass
class _Kind:
    """Rows that know the same variables."""

    known: tuple[str, ...]
    calls: int = 0
    prepared: Prepared | None = None


class Singles:
    def __init__(self, runner: Runner, request: Request, compiled: bool) -> None:
        self._runner, self._request = runner, request
        self._patience = 1 if compiled else _CALLS_BEFORE_NATIVE
        self._kind = functools.lru_cache(_KINDS_KEPT)(self._new_kind)
        self._any: dict[Scopes, Prepared | None] = {}  # None where it would be slower
        self._planning: list[float] = []  # the seconds that new kinds of row have taken

    def run(self, states: Mapping[str, int], soft: Sequence[Finding]) -> Answer:
        """The numbers mean nothing if the logarithm is -inf."""
        scopes = tuple([finding.variables for finding in soft])
        kind = self._kind(frozenset(states), scopes)
        kind.calls += 1
        general = self._any.get(scopes)
        if general and not kind.prepared and not self._deserves_its_own(kind, general):
            codes = [states.get(name, UNKNOWN) for name in self._request.observed]
            return self._answer(general, codes, soft, Backend.NATIVE)
        codes = [states[name] for name in kind.known]
        if kind.prepared:
            native = kind.calls > self._patience
            return self._answer(kind.prepared, codes, soft, Backend.NATIVE if native else None)
        start = time.perf_counter()
        request = replace(self._request, observed=kind.known, soft=scopes)
        kind.prepared = self._runner.prepare(
            request, self._patience == 1 and request == self._request
        )
        answer = self._answer(kind.prepared, codes, soft, None)
        self._consider_one_for_all(scopes, time.perf_counter() - start)
        return answer

    def _new_kind(self, known: frozenset[str], scopes: Scopes) -> _Kind:
        return _Kind(tuple(filter(known.__contains__, self._request.observed)))

    @staticmethod
    def _deserves_its_own(kind: _Kind, general: Prepared) -> bool:
        """Once its rows have spent on the general Program what compiling for them would take."""
        cost = general.planned.cost
        return kind.calls * cost.operations > cost.steps * 500_000

    def _consider_one_for_all(self, scopes: Scopes, seconds: float) -> None:
        if scopes in self._any or len(self._any) >= _KINDS_KEPT:
            return
        self._planning.append(seconds)
        if len(self._planning) < _NEW_KINDS_BEFORE_ONE_FOR_ALL:
            return
        usual, self._planning = float(np.median(self._planning)), []
        request = replace(self._request, optional=frozenset(self._request.observed), soft=scopes)
        self._any[scopes] = None
        try:
            general = self._runner.prepare(request, True)
        except TooLarge:
            return
        if general.planned.cost.operations * _SECONDS_PER_TERM < usual:
            self._any[scopes] = general

    def _answer(
        self, prepared: Prepared, codes: list[int], soft: Sequence[Finding], backend: Backend | None
    ) -> Answer:
        if backend and not soft and (numbers := prepared.executable.run_one(codes)):
            evidence = numbers.pop()
            return numbers, math.log(evidence)
        batch: Batch = in_every_row(soft, self._request, np.array([codes], np.int64))[1]
        outcome = prepared.executable.run(batch, backend, 1)
        return outcome.probabilities[0].tolist(), float(outcome.log_evidence[0])
