"""XMLBIF: reads versions 0.2 and 0.3, and writes 0.3."""

import re
from collections.abc import Iterator

from bnlang.errors import ModelError, Report
from bnlang.formats import mistakes
from bnlang.formats.capacity import check_only_tables
from bnlang.formats.draft import Draft, Read, domain_of, parse_numbers
from bnlang.formats.markup import Element, escaped, parse_xml
from bnlang.formats.text import portable_number
from bnlang.network import Network

_DOC = "description = "
# Other readers split a PROPERTY at each `=`, so a doc's own are written as in a URL.
_TO_ENCODE, _ENCODED = re.compile("=|%(?=3D|25)"), re.compile("%(3D|25)")


def read(name: str, data: bytes) -> Read:
    document = parse_xml(name, data)
    (root,) = document.children
    if not root.all("NETWORK"):
        raise ModelError(
            mistakes.malformed(root.span, "this XML is not XMLBIF: it has no <NETWORK>")
        )
    network = root.one("NETWORK")
    draft = Draft(root.span.source)
    for element in network.all("VARIABLE"):
        with draft.report.recovering():
            _declare(draft, element)
    for element in network.all("DEFINITION", "PROBABILITY"):
        with draft.report.recovering():
            _define(draft, element)
    return draft.finish()


def _declare(draft: Draft, element: Element) -> None:
    name = element.one("NAME").word
    with draft.declaring(name) as finish:
        kinds = [element.attributes.get("TYPE", "nature"), *(x.text for x in element.all("TYPE"))]
        for kind in map(str.lower, kinds):
            if kind not in ("nature", "chance", "discrete"):
                advice = "bnlang reads Bayesian networks, not influence diagrams"
                what = f"the {kind} node `{name.text}`"
                raise ModelError(mistakes.unsupported(element.span, what, advice))
        properties = [each.text + " " for each in element.all("PROPERTY")]
        doc = "\n".join(each[len(_DOC) :].rstrip() for each in properties if each.startswith(_DOC))
        doc = _ENCODED.sub(lambda code: chr(int(code[1], 16)), doc)
        states = [each.word for each in element.all("OUTCOME", "VALUE")]
        finish(
            domain_of(name, states), "" if doc == name.text else doc
        )  # aGrUM describes each by its own name


def _define(draft: Draft, element: Element) -> None:
    family = draft.family(element.one("FOR").word, [each.word for each in element.all("GIVEN")])
    for part in element.all("ENTRY", "DEFAULT"):
        raise ModelError(mistakes.unsupported(part.span, f"<{part.tag}>", "give one whole <TABLE>"))
    table = element.one("TABLE")
    numbers = parse_numbers(table.text, table.span)
    # The two versions order a table differently, and the tag is the one sure sign of the version.
    rows = family.rows_of(numbers, table.span, child_first=element.tag == "PROBABILITY")
    draft.define(family, rows, lambda row: table.span)


def write(network: Network, report: Report) -> Iterator[str]:
    check_only_tables(network, "XMLBIF", report)
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield '<BIF VERSION="0.3">\n<NETWORK>\n<NAME>bnlang</NAME>\n'
    for variable in network.variables.values():
        yield '<VARIABLE TYPE="nature">\n' + _line("NAME", variable.name)
        yield from (_line("OUTCOME", state) for state in variable.states)
        doc = _TO_ENCODE.sub(lambda sign: f"%{ord(sign[0]):X}", variable.doc)
        yield from (f"  <PROPERTY>{_DOC}{escaped(line)}</PROPERTY>\n" for line in doc.splitlines())
        yield "</VARIABLE>\n"
    for variable in network.variables.values():
        yield "<DEFINITION>\n" + _line("FOR", variable.name)
        yield from (_line("GIVEN", parent) for parent in variable.parents)
        yield "  <TABLE>\n"
        for row in variable.table.reshape(-1, len(variable.domain)):
            yield f"    {' '.join(map(portable_number, row.tolist()))}\n"
        yield "  </TABLE>\n</DEFINITION>\n"
    yield "</NETWORK>\n</BIF>\n"


def _line(tag: str, text: str) -> str:
    padded = ' xml:space="preserve"' if text != text.strip() else ""
    return f"  <{tag}{padded}>{escaped(text)}</{tag}>\n"
