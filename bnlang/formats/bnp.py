"""Saved plans: a zip of `plan.json` and `tables.npy`.

The file holds the network, what was asked, and the elimination orders as hints. It holds no code
and no offset, so it runs on any processor and a damaged file cannot reach the kernel.
"""

import io
import json
import math
import zipfile
import zlib
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from bnlang.errors import ModelError, Source, Span
from bnlang.formats import mistakes
from bnlang.formats.draft import Draft, Read, Word
from bnlang.network import Floats, Network, limits
from bnlang.network.budget import check_limit
from bnlang.network.request import Orders

VERSION = 1

_DOUBLE = np.dtype("<f8")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, SyntaxError, TokenError)


class Compiled(NamedTuple):
    targets: tuple[str, ...]
    observed: tuple[str, ...]
    orders: Orders


def write(network: Network, compiled: Compiled) -> bytes:
    variables = [
        {"name": each.name, "states": each.states, "parents": each.parents, "doc": each.doc}
        for each in network.visible
    ]
    description = {"version": VERSION, "variables": variables, **compiled._asdict()}
    tables, output = io.BytesIO(), io.BytesIO()
    np.save(tables, np.concatenate([each.table.ravel() for each in network.visible], dtype=_DOUBLE))
    with zipfile.ZipFile(output, "w") as archive:
        # A bare ZipInfo has a fixed date, so the same plan always gives the same bytes.
        for name, data in (
            ("plan.json", json.dumps(description)),
            ("tables.npy", tables.getvalue()),
        ):
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)
    return output.getvalue()


def read(name: str, data: bytes) -> tuple[Read, Compiled]:
    span = Source(name).whole
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(member.file_size for member in archive.infolist())
            check_limit(span, "unpacked, this file", size, "byte", limits.FILE_BYTES)
            description = json.loads(archive.read("plan.json"))
            if description["version"] != VERSION:
                raise ModelError(mistakes.newer_plan(span, description["version"]))
            found = _network(span, description["variables"], _doubles(archive.read("tables.npy")))
        targets, observed = _names(description["targets"]), _names(description["observed"])
        compiled = Compiled(targets, observed, tuple(map(_names, description["orders"])))
        for names in (targets, observed):
            if len(found.network.variables.keys() & names) != len(names):
                raise ValueError("it names variables that it does not hold")
    except (*_DAMAGE, KeyError, TypeError, ValueError) as error:
        raise ModelError(mistakes.damaged_plan(span, str(error))) from None
    return found, compiled


def _names(value: Any) -> tuple[str, ...]:
    if not (isinstance(value, list) and all(isinstance(each, str) for each in value)):
        raise TypeError("a list of names is something else")
    return tuple(value)


def _doubles(data: bytes) -> Floats:
    """Not `np.load`, which would allocate whatever the header claims."""
    stream = io.BytesIO(data)
    npy.read_magic(stream)
    if npy.read_array_header_1_0(stream)[2] != _DOUBLE:
        raise TypeError("its tables are not doubles")
    return np.frombuffer(data, _DOUBLE, offset=stream.tell())


def _network(span: Span, variables: list[dict[str, Any]], numbers: Floats) -> Read:
    def words(value: Any) -> list[Word]:
        return [Word(text, span) for text in _names(value)]

    draft = Draft(span.source)
    for variable in variables:
        name, doc = words([variable["name"], variable["doc"]])
        with draft.declaring(name) as finish:
            finish(words(variable["states"]), doc.text)
    for variable in variables:
        family = draft.family(Word(variable["name"], span), words(variable["parents"]))
        own, numbers = np.split(numbers, [math.prod(family.shape)])
        draft.define(family, family.rows_of(own, span), lambda row: span)
    if len(numbers):
        raise ValueError("it holds more numbers than its tables need")
    return draft.finish()
