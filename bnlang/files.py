"""The file system: reading a file whole, and writing one whole or not at all."""

import contextlib
import gzip
import os
import secrets
import shutil
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from bnlang.errors import BnError, Diagnostic, ModelError, Source
from bnlang.network import limits
from bnlang.network.mistakes import over_limit

PathLike = str | os.PathLike[str]

_KINDS = {
    **{".bn": "bn", ".bnp": "plan", ".bif": "bif"},
    **dict.fromkeys((".xmlbif", ".xml", ".xbif", ".bifxml"), "xmlbif"),
}
_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK = 2**24


def kind_of(path: PathLike) -> str | None:
    """The format that a file's name stands for."""
    return _KINDS.get(Path(Path(path).name.lower().removesuffix(".gz")).suffix)


def unknown_kind(path: PathLike) -> Diagnostic:
    return Diagnostic(
        "unsupported",
        "this file's name does not end in a format that bnlang knows",
        Source(os.fspath(path)).whole,
        help=f"it knows {', '.join(_KINDS)}, each also with .gz",
    )


def not_source(verb: str, name: str | None = None) -> Diagnostic:
    advice = "convert another format first: `bnc compile FILE -o NAME.bn`"
    span = Source(name).whole if name else None
    return Diagnostic("unsupported", f"only a .bn file can be {verb}", span, help=advice)


def not_a_plan_name(path: PathLike) -> Diagnostic:
    message = "a plan cannot be saved under another format's suffix"
    return Diagnostic("file", message, Source(os.fspath(path)).whole, help="end its name in .bnp")


def read_bytes(path: PathLike) -> bytes:
    """A file's contents, unpacked if it is gzipped."""
    span = Source(os.fspath(path)).whole
    try:
        with Path(path).open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
            size, chunks = os.fstat(file.fileno()).st_size, []
            while size <= limits.FILE_BYTES and (chunk := stream.read(_CHUNK)):
                chunks.append(chunk)
                size = max(size, sum(map(len, chunks)))
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise ModelError(
            Diagnostic("file", f"cannot read this file: {_reason(error)}", span)
        ) from None
    if size > limits.FILE_BYTES:
        raise ModelError(over_limit(span, "so far, this file", size, "byte", limits.FILE_BYTES))
    return b"".join(chunks)


def write_bytes(path: PathLike, chunks: Iterable[bytes]) -> None:
    """Gzipped if the name ends in `.gz`."""
    try:
        with _replacing(Path(path)) as file:
            if os.fspath(path).lower().endswith(".gz"):
                with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                    packed.writelines(chunks)
            else:
                file.writelines(chunks)
    except BrokenPipeError:
        raise
    except (OSError, ValueError) as error:
        span = Source(os.fspath(path)).whole
        raise BnError(
            Diagnostic("file", f"cannot write this file: {_reason(error)}", span)
        ) from None


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    if path.exists() and not path.is_file():  # a pipe or a device, which must stay one
        with path.open("wb") as file:
            yield file
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".bnlang-{secrets.token_hex(6)}.tmp")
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


def _reason(error: Exception) -> str:
    return (getattr(error, "strerror", None) or str(error)).lower()
