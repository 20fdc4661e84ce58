"""How an answer comes about, in words."""

from bnlang.inference.explaining.derivation import derivation
from bnlang.inference.explaining.paths import paths
from bnlang.inference.explaining.summary import summary
from bnlang.inference.world import World
from bnlang.network import Independence, Question

__all__ = ["explanation"]


def explanation(world: World, question: Question) -> list[str]:
    if isinstance(question, Independence):
        return list(paths(world.network, question))
    return derivation(world, question) or list(summary(world, question))
