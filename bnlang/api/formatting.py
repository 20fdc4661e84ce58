"""Formatting a file in place."""

import os

from bnlang import files
from bnlang.errors import ModelError
from bnlang.formats.text import decode, encode_like
from bnlang.formatter import format_source


def format_file(path: files.PathLike, write: bool) -> bool:
    """Returns whether the file was out of style. It keeps its encoding and its kind of line end."""
    name, data = os.fspath(path), files.read_bytes(path)
    if files.kind_of(path) != "bn":
        raise ModelError(files.not_source("formatted", name))
    source = decode(name, data)
    text = format_source(source)
    if write and text != source.text:
        files.write_bytes(path, [encode_like(text, source.text, data)])
    return text != source.text
