"""Fit the credit model to past loans with gaps, and score new applicants.

    python examples/credit/lending.py [FOLDER]

Every row is sampled from `borrowers.bn`, so the data is illustrative.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

import bnlang

HERE = Path(__file__).parent


def with_gaps(frame, seed):
    """A tenth of the cells are blank."""
    chance = np.random.default_rng(seed)
    return frame.select(
        pl.when(pl.Series(chance.random(len(frame)) > 0.1)).then(name) for name in frame.columns
    )


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    borrowers = bnlang.load(HERE / "borrowers.bn")
    with_gaps(borrowers.sample(50_000, seed=1), 2).write_csv(folder / "loans.csv")
    with_gaps(borrowers.sample(10_000, seed=3), 4).write_csv(folder / "applicants.csv")

    # bnc fit credit.bn loans.csv -o fitted.bn
    model = bnlang.load(HERE / "credit.bn").fit(folder / "loans.csv")
    model.save(folder / "fitted.bn")

    # bnc score fitted.bn applicants.csv --targets Default -o scored.csv
    model.score_file(folder / "applicants.csv", folder / "scored.csv", ["Default"])

    # A target's own column is never evidence, so it can judge the scores.
    risk = pl.col("P(Default=true)")
    bands = (
        pl.read_csv(folder / "scored.csv")
        .group_by(band=(risk * 5).floor() / 5)
        .agg(applicants=pl.len(), predicted=risk.mean(), happened=pl.col("Default").mean())
    )
    print("risk from  applicants  predicted  happened")
    for row in bands.sort("band").iter_rows():
        print("{:9.1f}  {:10}  {:9.3f}  {:8.3f}".format(*row))
    print(f"the tables and fitted.bn are in {folder}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "lending"))
