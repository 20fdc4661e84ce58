"""Write an invented population for outbreak.bn, with or without an anthrax release."""

import argparse

import numpy as np
import polars as pl

DAYS = ["never", "today", "yesterday", "day_before"]
AGES = [0.12, 0.13, 0.13, 0.14, 0.15, 0.12, 0.09, 0.08, 0.04]
# For each day of release, the share of the infected who are admitted on each of DAYS.
ONSET = {
    "today": [0.98, 0.02, 0, 0],
    "yesterday": [0.83, 0.15, 0.02, 0],
    "day_before": [0.48, 0.35, 0.15, 0.02],
}


def population(people, seed, release=None):
    """`release` is a zip code and a day."""
    chance = np.random.default_rng(seed)
    home = chance.integers(1, 101, people)
    age = chance.choice(len(AGES), people, p=AGES)
    male = chance.random(people) < 0.48
    daily = np.where(age < 6, 0.0005, np.where(male, 0.0012, 0.0010))
    day = np.where(chance.random(people) < 3 * daily, chance.integers(1, 4, people), 0)
    respiratory = (day > 0) & (chance.random(people) < 0.15)
    if release:
        place, time = release
        infected = (home == int(place)) & (chance.random(people) < 0.02)
        onset = infected * chance.choice(len(DAYS), people, p=ONSET[time])
        day = np.where(onset > 0, onset, day)
        respiratory = np.where(onset > 0, chance.random(people) < 0.9, respiratory)
    return pl.DataFrame(
        {
            "Zip": home,
            "Age": age,
            "Sex": pl.Series(["female", "male"]).gather(male.astype(int)),
            "Admitted": pl.Series(DAYS).gather(day),
            "Respiratory": respiratory,
        }
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", help="the CSV file to write")
    parser.add_argument("--release", nargs=2, metavar=("ZIP", "DAY"), help=", ".join(ONSET))
    parser.add_argument("--people", type=int, default=1_400_000)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    if given.release and not (given.release[0].isdecimal() and given.release[1] in ONSET):
        parser.error(f"--release takes a zip code from 1 to 100, and one of {', '.join(ONSET)}")
    population(given.people, given.seed, given.release).write_csv(given.out)
