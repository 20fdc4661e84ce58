"""pyAgrum and pgmpy read what we write. pyAgrum's BIF has no one-state variables."""

import itertools

import numpy as np
import pytest

import bnlang
from bnlang.formats.plain_names import plain_names
from tests.formats.test_writers import awkward_model
from tests.support import EXAMPLES, SHARED, model_of, needs_shared, random_network

pytestmark = pytest.mark.filterwarnings("ignore")


def pyagrum_cells(path):
    pyagrum = pytest.importorskip("pyagrum")
    network = pyagrum.loadBN(str(path))
    return lambda name, states: network.cpt(name)[states]


def pgmpy_cells(path):
    readwrite = pytest.importorskip("pgmpy.readwrite")
    reader = readwrite.BIFReader if path.suffix == ".bif" else readwrite.XMLBIFReader
    network = reader(str(path)).get_model()

    def cell(name, states):
        table = network.get_cpds(name)
        return table.values[tuple(table.state_names[n].index(states[n]) for n in table.variables)]

    return cell


def check(model, read, path):
    """Every cell, found by the names of its states."""
    model.save(path)
    cell = read(path)

    def spellings(names, are_states):
        return plain_names(names, are_states) if path.suffix == ".bif" else {n: n for n in names}

    names = spellings(model.variables, False)
    states = {name: list(spellings(v.states, True).values()) for name, v in model.variables.items()}
    for name, variable in model.variables.items():
        family = (*variable.parents, name)
        for index in itertools.product(*map(range, variable.table.shape)):
            case = {names[each]: states[each][i] for each, i in zip(family, index, strict=True)}
            # pyAgrum reads BIF in single precision.
            assert cell(names[name], case) == pytest.approx(variable.table[index], rel=2e-7)


each_reader = pytest.mark.parametrize("read", [pyagrum_cells, pgmpy_cells])
each_format = pytest.mark.parametrize("suffix", ["bif", "bifxml"])


@each_reader
@each_format
def test_asymmetric_models(read, suffix, tmp_path):
    models = [model_of(random_network(np.random.default_rng(seed), single=0)) for seed in range(6)]
    models += [bnlang.load(EXAMPLES / f"{name}.bn") for name in ("burglary", "smoking", "pumps")]
    models.append(bnlang.loads("A < 0.2 >; T: bins(-inf, -1, 0.5, inf) ~ normal(A, 1)"))
    models.append(bnlang.loads("## a = b; {c}\n## d\nA: {3, 1, 2} < 1e-7, 0.25, _ >"))
    for model in models:
        check(model, read, tmp_path / f"m.{suffix}")


@each_reader
def test_awkward_names_in_bif(read, tmp_path):
    for seed in range(8):
        check(awkward_model(seed, single=0), read, tmp_path / "m.bif")


@needs_shared
@each_reader
@each_format
def test_child(read, suffix, tmp_path):
    check(bnlang.load(SHARED / "networks/child.bif.gz"), read, tmp_path / f"child.{suffix}")
