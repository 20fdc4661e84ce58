"""What the names in a model stand for."""

from collections.abc import Collection
from dataclasses import dataclass, field
from fractions import Fraction

from bnlang.errors import Abandoned, ModelError
from bnlang.network import Domain, Network
from bnlang.network.mistakes import unknown_name
from bnlang.semantics import mistakes
from bnlang.syntax.tree import Name

_MOST_SUGGESTIONS = 50  # each looks at every name


@dataclass
class Scope:
    """None marks a name whose own mistake is already reported."""

    domains: dict[str, Domain | None] = field(default_factory=dict)
    parameters: dict[str, Fraction | None] = field(default_factory=dict)
    # While a model is checked: the names found missing, so that each is reported once.
    missing: set[str] | None = None

    @classmethod
    def of(cls, network: Network) -> "Scope":
        return cls({variable.name: variable.domain for variable in network.visible})

    def __contains__(self, name: str) -> bool:
        return name in self.domains or name in self.parameters

    def domain(self, name: Name) -> Domain:
        if name.text in self.parameters and name.text not in self.domains:
            raise ModelError(mistakes.wrong_kind(name.span, "a variable", "a parameter"))
        if name.text not in self.domains:
            raise self.unknown(name, "variable", self.domains)
        if (domain := self.domains[name.text]) is None:
            raise Abandoned
        return domain

    def parameter(self, name: Name) -> Fraction:
        if (value := self.parameters[name.text]) is None:
            raise Abandoned
        return value

    def unknown(self, name: Name, what: str, known: Collection[str]) -> Exception:
        if self.missing is not None:
            if name.text in self.missing:
                return Abandoned()
            self.missing.add(name.text)
            known = known if len(self.missing) <= _MOST_SUGGESTIONS else []
        for variable, domain in self.domains.items() if known is self.domains else ():
            if domain and name.text in domain.positions:
                return ModelError(mistakes.state_for_variable(name.span, variable))
        return ModelError(unknown_name(name.span, name.text, known, what))
