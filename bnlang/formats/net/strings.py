"""Strings that other readers of NET do not trip on, and the exact text beside them."""

import re
from urllib.parse import quote, unquote

from bnlang.formats.blocks import Block

_EXACT = "bnlang_"
# pgmpy looks for its keywords and for C's comments inside strings, and pyAgrum knows no `\"`.
_TRIPS = re.compile(r"(?<=node) |(?<=states)\s*=|(?<=data)\s*=|(?<=potential)\s*\(|(?<=/)[/*]")
_REPLACED = str.maketrans({'"': "'", "\\": "/", "\t": " ", "\r": ""})


def harmless(text: str) -> str:
    text = _TRIPS.sub(lambda found: "-" + found[0].strip(), text.translate(_REPLACED))
    return "".join(each for each in text if each.isprintable() or each == "\n").strip()


def setting(name: str, text: str, whole: bool = False) -> str:
    """With a second setting, if the text had to change. A `whole` one is only for bnlang."""
    shown = quote(text, safe="") if whole else harmless(text)
    line = f'    {name} = "{shown}";'.replace("\n", "\\n") + "\n"
    return line if whole or shown == text else line + setting(_EXACT + name, text, whole=True)


def exact_text(block: Block, name: str, whole: bool = False) -> str:
    """The second setting counts only while nobody has changed the first."""
    shown = block.string(name)
    exact = unquote(shown if whole else block.string(_EXACT + name))
    return exact if whole or harmless(exact) == shown else shown
