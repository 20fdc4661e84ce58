"""What a format has no place for, and may leave out because no answer depends on it."""

from collections.abc import Iterator

from bnlang.network import Network


def omissions(network: Network, kind: str) -> Iterator[str]:
    variables = network.variables.values()
    if kind == "bn" and any(each.position for each in variables):
        yield "positions"
    if kind in ("bif", "xmlbif") and network.doc:
        yield "the network's description"
    yield from network.unread
