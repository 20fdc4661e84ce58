"""Marginals for rows of codes: one row, or a batch."""

import functools
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bnlang.engine import Codes
from bnlang.errors import DataError
from bnlang.errors.wording import counted
from bnlang.inference import mistakes
from bnlang.inference.answers import Marginals, marginals
from bnlang.inference.conflicts import impossible
from bnlang.inference.evidence import Observations
from bnlang.inference.gaps import UNKNOWN, run_with_gaps
from bnlang.inference.runner import in_every_row
from bnlang.inference.world import World
from bnlang.network import Floats, Request, Variable
from bnlang.planner.plan import Planned


class Results(NamedTuple):
    probabilities: Floats  # rows x the targets' states, in order; NaN in an impossible row
    log_evidence: Floats  # one a row; -inf for an impossible one


@dataclass(frozen=True, eq=False)
class Job:
    """Each target's own distribution, given whichever of the observed variables a row knows."""

    world: World
    targets: tuple[str, ...]
    observed: tuple[str, ...]

    def planned(self, gaps: bool = False) -> Planned:
        """For rows that know every observed variable but the targets, or that may lack any."""
        request = self._complete
        if gaps:
            request = replace(request, optional=frozenset(request.observed))
        else:
            targets = set(self.targets)
            known = tuple([name for name in request.observed if name not in targets])
            request = replace(request, observed=known)
        return self.world.runner.prepare(request, request == self._complete).planned

    def marginals(self, seen: Observations) -> Marginals:
        if strangers := {*seen.states, *seen.densities}.difference(self.observed):
            raise DataError(mistakes.not_observed(sorted(strangers)))
        runner, background = self.world.runner, self.world.background()
        known = tuple([name for name in self.observed if name in seen.states])
        codes = np.array([[seen.states[name] for name in known]], np.int32)
        soft = [*seen.densities.values(), *background]
        outcome = runner.run(*in_every_row(soft, Request(self._complete.targets, known), codes))
        if not outcome.mantissa[0]:
            raise impossible(runner, [*background, *seen.findings(runner.network)])
        return marginals(self._target_variables, outcome.probabilities[0])

    def run(self, given: ArrayLike, threads: int | None) -> Results:
        codes, background = self._checked(given), self.world.background()
        if not len(codes):
            width = sum(len(variable.domain) for variable in self._target_variables)
            return Results(np.empty((0, width)), np.empty(0))
        if len(self._complete.observed) < len(self.observed):
            codes = codes[:, self._state_counts > 0]
        run = functools.partial(self.world.runner.run, threads=threads)
        outcome = run_with_gaps(run, *in_every_row(background, self._complete, codes))
        logs = outcome.log_evidence()
        if background:
            logs += math.fsum(finding.log_scale for finding in background)
        return Results(outcome.probabilities, logs)

    @cached_property
    def _complete(self) -> Request:
        """The request for rows without gaps. A `real` has no code, and so no column."""
        coded = [name for name in self.observed if not self.world.network[name].domain.is_real]
        return Request(tuple((name,) for name in self.targets), tuple(coded))

    @cached_property
    def _target_variables(self) -> list[Variable]:
        return [self.world.network[name] for name in self.targets]

    @cached_property
    def _state_counts(self) -> Codes:
        return np.array([len(self.world.network[name].domain) for name in self.observed], np.int32)

    def _checked(self, given: ArrayLike) -> Codes:
        try:
            codes = np.asarray(given)
        except ValueError:
            raise DataError(mistakes.bad_codes("the rows of codes differ in length")) from None
        if codes.ndim != 2 or codes.shape[1] != len(self.observed):
            wanted = f"{counted(len(self.observed), 'code')}, one for each observed variable"
            message = f"expected rows of {wanted}, but the shape is {codes.shape}"
            raise DataError(mistakes.bad_codes(message))
        if not codes.size:
            return codes.astype(np.int32)
        if codes.dtype.kind not in "iu":
            raise DataError(mistakes.bad_codes(f"codes are integers, but these are {codes.dtype}"))
        if isinstance(given, np.ma.MaskedArray):
            codes = np.where(np.ma.getmaskarray(given), np.int8(UNKNOWN), codes.astype(np.int64))
        if codes.min() < UNKNOWN or (codes >= self._state_counts).any():
            row, column = np.argwhere((codes < UNKNOWN) | (codes >= self._state_counts))[0]
            states = int(self._state_counts[column])
            has = f"has {counted(states, 'state')}" if states else "is a `real`, which has no codes"
            place = f"codes[{row}, {column}] is {codes[row, column]}"
            raise DataError(mistakes.bad_codes(f"{place}, but `{self.observed[column]}` {has}"))
        return codes
