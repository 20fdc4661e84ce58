"""What is timed: networks, and evidence sampled from them."""

import graphlib
import itertools
from typing import NamedTuple

import numpy as np

OBSERVED_SHARE = 0.2
UNKNOWN_SHARE = 0.05


class Draw(NamedTuple):
    observed: list
    targets: list
    codes: np.ndarray  # rows x observed

    def with_gaps(self, chance):
        unknown = chance.random(self.codes.shape) < UNKNOWN_SHARE
        return self._replace(codes=np.where(unknown, -1, self.codes))

    def known(self, row):
        pairs = zip(self.observed, self.codes[row].tolist(), strict=True)
        return {name: code for name, code in pairs if code >= 0}

    def evidence(self, model, row):
        return {name: model.variables[name].states[code] for name, code in self.known(row).items()}


def sample(model, rows, chance):
    """Each variable's codes, drawn parents first."""
    parents = {name: variable.parents for name, variable in model.variables.items()}
    codes = {}
    for name in graphlib.TopologicalSorter(parents).static_order():
        bounds = model.variables[name].table.cumsum(axis=-1)[tuple(codes[p] for p in parents[name])]
        codes[name] = (chance.random((rows, 1)) * bounds[..., -1:] > bounds).sum(axis=1)
    return codes


def draw(sampled, chance):
    """A random fifth of the variables are observed, and all the others are targets."""
    names = sorted(sampled)
    order = [names[index] for index in chance.permutation(len(names))]
    count = max(1, round(OBSERVED_SHARE * len(names)))
    codes = np.stack([sampled[name] for name in order[:count]], axis=1)
    return Draw(order[:count], order[count:], codes)


def shapes():
    """Source for networks of other kinds than the public ones. Their numbers are random."""
    chance = np.random.default_rng(0)

    def source(parents, states):
        lines = []
        for name, above in parents.items():
            rows = [
                f"{', '.join(map(str, case))}{': ' * bool(case)}"
                + ", ".join(f"{share:.15f}" for share in chance.dirichlet([2] * states))
                for case in itertools.product(range(states), repeat=len(above))
            ]
            bar = f" | {', '.join(above)}" if above else ""
            lines.append(f"{name}: 0..{states - 1}{bar} < {'; '.join(rows)} >")
        return "\n".join(lines)

    def grid(side):
        return {
            f"G{r}_{c}": [f"G{i}_{j}" for i, j in ((r - 1, c), (r, c - 1)) if min(i, j) >= 0]
            for r, c in itertools.product(range(side), repeat=2)
        }

    return {
        "grid_8": source(grid(8), 3),
        "grid_16": source(grid(16), 2),
        "chain_1000": source({f"X{i}": [f"X{i - 1}"][:i] for i in range(1000)}, 4),
        "naive_150": source({"Cause": []} | {f"C{i}": ["Cause"] for i in range(150)}, 5),
    }
