import sys
from typing import NamedTuple

import pytest

import bnlang
from bnlang.cli import main
from tests.support import EXAMPLES


class Finished(NamedTuple):
    status: int
    out: str
    err: str


def pytest_addoption(parser):
    parser.addoption("--update-snapshots", action="store_true", help="rewrite tests/snapshots")


@pytest.fixture
def bnc(monkeypatch, capsys):
    """Runs the command in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["bnc", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Finished(int(stop.value.code), *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def burglary():
    return bnlang.load(EXAMPLES / "burglary.bn")


@pytest.fixture(scope="session")
def smoking():
    return bnlang.load(EXAMPLES / "smoking.bn")
