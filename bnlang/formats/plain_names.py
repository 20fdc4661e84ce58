"""Names that every other tool's reader accepts."""

import re
import unicodedata
from collections.abc import Iterable

_PLAIN = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_WHOLE_NUMBER = re.compile(r"0|[1-9][0-9]{0,8}")
_KEYWORDS = frozenset(
    ("network", "variable", "probability", "property", "type", "table", "default", "discrete")
) | {"node", "net", "data", "potential"}
_SIGNS = {"<=": " le ", ">=": " ge ", "<": " lt ", ">": " gt ", "+": " plus "}
_SIGN = re.compile("|".join(map(re.escape, _SIGNS)))


def plain_names(names: Iterable[str], are_states: bool) -> dict[str, str]:
    """A plain name for each, unique ignoring case. Those that are plain already keep theirs."""
    taken = set(_KEYWORDS)
    plain = dict.fromkeys(names, "")
    for name in plain:
        is_plain = _PLAIN.fullmatch(name) or (are_states and _WHOLE_NUMBER.fullmatch(name))
        if is_plain and name.lower() not in taken:
            plain[name] = name
            taken.add(name.lower())
    tries: dict[str, int] = {}
    for name in [name for name in plain if not plain[name]]:
        candidate = stem = _stem(name, "s" if are_states else "v")
        while candidate.lower() in taken:
            tries[stem] = tries.get(stem, 1) + 1
            candidate = f"{stem}_{tries[stem]}"
        plain[name] = candidate
        taken.add(candidate.lower())
    return plain


def _stem(name: str, initial: str) -> str:
    worded = _SIGN.sub(lambda sign: _SIGNS[sign[0]], re.sub(r"^-(?=[0-9])", "minus ", name))
    letters = unicodedata.normalize("NFKD", worded).encode("ascii", "ignore").decode()
    stem = "_".join(re.findall(r"[A-Za-z0-9]+", letters))
    return stem if _PLAIN.fullmatch(stem) else initial + stem
