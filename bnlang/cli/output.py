"""Results to standard output, and all else to standard error."""

import contextlib
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TextIO

import typer

from bnlang.errors import Diagnostic, render

_BAR_STEPS = 1000
_COLOURS = {"error": "red", "warning": "yellow", "margin": "blue"}


def has_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR")


def show(diagnostics: Iterable[Diagnostic]) -> None:
    def paint(text: str, role: str) -> str:
        return typer.style(text, fg=_COLOURS.get(role), bold=True)

    sys.stdout.flush()
    for diagnostic in diagnostics:
        text = render(diagnostic, paint) if has_colour(sys.stderr) else render(diagnostic)
        print(text, end="\n\n", file=sys.stderr)


def remark(text: str) -> None:
    print(text, file=sys.stderr)


@contextlib.contextmanager
def progress(label: str, hidden: bool = False) -> Iterator[Callable[[float], None]]:
    """Yields a call that takes the share done. A terminal gets a bar, if there is a wait."""
    with contextlib.ExitStack() as stack:
        bars: list[Any] = []

        def advance(share: float) -> None:
            if not bars and 0 < share < 1 and sys.stderr.isatty() and not hidden:
                bar = typer.progressbar(length=_BAR_STEPS, label=label, file=sys.stderr)
                bars.append(stack.enter_context(bar))
            for bar in bars:
                bar.update(round(share * _BAR_STEPS) - bar.pos)

        yield advance


@contextlib.contextmanager
def status() -> Iterator[Callable[[str], None]]:
    """For work of unknown length. In a terminal, each text takes the place of the last."""

    def say(text: str) -> None:
        if sys.stderr.isatty():
            print(f"{text}\x1b[K", end="\r", file=sys.stderr, flush=True)

    try:
        yield say
    finally:
        say("")


def print_json(record: dict[str, Any]) -> None:
    print(json.dumps(record, allow_nan=False))


def as_record(diagnostic: Diagnostic, file: str) -> dict[str, Any]:
    return {
        "file": diagnostic.file or file,
        "line": diagnostic.line or 1,
        "column": diagnostic.column or 1,
        "severity": diagnostic.severity,
        "code": diagnostic.code,
        "message": diagnostic.message,
        "help": diagnostic.help,
    }
