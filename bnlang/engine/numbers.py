"""The two kinds of number of `arithmetic.py`, as LLVM IR. A number is a list of vectors."""

from llvmlite import ir

from bnlang.engine.arithmetic import ZERO_EXPONENT
from bnlang.engine.emitter import INDEX, Emitter, Value

Number = list[Value]

_MANTISSA_BITS, _BIAS = 52, 1023
_WHOLE = 2.0**_MANTISSA_BITS  # from here up, a double's low bits spell a whole number


class PlainNumbers:
    parts = 1

    def __init__(self, emit: Emitter) -> None:
        self.emit, self.ir = emit, emit.ir

    def zero(self) -> Number:
        return [self.emit.constant(0.0)]

    def one(self) -> Number:
        return [self.emit.constant(1.0)]

    def multiply_add(self, a: Number, b: Number, total: Number) -> Number:
        return [self.emit.multiply_add(a[0], b[0], total[0])]

    def settled(self, total: Number) -> Number:
        """A finished sum, in the form in which it is stored."""
        return total

    def ratio(self, part: Number, whole: Number) -> Value:
        return self.ir.fdiv(part[0], whole[0])


class WideNumbers(PlainNumbers):
    """Exponents are whole numbers held in doubles, which every vector unit can compare."""

    parts = 2

    def zero(self) -> Number:
        return [self.emit.constant(0.0), self.emit.constant(ZERO_EXPONENT)]

    def one(self) -> Number:
        return [self.emit.constant(1.0), self.emit.constant(0.0)]

    def multiply_add(self, a: Number, b: Number, total: Number) -> Number:
        exponent = self.ir.fadd(a[1], b[1])
        top = self._larger(exponent, total[1])
        earlier = self.ir.fmul(total[0], self._power_of_two(self.ir.fsub(total[1], top)))
        scale = self._power_of_two(self.ir.fsub(exponent, top))
        return [self.emit.multiply_add(self.ir.fmul(a[0], b[0]), scale, earlier), top]

    def settled(self, total: Number) -> Number:
        bits = self._bits(total[0])
        whole, one = (self._bits(self.emit.constant(each)) for each in (_WHOLE, 1.0))
        field = self.ir.lshr(bits, self.emit.constant(_MANTISSA_BITS, INDEX))
        shift = self.ir.fsub(
            self._double(self.ir.or_(field, whole)), self.emit.constant(_WHOLE + _BIAS)
        )
        fraction = self.ir.and_(bits, self.emit.constant(2**_MANTISSA_BITS - 1, INDEX))
        number = self._double(self.ir.or_(fraction, one)), self.ir.fadd(total[1], shift)
        positive = self.ir.fcmp_ordered(">", total[0], self.emit.constant(0.0))
        return [self.ir.select(positive, *pair) for pair in zip(number, self.zero(), strict=True)]

    def ratio(self, part: Number, whole: Number) -> Value:
        scale = self._power_of_two(self.ir.fsub(part[1], whole[1]))
        return self.ir.fmul(self.ir.fdiv(part[0], whole[0]), scale)

    def _power_of_two(self, exponent: Value) -> Value:
        """For exponents up to 0. Those too low for a double give zero."""
        clamped = self._larger(exponent, self.emit.constant(-float(_BIAS)))
        field = self._bits(self.ir.fadd(clamped, self.emit.constant(_WHOLE + _BIAS)))
        return self._double(self.ir.shl(field, self.emit.constant(_MANTISSA_BITS, INDEX)))

    def _larger(self, a: Value, b: Value) -> Value:
        return self.ir.select(self.ir.fcmp_ordered(">", a, b), a, b)

    def _bits(self, vector: Value) -> Value:
        return self.ir.bitcast(vector, ir.VectorType(INDEX, self.emit.lanes))

    def _double(self, bits: Value) -> Value:
        return self.ir.bitcast(bits, self.emit.vector)
