"""Writing a file or a folder, whole or not at all."""

import contextlib
import gzip
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, cast

from bnlang.errors import BnError
from bnlang.files.paths import PathLike, cannot, is_folder


def write_bytes(path: PathLike, chunks: Iterable[bytes]) -> None:
    with writing(path) as file:
        file.writelines(chunks)


@contextlib.contextmanager
def writing(path: PathLike) -> Iterator[BinaryIO]:
    """What is written takes the file's place at the end. Gzipped if the name ends in `.gz`."""
    if is_folder(path):
        raise BnError(cannot("write", path, OSError("this name is a folder's")))
    with _reporting_faults(path), _replacing(Path(path)) as file:
        if os.fspath(path).lower().endswith(".gz"):
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                yield cast(BinaryIO, packed)
        else:
            yield file


def start_saving(file: BinaryIO) -> None:
    """Have the disk take what is written so far, which shortens the wait for it at the end."""
    if hasattr(os, "posix_fadvise"):
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@contextlib.contextmanager
def held_back(stream: BinaryIO) -> Iterator[BinaryIO]:
    """A stream cannot take anything back, so it gets nothing until all is written."""
    import tempfile

    with tempfile.TemporaryFile() as spool:
        yield spool
        spool.seek(0)
        shutil.copyfileobj(spool, stream)


@contextlib.contextmanager
def new_folder(path: PathLike) -> Iterator[Path]:
    """A folder that appears with all of its files, or not at all. It replaces only an empty one."""
    with _reporting_faults(path):
        target = Path(os.path.realpath(path))
        if target.exists() and any(target.iterdir()):
            raise OSError("it is a folder that is not empty")
        draft = _draft_for(target)
        draft.mkdir()
        try:
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
                target.rmdir()
            draft.rename(target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


@contextlib.contextmanager
def _reporting_faults(path: PathLike) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except (OSError, ValueError) as error:
        raise BnError(cannot("write", path, error)) from None


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    if path.exists() and not path.is_file():  # a pipe or a device, which must stay one
        with path.open("wb") as device, held_back(device) as file:
            yield file
        return
    target = Path(os.path.realpath(path))
    draft = _draft_for(target)
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _draft_for(target: Path) -> Path:
    return target.with_name(f".bnlang-{os.urandom(6).hex()}.tmp")
