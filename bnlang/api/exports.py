"""Saving a plan as C or as a page."""

import os
from pathlib import Path

from bnlang import files
from bnlang.errors import BnError
from bnlang.files import PathLike
from bnlang.inference.rows import Job
from bnlang.targets import mistakes

_MARK = b"Written by bnlang"  # in the first lines of each


def save_page(job: Job, path: PathLike, title: str) -> None:
    from bnlang.targets import page

    files.write_bytes(path, [page.write(job, title or files.stem_of(path)).encode()])


def save_c(job: Job, path: PathLike) -> None:
    from bnlang.targets import c

    header_path = header_of(path)
    spare_unless_ours(header_path)
    header, source = c.write(job, header_path.name)
    with files.writing(header_path) as file:  # so that neither appears unless both are written
        file.write(header.encode())
        file.flush()
        files.write_bytes(path, [source.encode()])


def header_of(path: PathLike) -> Path:
    if files.suffix_of(path) != ".c":
        raise BnError(mistakes.not_a_c_name(os.fspath(path)))
    return Path(path).with_name(f"{files.stem_of(path)}.h")


def spare_unless_ours(path: PathLike) -> None:
    """For a file that the user did not name, and may have written by hand."""
    if os.path.isfile(path) and _MARK not in files.read_bytes(path)[:100]:  # noqa: PTH113
        raise BnError(mistakes.not_ours(os.fspath(path)))
