"""The file system: reading a file, and writing one whole or not at all."""

import contextlib
import gzip
import os
import shutil
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, cast

from bnlang.errors import BnError, Diagnostic, ModelError, Source
from bnlang.network import limits
from bnlang.network.mistakes import over_limit

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]

READING_FAULTS = (OSError, EOFError, ValueError, zlib.error)

_KINDS = {
    **{".bn": "bn", ".bnp": "plan", ".bif": "bif", ".xdsl": "xdsl", ".uai": "uai"},
    **dict.fromkeys((".xmlbif", ".xml", ".xbif", ".bifxml"), "xmlbif"),
    **{".net": "net", ".oobn": "net", ".dne": "dne", ".dnet": "dne"},
}
_ONLY_WRITTEN = {".c": "c", ".html": "html", ".htm": "html"}
_ADVICE = {
    ".neta": "open it in Netica, and save it as .dne",
    ".hkb": "open it in Hugin, and save it as .net",
    ".txt": "an editor may have added `.txt`; a model's name ends in .bn",
    ".dsl": "open it in GeNIe, and save it as .xdsl",
}
_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK = 2**24


def suffix_of(path: PathLike) -> str:
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def kind_of(path: PathLike) -> str | None:
    """The format that a file's name stands for."""
    return _KINDS.get(suffix_of(path))


def written_kind_of(path: PathLike) -> str | None:
    return kind_of(path) or _ONLY_WRITTEN.get(suffix_of(path))


def unknown_kind(path: PathLike) -> Diagnostic:
    return Diagnostic(
        "unsupported",
        "this file's name does not end in a format that bnlang knows",
        Source(os.fspath(path)).whole,
        help=_ADVICE.get(suffix_of(path)) or f"it knows {', '.join(_KINDS)}, each also with .gz",
    )


def not_source(verb: str, name: str | None = None) -> Diagnostic:
    advice = "convert another format first: `bnc compile FILE -o NAME.bn`"
    span = Source(name).whole if name else None
    return Diagnostic("unsupported", f"only a .bn file can be {verb}", span, help=advice)


def not_a_plan_name(path: PathLike) -> Diagnostic:
    message = "a plan cannot be saved under another format's suffix"
    return Diagnostic(
        "file", message, Source(os.fspath(path)).whole, help="end its name in .bnp, .c or .html"
    )


def cannot(verb: str, path: PathLike, error: Exception) -> Diagnostic:
    reason = (getattr(error, "strerror", None) or str(error)).lower()
    return Diagnostic("file", f"cannot {verb} this file: {reason}", Source(os.fspath(path)).whole)


class Reader:
    """An open file, whose `content` is unpacked if it is gzipped."""

    def __init__(self, path: PathLike) -> None:
        self._file = Path(path).open("rb")  # noqa: SIM115
        is_packed = self._file.peek(2).startswith(_GZIP_MAGIC)
        self.content = gzip.GzipFile(fileobj=self._file) if is_packed else self._file
        self.is_plain_file = self._file.seekable() and not is_packed
        self.size = os.fstat(self._file.fileno()).st_size

    def share_read(self) -> float:
        """From 0 to 1. It stays 0 for a pipe, whose length nobody knows."""
        return self._file.tell() / self.size if self.size and self._file.seekable() else 0.0

    def close(self) -> None:
        self._file.close()


def read_bytes(path: PathLike) -> bytes:
    try:
        with contextlib.closing(Reader(path)) as reader:
            size, chunks = reader.size, []
            while size <= limits.FILE_BYTES and (chunk := reader.content.read(_CHUNK)):
                chunks.append(chunk)
                size = max(size, sum(map(len, chunks)))
    except READING_FAULTS as error:
        raise ModelError(cannot("read", path, error)) from None
    if size > limits.FILE_BYTES:
        span = Source(os.fspath(path)).whole
        raise ModelError(over_limit(span, "so far, this file", size, "byte", limits.FILE_BYTES))
    return b"".join(chunks)


def write_bytes(path: PathLike, chunks: Iterable[bytes]) -> None:
    with writing(path) as file:
        file.writelines(chunks)


@contextlib.contextmanager
def writing(path: PathLike) -> Iterator[BinaryIO]:
    """What is written takes the file's place at the end. Gzipped if the name ends in `.gz`."""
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
