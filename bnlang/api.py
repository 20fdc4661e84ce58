"""The Python interface, and the whole pipeline.

.bn text -> syntax -> semantics -+-> Network -> planner -> Program -> engine
other files -> formats ----------+      +-> formats
"""

import math
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from types import MappingProxyType
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from bnlang import files
from bnlang.errors import BnError, BnWarning, DataError, Diagnostic, ModelError, Report, Source
from bnlang.files import PathLike
from bnlang.formats import bif, bn, bnp, xmlbif
from bnlang.formats.text import decode
from bnlang.inference.answers import Marginals, Nested
from bnlang.inference.claims import Verdict, evaluate, judge
from bnlang.inference.evidence import (
    Evidence,
    as_findings,
    distinct_names,
    observed_states,
    positive_count,
)
from bnlang.inference.rows import Job
from bnlang.inference.runner import Runner
from bnlang.network import Floats, Question, Variable, limits
from bnlang.network.mistakes import unknown_name
from bnlang.planner.cost import Cost
from bnlang.semantics import Checked, Claim, Scope, analyse
from bnlang.semantics.parameters import Setting
from bnlang.syntax import parse_expression

_READERS = {"bif": bif.read, "xmlbif": xmlbif.read}
_WRITERS = {"bif": bif.write, "xmlbif": xmlbif.write, "bn": bn.write}


def load(
    path: PathLike,
    params: Mapping[str, Setting] | None = None,
    *,
    max_memory: int = limits.PLAN_MEMORY,
    threads: int | None = None,
) -> "Model":
    """Read a model or a saved plan. The file's suffix gives its format."""
    name, data, kind = os.fspath(path), files.read_bytes(path), files.kind_of(path)
    if kind is None:
        raise ModelError(files.unknown_kind(path))
    if kind == "bn":
        return Model(analyse(decode(name, data), params or {}), max_memory, threads)
    for parameter in params or {}:
        raise DataError(unknown_name(None, parameter, (), "parameter"))
    found, saved = bnp.read(name, data) if kind == "plan" else (_READERS[kind](name, data), None)
    checked = Checked(found.network, Scope.of(found.network), warnings=found.warnings)
    return Model(checked, max_memory, threads, saved)


def loads(
    text: str,
    params: Mapping[str, Setting] | None = None,
    *,
    max_memory: int = limits.PLAN_MEMORY,
    threads: int | None = None,
) -> "Model":
    """Read a model from `.bn` source."""
    return Model(analyse(Source("<string>", text), params or {}), max_memory, threads)


class Answer(NamedTuple):
    value: Fraction | bool | Nested  # a Fraction holds what is too small for a float
    question: Question | None  # None for an expression over several


class Model:
    """A checked network. It never changes, so threads may share it."""

    def __init__(
        self,
        checked: Checked,
        max_memory: int,
        threads: int | None,
        saved: bnp.Compiled | None = None,
    ) -> None:
        max_memory, threads = positive_count("max_memory", max_memory), _threads(threads)
        self._checked, self._saved = checked, saved
        self._network = checked.network
        self._variables = {variable.name: variable for variable in checked.network.visible}
        self._runner = Runner(checked.network, max_memory, threads, saved.orders if saved else ())
        _warn(checked.warnings)

    def __repr__(self) -> str:
        return f"<bnlang.Model of {len(self._variables):,} variables>"

    @property
    def variables(self) -> Mapping[str, Variable]:
        return MappingProxyType(self._variables)

    def query(self, question: str) -> Any:
        """A float, a bool, or a mapping with one level of states for each free variable."""
        value = self.answer(question).value
        if not isinstance(value, Fraction):
            return value
        return (
            float(value) if abs(value) < sys.float_info.max else math.inf * (1 if value > 0 else -1)
        )

    def answer(self, question: str) -> Answer:
        """Like `query`, but keeps the digits of a probability below 1e-308."""
        claim = Claim.of_query(parse_expression(Source("question", question)), self._checked.scope)
        return Answer(evaluate(self._runner, claim), claim.lone_question)

    def marginals(self, evidence: Evidence | None = None) -> Marginals:
        """The distribution of each variable that is not observed."""
        states = observed_states(self._network, evidence)
        targets = tuple([name for name in self._variables if name not in states])
        return Job(self._runner, targets, tuple(sorted(states))).marginals(states)

    def log_evidence(self, evidence: Evidence | None = None) -> float:
        """The natural logarithm of P(evidence), which is -inf if that is impossible."""
        findings = as_findings(self._network, observed_states(self._network, evidence))
        return float(self._runner.given(findings).log_evidence()[0])

    def test(self) -> list[Verdict]:
        """Run the model's `assert` statements."""
        return [judge(self._runner, claim) for claim in self._checked.assertions]

    def compile(
        self, targets: Iterable[str] | None = None, observed: Iterable[str] | None = None
    ) -> "Plan":
        """A plan for rows of evidence. Either list defaults to all that the other leaves out."""
        if self._saved and targets is None and observed is None:
            targets, observed = self._saved.targets, self._saved.observed
        asked, seen = (
            distinct_names(self._network, () if x is None else x) for x in (targets, observed)
        )
        others = self._variables.keys() - {*asked, *seen}
        rest = tuple([name for name in self._variables if name in others])
        return Plan(
            Job(
                self._runner, rest if targets is None else asked, rest if observed is None else seen
            )
        )

    def export(self, kind: str) -> Iterator[str]:
        """The model as `bn`, `bif` or `xmlbif` text, a piece at a time."""
        if kind not in _WRITERS:
            raise DataError(unknown_name(None, kind, _WRITERS, "text format"))
        report = Report()
        yield from _WRITERS[kind](self._network, report)
        _warn(report.finish())

    def save(self, path: PathLike, kind: str | None = None) -> None:
        """Write the model in the format that `kind`, or else the file's suffix, names."""
        kind = kind or files.kind_of(path)
        if kind is None:
            raise BnError(files.unknown_kind(path))
        if kind == "plan":
            self.compile().save(path)
        else:
            files.write_bytes(path, map(str.encode, self.export(kind)))


class Results(NamedTuple):
    probabilities: Floats  # rows x the targets' states, in order; NaN in an impossible row
    log_evidence: Floats  # one a row; -inf for an impossible one


class Plan:
    """A model compiled for fixed targets and observed variables. Threads may share it."""

    def __init__(self, job: Job) -> None:
        self._job = job
        job.planned()  # so that a plan that is too large is refused at once

    def __repr__(self) -> str:
        return f"<bnlang.Plan of {len(self.targets):,} targets, {len(self.observed):,} observed>"

    @property
    def targets(self) -> tuple[str, ...]:
        return self._job.targets

    @property
    def observed(self) -> tuple[str, ...]:
        return self._job.observed

    def cost(self, gaps: bool = False) -> Cost:
        """What one row takes; with `gaps`, when any observed variable may be unknown."""
        return self._job.planned(gaps).cost

    def marginals(self, evidence: Evidence | None = None) -> Marginals:
        """Each target's distribution. An observed variable that is left out is unknown."""
        return self._job.marginals(observed_states(self._job.runner.network, evidence))

    def run(self, codes: ArrayLike, threads: int | None = None) -> Results:
        """Answer rows of codes: for each observed variable a state's position, or -1."""
        outcome = self._job.run(codes, _threads(threads))
        return Results(outcome.probabilities, outcome.log_evidence())

    def save(self, path: PathLike) -> None:
        if files.kind_of(path) not in ("plan", None):
            raise BnError(files.not_a_plan_name(path))
        compiled = bnp.Compiled(self.targets, self.observed, self._job.planned().orders)
        files.write_bytes(path, [bnp.write(self._job.runner.network, compiled)])


def _threads(given: int | None) -> int | None:
    return None if given is None else positive_count("threads", given)


def _warn(diagnostics: Iterable[Diagnostic]) -> None:
    for diagnostic in diagnostics:
        warnings.warn(BnWarning(diagnostic), stacklevel=4)
