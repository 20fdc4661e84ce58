"""The other tools, each at the quickest settings that we found.

Networks are handed over in memory, because pyAgrum's readers keep only single precision.
"""

import ctypes
import itertools
import time

import numpy as np


class PyAgrum:
    """One engine for all rows, which keeps its junction tree while the same are observed."""

    def __init__(self, model, engine="LazyPropagation"):
        import pyagrum

        network = self._network = pyagrum.BayesNet()
        for name, variable in model.variables.items():
            network.add(pyagrum.RangeVariable(name, "", 0, len(variable.states) - 1))
        for name, variable in model.variables.items():
            for parent in reversed(variable.parents):
                network.addArc(parent, name)
            network.cpt(name).fillWith(variable.table.ravel().tolist())
        self._nodes = {name: network.idFromName(name) for name in model.variables}
        self._engine, self._known = getattr(pyagrum, engine)(network), {}
        self._engine.setNumberOfThreads(1)

    def posteriors(self, known, targets):
        self._observe(known)
        self._engine.makeInference()
        return [self._engine.posterior(self._nodes[name]) for name in targets]

    def _observe(self, known):
        engine, nodes = self._engine, self._nodes
        for name in self._known.keys() - known.keys():
            engine.eraseEvidence(nodes[name])
        for name, code in known.items():
            (engine.chgEvidence if name in self._known else engine.addEvidence)(nodes[name], code)
        self._known = known

    def values(self, known, targets):
        return [each.tolist() for each in self.posteriors(known, targets)]

    def explanation(self, known, _):
        self._observe(known)
        return self._engine.mpe().todict(withLabels=False)

    def sample(self, rows):
        """Returns a call that fetches the columns, so that only drawing them is timed."""
        import pyagrum

        generator = pyagrum.BNDatabaseGenerator(self._network)
        generator.drawSamples(rows)
        return lambda: generator.to_pandas(with_labels=False)

    def fitter(self, codes):
        import pandas as pd
        import pyagrum

        table = pd.DataFrame(codes).astype(str).replace("-1", "?")

        def fit(iterations):
            learner = pyagrum.BNLearner(table, self._network)
            learner.setNumberOfThreads(1)
            learner.useSmoothingPrior(0.1)
            learner.useEM(1e-12)
            learner.EMsetMaxIter(iterations)
            learner.learnParameters(self._network.dag())
            assert learner.EMnbrIterations() == iterations

        return fit


class Pgmpy:
    """Variable elimination, a target at a time: asked for several, it builds their joint."""

    def __init__(self, model):
        from pgmpy.factors.discrete import TabularCPD
        from pgmpy.inference import VariableElimination
        from pgmpy.models import DiscreteBayesianNetwork

        network = self._network = DiscreteBayesianNetwork()
        network.add_nodes_from(model.variables)
        for name, variable in model.variables.items():
            network.add_edges_from((parent, name) for parent in variable.parents)
            *shape, states = variable.table.shape
            columns = variable.table.reshape(-1, states).T
            network.add_cpds(TabularCPD(name, states, columns, list(variable.parents), shape))
        self._engine = VariableElimination(network)

    def values(self, known, targets):
        return [self._engine.query([name], known, show_progress=False).values for name in targets]

    def explanation(self, known, targets):
        return self._engine.map_query(targets, known, show_progress=False)

    def sample(self, rows):
        from pgmpy.sampling import BayesianModelSampling

        sampler = BayesianModelSampling(self._network)
        frame = sampler.forward_sample(rows, show_progress=False, n_jobs=1)
        return lambda: frame

    def fitter(self, codes, hidden):
        import pandas as pd
        from pgmpy.models import DiscreteBayesianNetwork
        from pgmpy.parameter_estimator import DiscreteEM

        states = {name: list(range(n)) for name, n in self._network.get_cardinality().items()}
        latent = {hidden: len(states.pop(hidden))}

        def fit(iterations):
            network = DiscreteBayesianNetwork(self._network.edges, latents={hidden})
            settings = {"max_iter": iterations, "atol": 0, "show_progress": False}
            DiscreteEM(state_names=states, latent_card=latent, **settings).fit(
                network, pd.DataFrame(codes)
            )

        return fit


class CompiledKnowledge:
    """A circuit for one draw. What is never observed is made constant, which shortens it."""

    ORDERS = ("FE_BEST_JOINTREE", "FE_MIN_FILL", "VE_MIN_FILL", "VE_MIN_WEIGHTED_FILL")
    KERNELS = ("LLVM_STACK", "LLVM_TMPS")
    QUICKEST_TO_COMPILE = "CYTHON_VM"

    def __init__(self, model, draw, order, kernel):
        from ck.circuit_compiler import NamedCircuitCompiler
        from ck.pgm import PGM
        from ck.pgm_compiler import NamedPGMCompiler

        pgm = PGM()
        rvs = {name: pgm.new_rv(name, len(each.states)) for name, each in model.variables.items()}
        for name, variable in model.variables.items():
            factor = pgm.new_factor(*(rvs[each] for each in (name, *variable.parents)))
            factor.set_dense().set_iter(np.moveaxis(variable.table, -1, 0).ravel().tolist())
        start = time.perf_counter()
        compiled = NamedPGMCompiler[order](pgm)
        top, slots = compiled.circuit_top, compiled.slot_map
        circuit = top.circuit
        asked = [circuit.vars[slots[state]] for name in draw.targets for state in rvs[name]]
        results = circuit.partial_derivatives(top, asked, self_multiply=True)
        for indicator in asked:
            indicator.const = 1
        self._program = NamedCircuitCompiler[kernel](*results, top, circuit=circuit)
        self.compile_seconds = time.perf_counter() - start
        self._slots = {name: [slots[state] for state in rvs[name]] for name in draw.observed}
        self._inputs = np.ones(len(circuit.vars))

    def flat_values(self, known):
        for name, code in known.items():
            self._inputs[self._slots[name]] = np.arange(len(self._slots[name])) == code
        *joints, evidence = self._program(self._inputs[list(self._program.var_indices)])
        return np.array(joints) / (evidence or np.nan)

    def bare_calls(self, count):
        """The kernel alone, on inputs that are in place; and as many calls that do nothing."""
        program, pointer = self._program, ctypes.POINTER(ctypes.c_double)
        sizes = program.number_of_vars, program.number_of_tmps, program.number_of_results
        arguments = [np.ones(size).ctypes.data_as(pointer) for size in sizes]
        nothing = ctypes.CFUNCTYPE(None, pointer, pointer, pointer)(
            ("getpagesize", ctypes.CDLL(""))
        )

        def calls(function):
            return lambda: list(itertools.starmap(function, itertools.repeat(arguments, count)))

        return calls(program.function), calls(nothing)
