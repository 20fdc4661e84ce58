"""The values of `param` statements, which may use one another in any order."""

import math
import numbers
from collections.abc import Mapping
from fractions import Fraction

from bnlang.errors import DataError, Diagnostic, Report, Source
from bnlang.network.graph import parents_first
from bnlang.network.mistakes import cycles, unknown_name
from bnlang.semantics.expressions import Evaluator
from bnlang.semantics.scope import Scope
from bnlang.syntax import parse_expression, tree

Setting = float | int | Fraction | str


def evaluate_parameters(
    params: Mapping[str, tree.Param], settings: Mapping[str, Setting], scope: Scope, report: Report
) -> None:
    scope.parameters.update(dict.fromkeys(params))
    for name in settings:
        if name not in params and not report.failures:
            raise DataError(unknown_name(None, name, list(scope.parameters), "parameter"))
    uses = {
        name: {use.text: use.span for use in tree.names_in(param.value) if use.text in params}
        for name, param in params.items()
    }
    tangles = cycles(uses)
    report.add(*tangles)
    for name in params if tangles else parents_first(uses):
        scope.note(params[name].name.span, "parameter", name, declares=True)
        with report.recovering():
            scope.parameters[name] = Evaluator(scope).constant(params[name].value)
        if name in settings:
            with report.recovering():
                scope.parameters[name] = None
                scope.parameters[name] = _setting(name, settings[name])


def _setting(name: str, value: Setting) -> Fraction:
    """A float means the decimal that it prints as, so that 0.1 set from Python is exact too."""
    if not isinstance(value, str) and not (
        isinstance(value, numbers.Real) and abs(value) < math.inf
    ):
        raise DataError(Diagnostic("type", f"the value set for `{name}` is not a finite number"))
    text = str(int(value) if isinstance(value, bool) else value)
    return Evaluator(Scope()).constant(parse_expression(Source(f"the value set for {name}", text)))
