"""Saving a model in a text format, without losing what the user wrote."""

import warnings
from collections.abc import Iterator

from bnlang import files, formats
from bnlang.api.source_files import SourceFiles
from bnlang.errors import BnError, BnWarning, DataError, ModelError, Report, Source
from bnlang.formats import mistakes
from bnlang.formats.omissions import omissions
from bnlang.network import Network
from bnlang.network.mistakes import unknown_name
from bnlang.semantics import Checked, analyse
from bnlang.semantics.model import Text


def exported(network: Network, kind: str) -> Iterator[str]:
    if kind in formats.ONLY_READ:
        raise DataError(mistakes.only_read(kind))
    if kind not in formats.WRITTEN_AS_TEXT:
        raise DataError(unknown_name(None, kind, formats.WRITTEN_AS_TEXT, "text format"))

    def pieces() -> Iterator[str]:
        report = Report()
        yield from formats.module(kind).write(network, report)
        for diagnostic in report.finish():
            warnings.warn(BnWarning(diagnostic), stacklevel=2)

    return pieces()


def left_out(checked: Checked, kind: str) -> list[str]:
    source = {
        "assertions": checked.assertions,
        "the names of parameters": checked.scope.parameters,
    }
    return [*omissions(checked.network, kind), *(what for what in source if source[what])]


def save(checked: Checked, path: str, kind: str) -> None:
    """A model from source is saved as that source, wherever it would be the same model."""
    text = checked.text
    is_whole = kind == "bn" and text and _means_the_same(text, path)
    lost = left_out(checked, kind) + ["comments", "layout"] * bool(text)
    others = (name for name in checked.files if not (is_whole and text and name == text.main.name))
    if lost and files.is_among(path, others):
        raise BnError(mistakes.own_source(path))
    if text and is_whole:
        return files.write_bytes(path, [text.main.text.encode()])
    files.write_bytes(path, map(str.encode, exported(checked.network, kind)))
    if kind == "bn" and text:
        warnings.warn(BnWarning(mistakes.flattened(path, lost)), stacklevel=3)
    return None


def _means_the_same(text: Text, path: str) -> bool:
    """Whether its main file, saved there, would have the same parameters and included files."""
    if text.settings:
        return False
    if not text.included:
        return True
    try:
        there = analyse(Source(path, text.main.text), {}, SourceFiles().include).text
    except ModelError:
        return False
    assert there
    return [x.text for x in there.included.values()] == [x.text for x in text.included.values()]
