"""The kernel, as LLVM IR: one loop over instructions, with a row in each vector lane.

It is the same for every model, so it is compiled once. Likelihoods and answers are held a column at
a time, which makes every access to a block of rows one whole vector. It takes its `Arguments` as
one array, and returns 0, or 1 on meeting a code that is out of range.
"""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from llvmlite import ir

from bnlang.engine import code
from bnlang.engine.emitter import BYTE, DOUBLE, INDEX, POINTER, WORD, Emitter, Value, Variables
from bnlang.engine.numbers import Number, PlainNumbers, WideNumbers

NAME = "run"
_POINTERS = 10  # the leading fields of Arguments that are addresses

_LANES_GATHERED_AT_ONCE = 8  # their addresses fit the registers

T = TypeVar("T")


class Arguments(NamedTuple, Generic[T]):
    instructions: T
    lists: T
    pool: T
    bounds: T  # columns x (lowest code, highest code)
    workspace: T
    codes: T  # of 64 bits, laid out in any way
    likelihoods: T  # cells x parts x likelihood_stride
    answers: T  # cells x answer_stride
    mantissas: T
    exponents: T
    instruction_count: T
    rows: T
    columns: T
    row_bytes: T  # from one code to the next
    column_bytes: T
    likelihood_stride: T
    answer_stride: T


def kernel_source(lanes: int, parts: int) -> str:
    module = ir.Module()
    kinds = [POINTER] * _POINTERS + [INDEX] * (len(Arguments._fields) - _POINTERS)
    function = ir.Function(module, ir.FunctionType(WORD, [POINTER]), NAME)
    emit = Emitter(function, lanes)
    numbers = WideNumbers(emit) if parts == WideNumbers.parts else PlainNumbers(emit)
    given = (emit.load(emit.at(function.args[0], INDEX, i), kind) for i, kind in enumerate(kinds))
    _Kernel(emit, numbers, Arguments(*given)).write()
    return str(module)


class _Kernel:
    def __init__(self, emit: Emitter, numbers: PlainNumbers, arguments: Arguments[Value]) -> None:
        self.emit, self.ir, self.numbers, self.given = emit, emit.ir, numbers, arguments
        self.row: Value = None  # the first of the block in flight
        self.tensors = emit.at(arguments.workspace, INDEX, arguments.columns, emit.lanes)

    def write(self) -> None:
        writers: dict[type, Callable[[Value], None]] = {
            code.Gather: self._gather,
            code.Indicate: self._indicate,
            code.Weigh: self._weigh,
            code.Multiply: self._multiply,
            code.Scale: self._multiply,
            code.Store: self._store,
            code.StoreEvidence: self._store_evidence,
        }
        lanes = INDEX(self.emit.lanes)
        blocks = self.ir.udiv(self.ir.add(self.given.rows, INDEX(self.emit.lanes - 1)), lanes)
        with self.emit.loop(blocks) as block:
            self.row = self.ir.mul(block, lanes)
            self._copy_codes()
            self._check_codes()
            with self.emit.loop(self.given.instruction_count) as index:
                words = self.emit.at(self.given.instructions, WORD, index, code.WORDS)
                done = self.ir.append_basic_block()
                switch = self.ir.switch(self.emit.load(words, WORD), done)
                for number, operation in enumerate(code.OPERATIONS):
                    case = self.ir.append_basic_block(operation.__name__)
                    switch.add_case(WORD(number), case)
                    self.ir.position_at_end(case)
                    fields = self.emit.words(self.emit.at(words, WORD, 1), len(operation._fields))
                    writers[operation](operation(*fields))
                    self.ir.branch(done)
                self.ir.position_at_end(done)
        self.ir.ret(WORD(0))

    def _copy_codes(self) -> None:
        """Codes become addresses, so the kernel works on a copy that no other thread can change."""
        emit, given = self.emit, self.given
        last = self.ir.sub(given.rows, INDEX(1))
        with emit.loop(INDEX(emit.lanes)) as lane:
            row = self.ir.add(self.row, lane)
            row = self.ir.select(self.ir.icmp_signed("<", row, last), row, last)
            source = emit.at(given.codes, BYTE, row, given.row_bytes)
            target = emit.at(given.workspace, INDEX, lane)
            with emit.loop(given.columns) as column:
                value = emit.load(emit.at(source, BYTE, column, given.column_bytes), INDEX)
                emit.store(value, emit.at(target, INDEX, column, emit.lanes))

    def _check_codes(self) -> None:
        """Each column is narrowed where it lies, once it is known to be in range."""
        emit = self.emit
        with emit.loop(self.given.columns) as column:
            place = emit.at(self.given.workspace, INDEX, column, emit.lanes)
            codes = emit.load(place, ir.VectorType(INDEX, emit.lanes))
            bounds = emit.at(self.given.bounds, INDEX, column, 2)
            low, high = (
                emit.broadcast(emit.load(emit.at(bounds, INDEX, i), INDEX)) for i in (0, 1)
            )
            outside = self.ir.or_(
                self.ir.icmp_signed("<", codes, low), self.ir.icmp_signed(">", codes, high)
            )
            flags = self.ir.bitcast(outside, ir.IntType(emit.lanes))
            with self.ir.if_then(self.ir.icmp_unsigned("!=", flags, flags.type(0)), likely=False):
                self.ir.ret(WORD(1))
            emit.store(self.ir.trunc(codes, ir.VectorType(WORD, emit.lanes)), place)

    def _cell(self, index: Value, base: Value = None) -> Value:
        base = self.tensors if base is None else base
        return self.emit.at(base, DOUBLE, index, self.numbers.parts * self.emit.lanes)

    def _part(self, cell: Value, part: int) -> Value:
        return self.emit.at(cell, DOUBLE, part, self.emit.lanes)

    def _read(self, cell: Value) -> Number:
        parts = range(self.numbers.parts)
        return [self.emit.load(self._part(cell, part), self.emit.vector) for part in parts]

    def _write(self, number: Number, cell: Value) -> None:
        for part, vector in enumerate(number):
            self.emit.store(vector, self._part(cell, part))

    def _pooled(self, index: Value, base: Value = None) -> Value:
        return self.emit.at(
            self.given.pool if base is None else base, DOUBLE, index, self.numbers.parts
        )

    def _read_pooled(self, cell: Value) -> Number:
        parts = (self.emit.at(cell, DOUBLE, part) for part in range(self.numbers.parts))
        return [self.emit.broadcast(self.emit.load(part, DOUBLE)) for part in parts]

    def _list(self, start: Value, index: Value, width: int) -> list[Value]:
        table = self.emit.at(self.given.lists, WORD, start)
        return self.emit.words(self.emit.at(table, WORD, index, width), width)

    def _column(self, array: Value, column: Value, stride: Value) -> Value:
        return self.emit.at(self.emit.at(array, DOUBLE, column, stride), DOUBLE, self.row)

    def _codes(self, column: Value) -> Value:
        start = self.emit.at(self.given.workspace, INDEX, column, self.emit.lanes)
        return self.emit.load(start, ir.VectorType(WORD, self.emit.lanes))

    def _gather(self, op: Value) -> None:
        emit = self.emit
        offsets = Variables(self.ir, [emit.broadcast(self.ir.trunc(op.base, WORD))])
        with emit.loop(op.strides) as index:
            column, stride = self._list(op.strides_at, index, 2)
            step = self.ir.mul(self._codes(column), emit.broadcast(self.ir.trunc(stride, WORD)))
            offsets.set([self.ir.add(offsets.get()[0], step)])
        (found,) = offsets.get()
        width = min(emit.lanes, _LANES_GATHERED_AT_ONCE)
        for first in range(0, emit.lanes, width):
            lanes = (self.ir.extract_element(found, WORD(first + lane)) for lane in range(width))
            slices = [self._pooled(self.ir.zext(lane, INDEX)) for lane in lanes]
            target = emit.at(self._cell(op.out), DOUBLE, first)
            with emit.loop(self.ir.mul(op.cells, INDEX(self.numbers.parts))) as index:
                vector = ir.Constant(ir.VectorType(DOUBLE, width), None)
                for lane, start in enumerate(slices):
                    value = emit.load(emit.at(start, DOUBLE, index), DOUBLE)
                    vector = self.ir.insert_element(vector, value, WORD(lane))
                emit.store(vector, emit.at(target, DOUBLE, index, emit.lanes))

    def _indicate(self, op: Value) -> None:
        codes = self._codes(op.column)
        unknown = self.ir.icmp_signed("<", codes, self.emit.constant(0, WORD))
        with self.emit.loop(op.cells) as state:
            named = self.ir.icmp_signed(
                "==", codes, self.emit.broadcast(self.ir.trunc(state, WORD))
            )
            allowed = self.ir.or_(named, unknown)
            choices = zip(self.numbers.one(), self.numbers.zero(), strict=True)
            number = [self.ir.select(allowed, *choice) for choice in choices]
            self._write(number, self._cell(self.ir.add(op.out, state)))

    def _weigh(self, op: Value) -> None:
        emit, parts = self.emit, INDEX(self.numbers.parts)
        with emit.loop(self.ir.mul(op.cells, parts)) as index:
            column = self.ir.add(self.ir.mul(op.start, parts), index)
            source = self._column(self.given.likelihoods, column, self.given.likelihood_stride)
            target = emit.at(self._cell(op.out), DOUBLE, index, emit.lanes)
            emit.store(emit.load(source, emit.vector), target)

    def _multiply(self, op: Value) -> None:
        emit, numbers = self.emit, self.numbers
        pooled = isinstance(op, code.Scale)
        locate, read = (self._pooled, self._read_pooled) if pooled else (self._cell, self._read)
        with emit.loop(op.repeats) as repeat:
            left, right, out, adding = self._list(op.repeats_at, repeat, 4)
            left, right = (
                locate(self.ir.add(op.left, left)),
                self._cell(self.ir.add(op.right, right)),
            )
            out = self._cell(self.ir.add(op.out, out))
            cursor = Variables(self.ir, [op.pairs_at])
            with emit.loop(op.outputs) as output:
                offset, count = self._list(op.outputs_at, output, 2)
                target = self._cell(offset, out)
                total = Variables(self.ir, numbers.zero())
                with self.ir.if_then(self.ir.icmp_signed("!=", adding, INDEX(0)), likely=False):
                    total.set(self._read(target))
                (pairs,) = cursor.get()
                with emit.loop(count) as pair:
                    i, j = self._list(pairs, pair, 2)
                    a, b = read(locate(i, left)), self._read(self._cell(j, right))
                    total.set(numbers.multiply_add(a, b, total.get()))
                cursor.set([self.ir.add(pairs, self.ir.add(count, count))])
                self._write(numbers.settled(total.get()), target)

    def _store(self, op: Value) -> None:
        numbers, source = self.numbers, self._cell(op.source)
        total = Variables(self.ir, numbers.zero())
        with self.emit.loop(op.cells) as index:
            cell = self._read(self._cell(index, source))
            total.set(numbers.multiply_add(cell, numbers.one(), total.get()))
        with self.emit.loop(op.cells) as index:
            share = numbers.ratio(self._read(self._cell(index, source)), total.get())
            column, stride = self.ir.add(op.start, index), self.given.answer_stride
            self.emit.store(share, self._column(self.given.answers, column, stride))

    def _store_evidence(self, op: Value) -> None:
        targets = self.given.mantissas, self.given.exponents
        for vector, target in zip(self._read(self._cell(op.source)), targets, strict=False):
            self.emit.store(vector, self.emit.at(target, DOUBLE, self.row))
