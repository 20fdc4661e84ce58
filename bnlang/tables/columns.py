"""Which column stands for which variable."""

import unicodedata
from collections.abc import Collection, Sequence

from bnlang.errors import DataError
from bnlang.tables import mistakes
from bnlang.tables.spreadsheets import unguarded


def folded(text: str) -> str:
    return unicodedata.normalize("NFC", unguarded(text)).strip().casefold()


def bind(table: str, header: Sequence[str], names: Collection[str]) -> dict[str, int]:
    """Each name's column: the one spelled exactly so, or else but for case and outer spaces."""
    alike: dict[str, list[int]] = {}
    for index, column in enumerate(header):
        alike.setdefault(folded(column), []).append(index)
    bound: dict[int, str] = {}
    for name in names:
        near = [
            i for i in alike.get(folded(name), ()) if header[i] == name or header[i] not in names
        ]
        chosen = [index for index in near if header[index] == name] or near
        if len(chosen) > 1:
            raise DataError(mistakes.two_columns(table, name, chosen))
        if chosen and bound.setdefault(chosen[0], name) != name:
            raise DataError(
                mistakes.two_variables(table, header[chosen[0]], bound[chosen[0]], name)
            )
    return {name: index for index, name in sorted(bound.items())}
