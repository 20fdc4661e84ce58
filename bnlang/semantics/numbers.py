"""Arithmetic on fractions: exact where it can be, and good to 60 digits elsewhere.

So `1 - 0.9 - 0.1` is zero, and `1 - exp(-1e-13)` keeps all the digits that a double holds.
"""

import decimal
import operator
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

ROUNDING = Fraction(1, 10**50)  # more than a few inexact operations can add up to

_DIGITS = 60
_LARGEST_EXPONENT = 99_999
_MOST_BITS = 2**13  # a longer fraction is rounded to `_KEPT_BITS`
_KEPT_BITS = 2**11
_OUT_OF_RANGE = "this number is too large or too small to work with"


class Undefined(Exception):
    """An operation has no value here. The argument says why."""


@lru_cache(maxsize=2**12)
def literal(spelling: str) -> Fraction:
    with decimal.localcontext(_context(len(spelling) + _DIGITS)) as context:
        try:
            value = context.create_decimal(spelling.removesuffix("%"))
        except decimal.DecimalException:
            raise Undefined(_OUT_OF_RANGE) from None
    return _bounded(Fraction(value) / (100 if spelling.endswith("%") else 1))


def last_digit(spelling: str) -> Fraction:
    """What one unit in a literal's last place is worth."""
    digits, _, exponent = spelling.lower().removesuffix("%").partition("e")
    places = len(digits.partition(".")[2]) + 2 * spelling.endswith("%")
    return literal(f"1e{exponent or 0}") / Fraction(10) ** places


def apply(function: Callable[..., Fraction], *operands: Fraction) -> Fraction:
    try:
        return _bounded(function(*operands))
    except ZeroDivisionError:
        raise Undefined("this divides by zero") from None
    except decimal.DecimalException:
        raise Undefined(_OUT_OF_RANGE) from None


def _bounded(value: Fraction) -> Fraction:
    top, bottom = value.numerator.bit_length(), value.denominator.bit_length()
    if top + bottom <= _MOST_BITS:
        return value
    if abs(top - bottom) > 40 * _LARGEST_EXPONENT:
        raise Undefined(_OUT_OF_RANGE)
    scale = Fraction(2) ** (_KEPT_BITS - top + bottom)
    return round(value * scale) / scale


def _context(digits: int) -> decimal.Context:
    traps = [decimal.Overflow, decimal.Underflow, decimal.InvalidOperation, decimal.DivisionByZero]
    return decimal.Context(digits, Emin=-_LARGEST_EXPONENT, Emax=_LARGEST_EXPONENT, traps=traps)


def _approximately(function: Callable[..., Decimal], *operands: Fraction) -> Fraction:
    # Near 0 and 1, what matters may be the difference from 1, which takes more digits to keep.
    nearest = min(abs(x - point) or Fraction(1) for x in operands for point in (0, 1))
    zeros = max(0, nearest.denominator.bit_length() - nearest.numerator.bit_length()) // 3
    with decimal.localcontext(_context(_DIGITS + min(zeros, 400))):
        return Fraction(function(*(Decimal(x.numerator) / x.denominator for x in operands)))


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    bits = base.numerator.bit_length() + base.denominator.bit_length()
    if exponent.denominator == 1 and bits * abs(exponent) <= _MOST_BITS:
        return base**exponent.numerator
    if base < 0 and exponent.denominator != 1:
        raise Undefined("a negative number has no fractional power")
    if base == 0 and exponent < 0:
        raise ZeroDivisionError
    return _approximately(operator.pow, base, exponent)


def _exp(x: Fraction) -> Fraction:
    return _approximately(Decimal.exp, x)


def _log(x: Fraction) -> Fraction:
    if x <= 0:
        raise Undefined("only a positive number has a logarithm")
    return _approximately(Decimal.ln, x)


def _sqrt(x: Fraction) -> Fraction:
    if x < 0:
        raise Undefined("a negative number has no square root")
    return _approximately(Decimal.sqrt, x)


OPERATORS: dict[str, Callable[[Fraction, Fraction], Fraction]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": _power,
}
UNARY: dict[str, Callable[[Fraction], Fraction]] = {
    "exp": _exp,
    "log": _log,
    "sqrt": _sqrt,
    "abs": abs,
    "logistic": lambda x: 1 / (1 + _exp(-x)),
}
VARIADIC: dict[str, Callable[[Fraction, Fraction], Fraction]] = {"min": min, "max": max}
