"""Rows at their own times, indexed so that any reading is found from any origin at once."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from pyg_imts.tables.timed_rows import TimedRows
from pyg_imts.tables.timeline import SECONDS_A_DAY, Timeline

_TICKS = 1024  # Whole ticks add up exactly, so no look-up depends on the records before.


class Questions(NamedTuple):
    """`M` future cells. Several can share one of the `Q` pairs of an origin and a later time."""

    origin: np.ndarray
    """`[Q]`, the last row that is known."""
    first: np.ndarray
    """`[Q]`, the first."""
    lead: np.ndarray
    """`[Q]`, the usual steps from the origin to the time asked for."""
    day: np.ndarray
    """`[Q]`, that time in local days."""
    pair: np.ndarray
    column: np.ndarray

    def cut(self, cells: slice) -> "Questions":
        pairs, pair = np.unique(self.pair[cells], return_inverse=True)
        return Questions._make([*(each[pairs] for each in self[:4]), pair, self.column[cells]])


class History:
    """
    Attributes:
        values: `[R, D]`, NaN where missing.
        time: `[R]`, in usual steps. It rises from each record to the next.
        day: `[R]`, local days, or zeros in a table without dates.
        first, last: `[R]`, the ends of each row's record.
    """

    def __init__(self, rows: TimedRows, timeline: Timeline) -> None:
        self.values, self.clocks, self.timeline = rows.values, rows.clocks, timeline
        starts, record = np.flatnonzero(rows.is_first), rows.is_first.cumsum() - 1
        ends = np.append(starts[1:], len(record)) - 1
        self.first, self.last = starts[record], ends[record]
        own = self.leads(self.first, rows.clocks)
        self.time = own + np.append(0, np.ceil(own[ends] + 1).cumsum())[record]
        self.day = self.days(rows.clocks)

    @cached_property
    def latest(self) -> np.ndarray:
        """`[R, D]`: the row of the latest reading, which may be an earlier record's, or -1."""
        rows = np.arange(len(self.values), dtype=np.int32)[:, None]
        return np.maximum.accumulate(np.where(np.isnan(self.values), -1, rows))

    @cached_property
    def spans(self) -> np.ndarray:
        """Each record's length in usual steps."""
        starts = np.unique(self.first)
        return self.time[self.last[starts]] - self.time[starts]

    def leads(self, origin: np.ndarray, clocks: np.ndarray) -> np.ndarray:
        """The usual steps from the rows `origin` to `clocks`."""
        steps = (clocks[..., 0] - self.clocks[origin, 0]) / self.timeline.step
        return np.rint(steps * _TICKS) / _TICKS

    def days(self, clocks: np.ndarray) -> np.ndarray:
        return clocks[..., 1] / SECONDS_A_DAY * (self.timeline.kind == "dates")

    def row_at(self, origin: np.ndarray, lead: np.ndarray | float) -> np.ndarray:
        """The last row up to half a step past each `lead`. Before the record, it is another's."""
        found = self.time.searchsorted(self.time[origin] + lead + 0.5, "left") - 1
        return np.minimum(found, np.where(lead > 0, self.last[origin], origin))

    def around(self, origin: np.ndarray, lead: np.ndarray) -> np.ndarray:
        """`[O, H, D]`: the readings within half a step of `lead` `[O, H]` from each `origin`."""
        origin = origin[:, None]
        row = self.row_at(origin, lead)
        source = self.latest[row]
        earliest = np.where(lead > 0, origin + 1, self.first[origin])
        earliest = np.maximum(earliest, self.time.searchsorted(self.time[origin] + lead - 0.5))
        is_near = (source >= earliest[..., None]) & (row >= earliest)[..., None]
        return np.where(is_near, self.values[source, np.arange(source.shape[-1])], np.nan)

    def last_readings(self, origin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`[O, D]`: the record's latest readings and their ages, or NaN and infinity."""
        source = self.latest[origin]
        is_read = source >= self.first[origin, None]
        values = np.where(is_read, self.values[source, np.arange(source.shape[1])], np.nan)
        return values, np.where(is_read, self.time[origin, None] - self.time[source], np.inf)

    def questions(self, origin: np.ndarray, clocks: np.ndarray, wanted: np.ndarray) -> Questions:
        """The cells that `wanted` `[O, H, D]` marks, at `clocks` `[O, H, 2]`."""
        origin, clocks = origin.repeat(clocks.shape[1]), clocks.reshape(-1, 2)
        cells = np.divmod(np.flatnonzero(wanted), wanted.shape[2])
        return Questions(
            origin, self.first[origin], self.leads(origin, clocks), self.days(clocks), *cells
        )
