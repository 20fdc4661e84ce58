"""Marginals for rows of codes: one row, or a batch with gaps in it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from bnlang.engine import Batch, Codes, Outcome
from bnlang.errors import DataError, Diagnostic, TooLarge
from bnlang.errors.wording import counted, quoted
from bnlang.inference.answers import Marginals, marginals
from bnlang.inference.conflicts import impossible
from bnlang.inference.evidence import as_findings
from bnlang.inference.runner import Runner
from bnlang.network import Request, Variable
from bnlang.planner.plan import Planned

UNKNOWN = -1

_PARTS_WHEN_TOO_LARGE = 8


@dataclass(frozen=True, eq=False)
class Job:
    """Each target's own distribution, given whichever of the observed variables a row knows."""

    runner: Runner
    targets: tuple[str, ...]
    observed: tuple[str, ...]

    @cached_property
    def complete(self) -> Request:
        """The request for rows without gaps."""
        return Request(tuple((name,) for name in self.targets), self.observed)

    def planned(self, gaps: bool = False) -> Planned:
        """For rows that know every observed variable but the targets, or that may lack any."""
        if gaps:
            request = replace(self.complete, optional=frozenset(self.observed))
        else:
            targets = set(self.targets)
            known = tuple([name for name in self.observed if name not in targets])
            request = replace(self.complete, observed=known)
        return self.runner.prepare(request, request == self.complete).planned

    def marginals(self, states: Mapping[str, int]) -> Marginals:
        known = tuple([name for name in self.observed if name in states])
        if len(known) < len(states):
            raise DataError(_not_observed([name for name in states if name not in known]))
        codes = np.array([[states[name] for name in known]], np.int32)
        outcome = self.runner.run(Request(self.complete.targets, known), Batch(codes, ()))
        if not outcome.mantissa[0]:
            raise impossible(self.runner, as_findings(self.runner.network, states))
        return marginals(self._target_variables, outcome.probabilities[0])

    def run(self, given: ArrayLike, threads: int | None) -> Outcome:
        codes = self._checked(given)
        if not len(codes):
            return Outcome.blank(0, self._width)
        if codes.min(initial=0) != UNKNOWN:
            return self.runner.run(self.complete, Batch(codes, ()), threads)
        has_gap = (codes == UNKNOWN).any(axis=1)
        if has_gap.all():
            return self._with_gaps(codes, threads)
        outcome = Outcome.blank(len(codes), self._width)
        whole, gappy = np.flatnonzero(~has_gap), np.flatnonzero(has_gap)
        outcome.put(whole, self.runner.run(self.complete, Batch(codes[whole], ()), threads))
        outcome.put(gappy, self._with_gaps(codes[gappy], threads))
        return outcome

    def _with_gaps(self, codes: Codes, threads: int | None) -> Outcome:
        """Only a column with gaps is optional, and one with nothing else is no evidence at all."""
        gaps = np.count_nonzero(codes == UNKNOWN, axis=0)
        used = np.flatnonzero(gaps < len(codes))
        observed = tuple([self.observed[column] for column in used])
        optional = frozenset([self.observed[column] for column in used if gaps[column]])
        request = Request(self.complete.targets, observed, optional)
        try:
            return self.runner.run(request, Batch(codes[:, used], ()), threads)
        except TooLarge:
            if not optional:
                raise
        # One Program for all these gaps is too large, but fewer rows have gaps in fewer columns.
        _, pattern = np.unique(codes == UNKNOWN, axis=0, return_inverse=True)
        part = pattern.ravel() * _PARTS_WHEN_TOO_LARGE // (pattern.max() + 1)
        outcome = Outcome.blank(len(codes), self._width)
        for rows in (np.flatnonzero(part == each) for each in np.unique(part)):
            outcome.put(rows, self._with_gaps(codes[rows], threads))
        return outcome

    @cached_property
    def _width(self) -> int:
        return sum(len(variable.domain) for variable in self._target_variables)

    @cached_property
    def _target_variables(self) -> list[Variable]:
        return [self.runner.network[name] for name in self.targets]

    @cached_property
    def _state_counts(self) -> Codes:
        return np.array([len(self.runner.network[name].domain) for name in self.observed], np.int32)

    def _checked(self, given: ArrayLike) -> Codes:
        try:
            codes = np.asarray(given)
        except ValueError:
            raise DataError(_bad_codes("the rows of codes differ in length")) from None
        if codes.ndim != 2 or codes.shape[1] != len(self.observed):
            wanted = (
                f"rows of {counted(len(self.observed), 'code')}, one for each observed variable"
            )
            raise DataError(_bad_codes(f"expected {wanted}, but the shape is {codes.shape}"))
        if not codes.size:
            return codes.astype(np.int32)
        if codes.dtype.kind not in "iu":
            raise DataError(_bad_codes(f"codes are integers, but these are {codes.dtype}"))
        if isinstance(given, np.ma.MaskedArray):
            codes = np.where(np.ma.getmaskarray(given), np.int8(UNKNOWN), codes.astype(np.int64))
        if codes.min() < UNKNOWN or (codes >= self._state_counts).any():
            row, column = np.argwhere((codes < UNKNOWN) | (codes >= self._state_counts))[0]
            states = counted(int(self._state_counts[column]), "state")
            place = f"codes[{row}, {column}] is {codes[row, column]}"
            raise DataError(_bad_codes(f"{place}, but `{self.observed[column]}` has {states}"))
        return codes


def _bad_codes(message: str) -> Diagnostic:
    return Diagnostic(
        "codes", message, help="a code is a state's position from 0, or -1 for unknown"
    )


def _not_observed(names: list[str]) -> Diagnostic:
    return Diagnostic(
        "not-observed",
        f"this plan takes no evidence on {quoted(names, 'or')}",
        help="compile one that has it among `observed`, or use `model.marginals`",
    )
