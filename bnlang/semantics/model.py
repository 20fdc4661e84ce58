"""The semantic pass over a whole model: names, then numbers, then states, then tables."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from bnlang.errors import Abandoned, Diagnostic, ModelError, Report, Source, Span
from bnlang.network import Domain, Network, Variable, limits
from bnlang.network.budget import Budget, check_limit
from bnlang.network.mistakes import cycles, no_variables, repeated
from bnlang.semantics import mistakes
from bnlang.semantics.claims import Claim
from bnlang.semantics.domains import domain_of, listed_states
from bnlang.semantics.parameters import Setting, evaluate_parameters
from bnlang.semantics.scope import Scope
from bnlang.semantics.states import Subject
from bnlang.semantics.tables import expand_table
from bnlang.syntax import parse_model, tree


class Checked(NamedTuple):
    network: Network
    scope: Scope
    assertions: tuple[Claim, ...] = ()
    warnings: tuple[Diagnostic, ...] = ()


def analyse(source: Source, settings: Mapping[str, Setting]) -> Checked:
    """Raises one ModelError with every independent mistake."""
    report = Report()
    return _Analysis(parse_model(source, report), report).run(source, settings)


class _Analysis:
    def __init__(self, file: tree.File, report: Report) -> None:
        self._file, self._report = file, report
        self._scope = Scope(missing=set())
        self._definitions: dict[str, tree.Definition] = {}
        self._params: dict[str, tree.Param] = {}
        self._state_lists: dict[str, Domain | None] = {}
        self._budget = Budget()

    def run(self, source: Source, settings: Mapping[str, Setting]) -> Checked:
        self._declare()
        if not self._definitions and not self._report.failures:
            self._report.add(no_variables(source.whole))
        evaluate_parameters(self._params, settings, self._scope, self._report)
        for name, definition in self._definitions.items():
            with self._report.recovering():
                self._scope.domains[name] = domain_of(
                    definition.domain, self._scope, self._state_lists
                )
        variables = []
        for definition in self._definitions.values():
            with self._report.recovering():
                variables.append(self._variable(definition))
        self._find_cycles()
        assertions = []
        for statement in self._file.statements:
            if isinstance(statement, tree.Assert):
                with self._report.recovering():
                    assertions.append(Claim.of_assertion(statement.claim, self._scope))
        self._scope.missing = None
        return Checked(Network.of(variables), self._scope, tuple(assertions), self._report.finish())

    def _declare(self) -> None:
        """Variables and parameters share their names. Lists of states have names of their own."""
        places: dict[tuple[bool, str], Span] = {}
        for statement in self._file.statements:
            if isinstance(statement, tree.Assert):
                continue
            span, name = statement.name
            if isinstance(statement, tree.Broken):
                self._declare_broken(statement)
                continue
            first = places.setdefault((isinstance(statement, tree.States), name), span)
            if first != span:
                self._report.add(repeated(span, f"a definition of {mistakes.named(name)}", first))
            elif isinstance(statement, tree.Definition):
                self._definitions[name], self._scope.domains[name] = statement, None
                check_limit(
                    span, "this model", len(self._definitions), "variable", limits.VARIABLES
                )
            elif isinstance(statement, tree.Param):
                self._params[name], self._scope.parameters[name] = statement, None
            else:
                self._state_lists[name] = None
                with self._report.recovering():
                    self._state_lists[name] = listed_states(statement.members)

    def _declare_broken(self, statement: tree.Broken) -> None:
        kinds: dict[str, dict[str, Any]] = {
            "param": self._scope.parameters,
            "states": self._state_lists,
        }
        kinds.get(statement.keyword, self._scope.domains).setdefault(statement.name.text, None)

    def _variable(self, definition: tree.Definition) -> Variable:
        parents = self._parents(definition)
        name = definition.name
        subject = Subject(name.text, self._scope.domain(name))
        self._budget.claim(name.span, [len(each.domain) for each in (*parents, subject)])
        table = expand_table(definition.body, subject, parents, self._scope, self._report)
        doc = self._file.docs.get(definition.span.start, "")
        return Variable(*subject, tuple(parent.name for parent in parents), table, doc)

    def _parents(self, definition: tree.Definition) -> list[Subject]:
        places: dict[str, Span] = {}
        parents = []
        for name in definition.parents:
            with self._report.recovering():
                if places.setdefault(name.text, name.span) != name.span:
                    what = f"the parent {mistakes.named(name.text)}"
                    raise ModelError(repeated(name.span, what, places[name.text]))
                parents.append(Subject(name.text, self._scope.domain(name)))
        if len(parents) < len(definition.parents):
            raise Abandoned
        return parents

    def _find_cycles(self) -> None:
        uses = {
            name: {parent.text: parent.span for parent in definition.parents}
            for name, definition in self._definitions.items()
        }
        self._report.add(*cycles(uses))
