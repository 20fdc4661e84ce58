"""Puts statements inside the blocks that hold them.

The grammar sees `for ... {` and `}` as statements of their own, so that parsing can resume inside
a block after a syntax error.
"""

from collections.abc import Iterable

from bnlang.errors import Report
from bnlang.network import limits
from bnlang.network.mistakes import over_limit
from bnlang.syntax import mistakes, tree


def nest(flat: Iterable[tree.Statement | tree.Close], report: Report) -> tuple[tree.Statement, ...]:
    # After a syntax error, a brace without its partner is most likely an echo of that.
    trusted = not report.failures
    bodies: list[list[tree.Statement]] = [[]]
    opened: list[tree.Block] = []

    def close() -> None:
        body = tuple(bodies.pop())
        bodies[-1].append(opened.pop()._replace(body=body))

    for statement in flat:
        if isinstance(statement, tree.Block):
            opened.append(statement)
            bodies.append([])
            if len(opened) > limits.NESTING:
                report.add(
                    over_limit(statement.span, "this nest", len(opened), "level", limits.NESTING)
                )
                report.finish()
        elif not isinstance(statement, tree.Close):
            bodies[-1].append(statement)
        elif opened:
            close()
        elif trusted:
            report.add(mistakes.closes_nothing(statement.span))
    while opened:
        if trusted:
            brace = opened[-1].span._replace(start=opened[-1].span.end - 1)
            report.add(mistakes.unclosed(brace, "}", brace))
        close()
    return tuple(bodies[0])
