"""Some rows of a file: few enough for memory, and complete in themselves."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from bnlang.tables.delimited import Extent, parse_rows
from bnlang.tables.table import Marks, Table, reading


@dataclass(frozen=True, eq=False)
class Piece:
    name: str
    header: list[str]
    content: bytes | pl.DataFrame  # text is in UTF-8
    first_row: int  # of its file, until the pieces before it have been counted
    separator: str = ""
    marks: Marks = field(default_factory=dict)
    part: int = 0  # which file it is from
    share: float = 0.0  # how much is read by its end, from 0 to 1

    def table(self) -> tuple[Table, Extent]:
        if isinstance(self.content, bytes):
            with reading(self.name):
                table, extent = parse_rows(
                    self.name, self.header, self.separator, self.content, self.first_row
                )
            return table._replace(marks=self.marks), extent
        frame = self.content.rename(
            dict(zip(self.header, map(str, range(len(self.header))), strict=True))
        )
        numbers = self.first_row + np.arange(len(frame))
        return Table(self.name, self.header, frame, numbers), Extent(len(frame))
