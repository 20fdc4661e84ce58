"""Text that a spreadsheet would run as a formula gets an apostrophe, which keeps it text."""

import re

import polars as pl

_START = r"^\s*[=+@-]"
_HARMLESS = re.compile(r"\s*(?:[+-]|[+-](?:[0-9]+[.,]?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)\s*")


def guarded(text: str) -> str:
    return f"'{text}" if re.match(_START, text) and not _HARMLESS.fullmatch(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text[:1] == "'" and guarded(text[1:]) == text else text


def guarded_column(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Enum):
        suspects = column.dtype.categories
    elif column.dtype in (pl.String, pl.Categorical):
        texts = column.cast(pl.String)
        suspects = texts.filter(texts.str.contains(_START)).unique()
    else:
        return column
    changes = {text: new for text in suspects.to_list() if (new := guarded(text)) != text}
    return column.cast(pl.String).replace(changes) if changes else column
