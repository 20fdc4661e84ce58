"""The native back end: blocks of rows through the kernel, on as many threads as pay."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bnlang.engine import jit
from bnlang.engine.arithmetic import Arithmetic
from bnlang.engine.code import WORDS, Code
from bnlang.engine.kernel import Arguments
from bnlang.engine.outcome import Batch, Outcome
from bnlang.network import Floats

_LINE = 8  # doubles in a cache line
# Wider blocks share each instruction among more rows, but need a larger workspace.
_LANES_UP_TO_BYTES = ((32, 2**20), (16, 2**23), (8, 2**25), (4, 2**40))
_WORK_PER_CALL = 2**26  # a few milliseconds, so that Ctrl-C is heard and threads end together
_WORK_PER_THREAD = 2**21
_INPUTS_PER_CALL = 2**16  # so that they are still in cache when the kernel reads them


class Native:
    def __init__(self, code: Code, max_memory: int) -> None:
        self.code, self._max_memory = code, max_memory
        self._words = np.fromiter(code.words(), np.int32, len(code.instructions) * WORDS)
        self._pools: dict[Arithmetic, Floats] = {}

    def run(self, batch: Batch, arithmetic: Arithmetic, threads: int) -> Outcome:
        code, rows = self.code, batch.rows
        lane_bytes = 8 * arithmetic.parts * max(1, code.workspace_cells)
        lanes = self._lanes(rows, lane_bytes)
        worthwhile = min(rows * code.work // _WORK_PER_THREAD, -(-rows // lanes))
        threads = max(1, min(threads, worthwhile, self._max_memory // (lanes * lane_bytes)))
        inputs = 1 + len(code.lowest_codes) + code.likelihood_cells
        most = min(_WORK_PER_CALL // code.work, _INPUTS_PER_CALL // inputs)
        chunk = _round_up(max(1, min(most, rows // threads)), lanes)
        # An odd number of cache lines between columns spreads them over the whole cache.
        stride = _round_up(rows, lanes) if lanes < _LINE else _round_up(rows, 2 * lanes) + _LINE
        answers = _aligned(code.answer_cells * stride).reshape(code.answer_cells, stride)
        whole = Outcome(answers.T, np.empty(stride), np.zeros(stride))

        def work(starts: Iterator[int]) -> None:
            workspace = _aligned(lanes * lane_bytes // 8)
            for start in starts:
                part = batch.take(slice(start, start + chunk))
                self._call(part, arithmetic, lanes, workspace, whole, start)

        _share(work, range(0, rows, chunk), threads)
        return Outcome(*(array[:rows] for array in whole))

    def _lanes(self, rows: int, lane_bytes: int) -> int:
        for lanes, most in _LANES_UP_TO_BYTES:
            if 2 * rows > lanes and lanes * lane_bytes <= min(most, self._max_memory):
                return lanes
        return 1

    def _call(
        self,
        batch: Batch,
        arithmetic: Arithmetic,
        lanes: int,
        workspace: Floats,
        whole: Outcome,
        start: int,
    ) -> None:
        code, padded = self.code, _round_up(batch.rows, lanes)
        # Codes become addresses, so the kernel gets a checked copy that no other thread can change.
        codes = np.zeros((len(code.lowest_codes), padded), np.int32)
        codes[:, : batch.rows] = batch.codes.T
        if (
            (codes.min(axis=1) < code.lowest_codes) | (codes.max(axis=1) > code.highest_codes)
        ).any():
            raise AssertionError("a code out of range reached the native back end")
        likelihoods = np.zeros((code.likelihood_cells, arithmetic.parts, padded))
        if batch.likelihoods:
            joined = (
                np.concatenate(each, axis=1).T for each in zip(*batch.likelihoods, strict=True)
            )
            parts = arithmetic.lift(*joined)
            likelihoods[..., : batch.rows] = np.stack(parts, axis=1)
        if arithmetic not in self._pools:
            self._pools.setdefault(arithmetic, np.stack(arithmetic.lift(code.pool), axis=1))
        arguments = Arguments(
            instructions=self._words.ctypes.data,
            lists=code.lists.ctypes.data,
            pool=self._pools[arithmetic].ctypes.data,
            workspace=workspace.ctypes.data,
            codes=codes.ctypes.data,
            likelihoods=likelihoods.ctypes.data,
            answers=whole.probabilities[start:].ctypes.data,
            mantissas=whole.mantissa[start:].ctypes.data,
            exponents=whole.exponent[start:].ctypes.data,
            instruction_count=len(code.instructions),
            blocks=padded // lanes,
            input_stride=padded,
            output_stride=len(whole.mantissa),
        )
        jit.compiled(lanes, arithmetic.parts).call(*arguments)


def _round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def _aligned(doubles: int) -> Floats:
    room = np.empty(doubles + _LINE)
    skip = -room.ctypes.data // 8 % _LINE
    return room[skip : skip + doubles]


def _share(work: Callable[[Iterator[int]], None], jobs: range, threads: int) -> None:
    """Let threads draw on one list of jobs. If this thread is interrupted, the rest stop soon."""
    if threads == 1:
        return work(iter(jobs))
    queue, stop = iter(jobs), threading.Event()
    with ThreadPoolExecutor(threads - 1) as pool:
        draws = [(job for job in queue if not stop.is_set()) for _ in range(threads - 1)]
        helpers = [pool.submit(work, draw) for draw in draws]
        try:
            work(queue)
            for helper in helpers:
                helper.result()
        finally:
            stop.set()
    return None
