"""Results to standard output, and all else to standard error."""

import json
import os
import sys
from collections.abc import Iterable
from typing import Any, TextIO

import typer

from bnlang.errors import Diagnostic, render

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
