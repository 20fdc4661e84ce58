"""Which names the semantic pass resolved, and to what. Editors ask for this."""

from collections.abc import Hashable
from typing import Literal, NamedTuple

from bnlang.errors import Span

Kind = Literal["variable", "parameter", "state", "states", "table", "rest"]


class Use(NamedTuple):
    """`target` is a name, a state's domain (by identity) and position, or the value of a `_`."""

    span: Span
    kind: Kind
    target: Hashable
    declares: bool = False
