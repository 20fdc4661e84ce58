"""From a file or a text to a Model."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from bnlang import files
from bnlang.api.model import Model
from bnlang.errors import BnWarning, DataError, ModelError, Source
from bnlang.files import PathLike
from bnlang.formats import bif, bnp, xmlbif
from bnlang.formats.draft import Read
from bnlang.formats.text import decode
from bnlang.inference.evidence import positive_count, thread_count
from bnlang.inference.runner import Runner
from bnlang.inference.world import World
from bnlang.network import limits
from bnlang.network.mistakes import unknown_name
from bnlang.semantics import Checked, Scope, analyse
from bnlang.semantics.parameters import Setting

_READERS = {"bif": bif.read, "xmlbif": xmlbif.read}


def load(
    path: PathLike,
    params: Mapping[str, Setting] | None = None,
    *,
    max_memory: int = limits.PLAN_MEMORY,
    threads: int | None = None,
) -> Model:
    """Read a model or a saved plan. The file's suffix gives its format."""
    name, kind, saved = os.fspath(path), files.kind_of(path), None
    if kind == "bn":
        sources = _Sources()
        return _model(
            analyse(sources.read(name), params or {}, sources.include), max_memory, threads
        )
    data = files.read_bytes(path)
    if kind is None:
        raise ModelError(files.unknown_kind(path))
    for parameter in params or {}:
        fault = unknown_name(None, parameter, (), "parameter")
        raise DataError(
            replace(fault, help="only `.bn` source has parameters; here numbers are fixed")
        )
    if kind == "plan":
        network, saved = bnp.read(name, data)
        found = Read(network, ())
    else:
        found = _READERS[kind](name, data)
    checked = Checked(found.network, Scope.of(found.network), (), found.warnings, (name,))
    return _model(checked, max_memory, threads, saved)


def loads(
    text: str,
    params: Mapping[str, Setting] | None = None,
    *,
    max_memory: int = limits.PLAN_MEMORY,
    threads: int | None = None,
) -> Model:
    """Read a model from `.bn` source. What it includes is found from the working folder."""
    checked = analyse(Source("<string>", text), params or {}, _Sources().include)
    return _model(checked, max_memory, threads)


def _model(
    checked: Checked, max_memory: int, threads: int | None, saved: bnp.Compiled | None = None
) -> Model:
    limit, hints = positive_count("max_memory", max_memory), saved.orders if saved else ()
    runner = Runner(checked.network, limit, thread_count(threads), hints)
    for diagnostic in checked.warnings:
        warnings.warn(BnWarning(diagnostic), stacklevel=3)
    return Model(checked, World(runner), saved)


class _Sources:
    """The `.bn` files of one model. Each is read once, by whatever path it is reached."""

    def __init__(self) -> None:
        self._read: dict[str, Source] = {}

    def read(self, path: str) -> Source:
        key = path if "\0" in path else os.path.realpath(path)
        if key not in self._read:
            self._read[key] = decode(path, files.read_bytes(path))
        return self._read[key]

    def include(self, origin: Source, path: str) -> Source:
        # A message quotes its source, so any other file could be made to show in one.
        target = Path(origin.name).parent / path
        if files.kind_of(os.path.realpath(target)) != "bn":
            raise ModelError(files.not_source())
        return self.read(str(target))
