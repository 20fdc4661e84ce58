"""Loops, addresses and vectors of rows, as LLVM IR."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

Value = Any  # llvmlite has no type annotations

DOUBLE, BYTE, WORD, INDEX = ir.DoubleType(), ir.IntType(8), ir.IntType(32), ir.IntType(64)
POINTER = ir.PointerType()


class Variables:
    """Values that change as a loop turns. LLVM moves them from the stack to registers."""

    def __init__(self, builder: Value, initial: Sequence[Value]) -> None:
        self._builder, self._types = builder, [value.type for value in initial]
        with builder.goto_entry_block():
            self._slots = [builder.alloca(kind) for kind in self._types]
        self.set(initial)

    def get(self) -> list[Value]:
        return [self._builder.load(slot) for slot in self._slots]

    def set(self, values: Sequence[Value]) -> None:
        for slot, value in zip(self._slots, values, strict=True):
            self._builder.store(value, slot)


class Emitter:
    def __init__(self, function: Value, lanes: int) -> None:
        self.lanes = lanes
        self.vector = ir.VectorType(DOUBLE, lanes)
        self.ir = ir.IRBuilder(function.append_basic_block("entry"))
        body = function.append_basic_block("body")
        self.ir.branch(body)
        self.ir.position_at_end(body)

    @contextmanager
    def loop(self, count: Value) -> Iterator[Value]:
        counter = Variables(self.ir, [INDEX(0)])
        body, after = self.ir.append_basic_block(), self.ir.append_basic_block()
        self.ir.cbranch(self.ir.icmp_signed(">", count, INDEX(0)), body, after)
        self.ir.position_at_end(body)
        (index,) = counter.get()
        yield index
        following = self.ir.add(index, INDEX(1))
        counter.set([following])
        self.ir.cbranch(self.ir.icmp_signed("!=", following, count), body, after)
        self.ir.position_at_end(after)

    def at(self, pointer: Value, kind: Value, index: Value, stride: Value | int = 1) -> Value:
        """The address `index * stride` values of `kind` further on."""
        index, stride = (INDEX(each) if isinstance(each, int) else each for each in (index, stride))
        return self.ir.gep(pointer, [self.ir.mul(index, stride)], source_etype=kind)

    def load(self, pointer: Value, kind: Value) -> Value:
        return self.ir.load(pointer, typ=kind, align=1)

    def store(self, value: Value, pointer: Value) -> None:
        self.ir.store(value, pointer, align=4)

    def words(self, pointer: Value, count: int) -> list[Value]:
        """Consecutive 32-bit words, widened for use in addresses."""
        return [
            self.ir.zext(self.load(self.at(pointer, WORD, i), WORD), INDEX) for i in range(count)
        ]

    def constant(self, value: float, kind: Value = DOUBLE) -> Value:
        return ir.Constant(ir.VectorType(kind, self.lanes), [value] * self.lanes)

    def broadcast(self, scalar: Value) -> Value:
        empty = ir.Constant(ir.VectorType(scalar.type, self.lanes), None)
        first = self.ir.insert_element(empty, scalar, WORD(0))
        return self.ir.shuffle_vector(first, empty, self.constant(0, WORD))

    def multiply_add(self, a: Value, b: Value, c: Value) -> Value:
        """Fused where the processor can, which only ever adds accuracy."""
        return self.ir.fadd(self.ir.fmul(a, b, flags=["contract"]), c, flags=["contract"])
