"""A fixed set of numbers that describe each variable of a record, whatever its length."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pyg_imts.data.runs import Runs
from pyg_imts.data.segments import segment_lengths
from pyg_imts.data.sensor_record import SensorRecord

STATISTICS = (
    *("count", "rate", "first", "last", "min", "max", "mean", "spread", "median", "slope"),
    *("last_from_mean", "last_change", "mean_change", "first_time", "age", "last_wait"),
    *("latest_mean", "latest_count", "late_mean", "late_count", "late_max", "late_min"),
)
COUNTS = [n for n, name in enumerate(STATISTICS) if name.endswith(("count", "rate"))]
_CELLS_AT_ONCE = 2_000_000


class Memories(NamedTuple):
    """As shares of a usual record's duration."""

    latest: float = 1 / 16
    late: float = 1 / 4
    fading: float = 1 / 6
    """Over this, an extreme loses one unit."""


def cell_chunks(records: SensorRecord) -> tuple[Tensor, ...]:
    """The positions of all records, in chunks whose readings are few enough to handle at once."""
    chunk = records.first_row * records.x[0].numel() // _CELLS_AT_ONCE
    return torch.arange(len(chunk)).split(segment_lengths(chunk).tolist())


class Summaries:
    """The `STATISTICS` of `records`, at their last rows or, from `GrowingRuns`, at any rows.

    Without readings, counts are zero and the rest is NaN. `duration` is that of a usual record,
    and sets what counts as late.
    """

    def __init__(
        self, records: SensorRecord, runs: Runs, duration: float, memories: Memories
    ) -> None:
        self._clock, self._width = records.time.numpy(), records.x[0].numel()
        self._first_row = records.first_row[records.owner].numpy()
        self._row = runs.row[runs.ends]
        self._keys = runs.column[runs.ends] * len(self._clock) + self._row
        self._memories = Memories(*(share * duration for share in memories))
        self._found = _at_latest_reading(runs, self._memories) if len(runs.row) else {}

    def at(self, rows: Tensor) -> Tensor:
        """`[rows, N * F, len(STATISTICS)]`, of each row's record up to that row."""
        out = np.full((len(rows), self._width, len(STATISTICS)), np.nan, dtype=np.float32)
        out[..., COUNTS] = 0
        if not self._found:
            return torch.from_numpy(out)
        row, offset = rows.numpy(), np.arange(self._width)[:, None] * len(self._clock)
        latest = self._keys.searchsorted(offset + row, "right") - 1
        column, place = (
            (latest >= 0) & (self._keys[latest] >= offset + self._first_row[row])
        ).nonzero()
        latest, row = latest[column, place], row[place]

        found = {name: values[latest] for name, values in self._found.items()}
        age = self._clock[row] - self._clock[self._row[latest]]
        span = self._clock[row] - self._clock[self._first_row[row]]
        found |= {
            "rate": found["count"] / (span + 1),
            "first_time": span - age - found["lasted"],
            "age": age,
            "latest_count": found["latest_count"] * np.exp(-age / self._memories.latest),
            "late_count": found["late_count"] * np.exp(-age / self._memories.late),
            "late_max": found["late_max"] - age / self._memories.fading,
            "late_min": found["late_min"] + age / self._memories.fading,
        }
        out[place, column] = np.array([found[name] for name in STATISTICS], np.float32).T
        return torch.from_numpy(out)


def _at_latest_reading(runs: Runs, memories: Memories) -> dict[str, np.ndarray]:
    """The statistics at each of the runs' `ends`, before any more time has passed."""
    value, time, last = runs.value, runs.time, runs.ends
    first = runs.start[last]
    count, previous = last - first + 1, np.maximum(last - 1, first)
    rise = value - value[runs.start]  # Keeps the squares of a steady variable from cancelling.
    mean_rise, mean_time = runs.total(rise) / count, runs.total(time) / count
    covariation = runs.total(rise * time) - count * mean_rise * mean_time
    fading = time / memories.fading
    found = {
        "count": count,
        "lasted": time[last],
        "first": value[first],
        "last": value[last],
        "min": -runs.greatest(-value),
        "max": runs.greatest(value),
        "mean": value[first] + mean_rise,
        "spread": np.sqrt((runs.total(rise**2) / count - mean_rise**2).clip(0)),
        "median": runs.median(),
        "slope": covariation / ((runs.total(time**2) - count * mean_time**2).clip(0) + 1),
        "last_from_mean": rise[last] - mean_rise,
        "last_change": value[last] - value[previous],
        "mean_change": runs.total(np.abs(np.diff(value, prepend=0)) * ~runs.opens)
        / (count - 1).clip(1),
        "last_wait": time[last] - time[previous],
        "late_max": runs.greatest(value + fading) - fading[last],
        "late_min": fading[last] - runs.greatest(fading - value),
    }
    for name, memory in (("latest", memories.latest), ("late", memories.late)):
        weights, weighted = runs.fading(memory)
        found[f"{name}_mean"], found[f"{name}_count"] = weighted / weights, weights
    return found
