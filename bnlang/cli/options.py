"""Arguments and options that several commands share."""

import csv
import re
from typing import Annotated

import typer

import bnlang
from bnlang.network import limits

_SIZE = re.compile(r"([0-9]{1,18}(?:\.[0-9]+)?)\s*(?:([kmgt])i?)?b?", re.IGNORECASE)
_MODEL_HELP = "A .bn, .bif, .xmlbif or .bnp file, gzipped or not."

ModelFile = Annotated[str, typer.Argument(metavar="MODEL", help=_MODEL_HELP)]
ModelFiles = Annotated[list[str], typer.Argument(metavar="MODEL...", help=_MODEL_HELP)]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Override a `param`. May be repeated."),
]
MaxMemory = Annotated[
    str | None,
    typer.Option(
        metavar="SIZE", help="Refuse a plan that needs more: 500M, 8G. The default is 4G."
    ),
]
Threads = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="The most to use. The default is one a core.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
Targets = Annotated[
    list[str] | None,
    typer.Option(metavar="A,B", help="What the plan answers. The default is all not observed."),
]
Observed = Annotated[
    list[str] | None,
    typer.Option(metavar="C,D", help="What the plan is told. The default is all but the targets."),
]


def load(
    path: str, settings: list[str] | None, max_memory: str | None = None, threads: int | None = None
) -> bnlang.Model:
    return bnlang.load(
        path, _params(settings or []), max_memory=_bytes(max_memory), threads=threads
    )


def names(texts: list[str] | None) -> list[str] | None:
    """Names between commas. One that holds a comma goes in double quotes."""
    if texts is None:
        return None
    cells = next(csv.reader([" ".join(",".join(texts).splitlines())], skipinitialspace=True))
    return [cell.strip() for cell in cells if cell.strip()]


def _params(settings: list[str]) -> dict[str, str]:
    params: dict[str, str] = {}
    for setting in settings:
        name, _, value = map(str.strip, setting.rpartition("="))
        if not (name and value):
            raise typer.BadParameter(f"{setting!r} is not NAME=VALUE", param_hint="--set")
        if params.setdefault(name, value) != value:
            raise typer.BadParameter(f"{name} is given two values", param_hint="--set")
    return params


def _bytes(size: str | None) -> int:
    if size is None:
        return limits.PLAN_MEMORY
    match = _SIZE.fullmatch(size.strip())
    if not match:
        raise typer.BadParameter(
            f"{size!r} is not a size such as 500M or 8G", param_hint="--max-memory"
        )
    return int(float(match[1]) * 1024 ** " kmgt".index((match[2] or " ").lower()))
