"""Names of files."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from bnlang.errors import Diagnostic, Source

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]


def suffix_of(path: PathLike) -> str:
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def stem_of(path: PathLike) -> str:
    return Path(re.sub(r"(?i)\.gz\Z", "", os.fspath(path))).stem


def is_folder(path: PathLike) -> bool:
    return os.fspath(path).endswith(("/", os.sep)) or os.path.isdir(path)  # noqa: PTH112


def is_among(path: PathLike, others: Iterable[str]) -> bool:
    """Whether writing there would replace one of the others, by whatever name."""
    exists = os.path.exists
    return exists(path) and any(map(Path(path).samefile, filter(exists, others)))


def cannot(verb: str, path: PathLike, error: Exception) -> Diagnostic:
    reason = (getattr(error, "strerror", None) or str(error)).lower()
    return Diagnostic("file", f"cannot {verb} this file: {reason}", Source(os.fspath(path)).whole)


def own_input(path: PathLike) -> Diagnostic:
    message = "this file is an input, which is never overwritten"
    return Diagnostic("file", message, Source(os.fspath(path)).whole)
