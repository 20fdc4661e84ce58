"""Bytes to text, and numbers to text."""

from bnlang.errors import ModelError, Source
from bnlang.formats import mistakes


def decode(name: str, data: bytes) -> Source:
    from charset_normalizer import from_bytes

    encodings = ["utf_8", "utf_16", "cp1252"]
    match = from_bytes(
        data, cp_isolation=encodings, threshold=10, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in str(match):
        raise ModelError(mistakes.not_text(Source(name).whole))
    return Source(name, str(match))


def portable_number(value: float) -> str:
    """At full precision, with a digit on both sides of the point, as some readers need."""
    text = repr(value)
    return text if "." in text else text.replace("e", ".0e")
