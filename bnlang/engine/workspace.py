"""Giving each tensor a place in one block of memory, and reusing the places of dead ones."""

from bisect import bisect_left, insort


class Workspace:
    def __init__(self) -> None:
        self.cells = 0
        self._top = 0
        self._by_size: list[tuple[int, int]] = []  # each gap's size and start, sorted
        self._ends: dict[int, int] = {}  # from a gap's start
        self._starts: dict[int, int] = {}  # from a gap's end

    def claim(self, cells: int) -> int:
        """The start of the smallest gap that fits, or of new room at the top."""
        index = bisect_left(self._by_size, (cells, 0))
        if index == len(self._by_size):
            self._top += cells
            self.cells = max(self.cells, self._top)
            return self._top - cells
        size, start = self._by_size[index]
        self._close(start)
        self.release(start + cells, size - cells)
        return start

    def release(self, start: int, cells: int) -> None:
        if not cells:
            return
        end = start + cells
        if start in self._starts:
            start = self._starts[start]
            self._close(start)
        if end in self._ends:
            end = self._close(end)
        if end == self._top:
            self._top = start
        else:
            insort(self._by_size, (end - start, start))
            self._ends[start], self._starts[end] = end, start

    def _close(self, start: int) -> int:
        end = self._ends.pop(start)
        del self._starts[end], self._by_size[bisect_left(self._by_size, (end - start, start))]
        return end
