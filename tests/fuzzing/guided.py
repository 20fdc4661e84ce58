"""Fuzz one reader, guided by coverage. Needs atheris.

    python -m tests.fuzzing.guided KIND SECONDS FOLDER

FOLDER gets the corpus, and a file for each kind of fault with the input that showed it.
"""

import random
import signal
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["bnlang"]):
    from bnlang import formats
    from tests.fuzzing.inputs import attempt, mutated, seeds

    if sys.argv[1] != "question":
        formats.module(sys.argv[1])

MOST_SECONDS = 20  # of processor time for one input


class Hang(BaseException):
    pass


def give_up(*_):
    raise Hang


def main(kind, seconds, folder):
    (corpus := Path(folder, kind)).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds(kind)):
        (corpus / f"seed{number}").write_bytes(seed)
    scratch = tempfile.TemporaryDirectory()

    def run(data):
        signal.setitimer(signal.ITIMER_VIRTUAL, MOST_SECONDS)
        try:
            attempt(kind, data, scratch.name)
        except (Exception, Hang) as fault:
            last = traceback.extract_tb(fault.__traceback__)[-1]
            name = f"{kind}-{type(fault).__name__}-{Path(last.filename).stem}-{last.lineno}"
            Path(folder, f"{name}.input").write_bytes(data)
            Path(folder, f"{name}.txt").write_text(traceback.format_exc(), errors="replace")

    def mutate(data, most_bytes, seed):
        if seed % 4 == 0:
            return atheris.Mutate(data, most_bytes)
        return mutated(kind, data, random.Random(seed))[:most_bytes]

    signal.signal(signal.SIGVTALRM, give_up)
    warnings.simplefilter("error", RuntimeWarning)
    options = [f"-max_total_time={seconds}", f"-artifact_prefix={folder}/", "-max_len=6000"]
    atheris.Setup(
        [sys.argv[0], str(corpus), *options, "-rss_limit_mb=4096"], run, custom_mutator=mutate
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
