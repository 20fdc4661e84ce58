"""Writes the dialect that other readers agree on: bare names, and every row labelled."""

import itertools
import json
from collections.abc import Iterator

from bnlang.errors import Report
from bnlang.formats import mistakes
from bnlang.formats.capacity import check_only_tables
from bnlang.formats.plain_names import plain_names
from bnlang.formats.text import portable_number
from bnlang.network import Network, Variable


def write(network: Network, report: Report) -> Iterator[str]:
    check_only_tables(network, "BIF", report)
    variables = network.variables.values()
    names = plain_names((variable.name for variable in variables), are_states=False)
    states = {
        variable.name: plain_names(variable.states, are_states=True) for variable in variables
    }
    renamings = itertools.chain(names.items(), *(each.items() for each in states.values()))
    if changes := list(dict.fromkeys((old, new) for old, new in renamings if old != new)):
        report.add(mistakes.renamed(changes, "BIF"))
    yield "network bnlang {\n}\n"
    for variable in variables:
        yield from _declaration(variable, names[variable.name], states[variable.name])
    for variable in variables:
        parents = ", ".join(names[parent] for parent in variable.parents)
        yield f"probability ( {names[variable.name]}{' | ' if parents else ''}{parents} ) {{\n"
        cases = itertools.product(*(states[parent].values() for parent in variable.parents))
        for case, row in zip(cases, variable.table.reshape(-1, len(variable.domain)), strict=True):
            label = f"({', '.join(case)})" if case else "table"
            yield f"  {label} {', '.join(map(portable_number, row.tolist()))};\n"
        yield "}\n"


def _declaration(variable: Variable, name: str, states: dict[str, str]) -> Iterator[str]:
    yield f"variable {name} {{\n"
    if variable.doc:
        yield f"  // doc: {json.dumps(variable.doc)}\n"
    if name != variable.name:
        yield f"  // name {name}: {json.dumps(variable.name)}\n"
    yield from (
        f"  // state {new}: {json.dumps(old)}\n" for old, new in states.items() if old != new
    )
    yield f"  type discrete [ {len(states)} ] {{ {', '.join(states.values())} }};\n}}\n"
