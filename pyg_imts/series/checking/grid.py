"""The checked columns on an even grid, with their gaps bridged plainly."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch

from pyg_imts.data import SensorData
from pyg_imts.data.segments import Neighborhood
from pyg_imts.tables.timed_rows import TimedRows
from pyg_imts.tables.timeline import Timeline

_LONGEST_BRIDGE = 200  # Less than a block's margin, so that blocks bridge as the whole table does.


class RecentRows(NamedTuple):
    """The end of a `BridgedGrid`. `clock` is its last row's."""

    x: np.ndarray
    seen: np.ndarray
    day: np.ndarray
    clock: np.ndarray


@dataclass
class BridgedGrid:
    """`x` `[T, D]` has a straight line through each gap or, if causal, the last reading.

    It is in NumPy, since a `SensorData` takes longer to build than a stream's row to check.
    """

    x: np.ndarray
    seen: np.ndarray
    day: np.ndarray
    segment: np.ndarray

    @classmethod
    def of(
        cls,
        rows: TimedRows,
        z: np.ndarray,
        timeline: Timeline,
        causal: bool,
        recent: RecentRows | None = None,
    ) -> tuple[Self, np.ndarray]:
        """The values `z` of the `rows`, after any `recent` ones, and where those rows lie."""
        placed = timeline.place(rows.clocks, rows.is_first, recent.clock if recent else None)
        x = np.full((len(placed.time), z.shape[1]), np.nan, dtype=np.float32)
        x[placed.position] = z
        seen, day, segment = ~np.isnan(x), placed.day, placed.segment
        if not causal:
            return cls(_bridged(x, seen, segment), seen, day, segment), placed.position
        if recent is not None:
            x, seen, day = map(np.concatenate, zip(recent, (x, seen, day), strict=False))
            segment = np.concatenate([np.zeros(len(recent.x), segment.dtype), segment])
        stops = ~np.isnan(x)
        stops[1:] |= (segment[1:] != segment[:-1])[:, None]
        latest = np.maximum.accumulate(stops * np.arange(len(x), dtype=np.int32)[:, None])
        x = x[latest, np.arange(x.shape[1])]
        x[np.isnan(x)] = 0
        return cls(x, seen, day, segment), placed.position + len(x) - len(placed.time)

    @classmethod
    def of_series(cls, data: SensorData) -> Self:
        """The inverse of `series`."""
        parts = data.prior[..., 0], data.mask[..., 0], data.day, data.segment
        return cls(*(part.numpy() for part in parts))

    def series(self) -> SensorData:
        x, seen, day, segment = map(torch.from_numpy, (self.x, self.seen, self.day, self.segment))
        return SensorData(
            x[..., None], seen[..., None], segment=segment, day=day, prior=x[..., None]
        )

    @cached_property
    def around(self) -> Neighborhood:
        return Neighborhood(torch.from_numpy(self.segment))

    def end(self, rows: int, clock: np.ndarray) -> RecentRows:
        start = max(len(self.x) - rows, self.around.first[-1])
        x, seen, day = (part[start:].copy() for part in (self.x, self.seen, self.day))
        return RecentRows(x, seen, day, clock)

    def means(self, values: np.ndarray, spans: list[tuple[int, int]]) -> np.ndarray:
        """Of `values` over all the rows that the `spans` of `Neighborhood.sums` cover."""
        first, last = self.around.clamped(np.multiply(spans, (-1, 1)).T)
        count = (last - first + 1).sum(0, dtype=values.dtype)
        return self.around.sums(torch.from_numpy(values), spans).numpy().sum(0) / count[:, None]


def _bridged(x: np.ndarray, seen: np.ndarray, segment: np.ndarray) -> np.ndarray:
    """In place. Far from any reading of its segment, a gap returns to the mean, which is zero."""
    rows, (row, column) = np.arange(len(x), dtype=np.int32)[:, None], np.nonzero(~seen)
    before = np.maximum.accumulate(seen * rows)
    after = np.minimum.accumulate(np.where(seen, rows, len(x) - 1)[::-1])[::-1]
    sides = np.stack([before[row, column], after[row, column]])
    is_reading = seen[sides, column] & (segment[sides] == segment[row])
    distance = np.where(is_reading, np.abs(sides - row), _LONGEST_BRIDGE)
    weight = (1 - distance / distance.sum(0).clip(max=_LONGEST_BRIDGE)).clip(0)
    x[row, column] = (weight * np.nan_to_num(x[sides, column])).sum(0)
    return x
