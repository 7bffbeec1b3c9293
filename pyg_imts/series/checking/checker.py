"""All checks in turn, each on the readings that the earlier ones let pass."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from pyg_imts.data import SensorData
from pyg_imts.data.segments import Neighborhood
from pyg_imts.series.checking.buddies import Buddies
from pyg_imts.series.checking.flags import Flag, is_set_aside
from pyg_imts.series.checking.flat import FlatRuns
from pyg_imts.series.checking.shifts import Shifts
from pyg_imts.series.checking.spikes import Spikes, bridged
from pyg_imts.tables.timed_rows import TimedRows
from pyg_imts.tables.timeline import Timeline

_FARTHEST = 1e4


class RecentRows(NamedTuple):
    """The last rows on the grid. `x` has its gaps bridged, and `clock` is the last row's."""

    x: torch.Tensor
    mask: torch.Tensor
    day: torch.Tensor
    clock: np.ndarray


class CheckerState(NamedTuple):
    """What a causal checker carries from one row to the next."""

    streak: np.ndarray | int = 0
    """Of `Fences.wild`."""
    flat: np.ndarray | None = None
    recent: RecentRows | None = None
    shifts: np.ndarray | None = None


class Verdict(NamedTuple):
    flags: np.ndarray
    scores: np.ndarray | None
    state: CheckerState


@dataclass
class Comparisons:
    """The checks that compare a reading with others, for the `columns` that are plain quantities.

    Attributes:
        mean, scale: Standardise those columns.
        believable: In standard deviations. Further out, even a wild reading that is shared is one.
        window: The rows over which a lasting error is averaged, for the scores.
        usual_bias: For each column, the mean error over those that scores one.
    """

    columns: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    buddies: Buddies
    spikes: Spikes
    shifts: Shifts
    usual_bias: np.ndarray
    believable: float = 200.0
    window: int = 30

    def standardised(self, values: np.ndarray) -> np.ndarray:
        z = (values[:, self.columns] - self.mean) / self.scale
        return z.clip(-_FARTHEST, _FARTHEST).astype(np.float32)


@dataclass
class Checker:
    """
    Attributes:
        is_trusted: For each column, whether it is never flagged.
        comparisons: A short table has none.
        repairs: Every flagged reading is to be replaced.
    """

    timeline: Timeline
    causal: bool
    is_trusted: np.ndarray
    flat: FlatRuns
    comparisons: Comparisons | None
    repairs: bool = False

    def __call__(
        self, rows: TimedRows, wild: np.ndarray, state: CheckerState, scored: bool = False
    ) -> Verdict:
        """`wild` marks the readings that are far outside their column's range."""
        flags, flat = self.flat(rows, self.causal, state.flat)
        return self._compare(rows, flags, wild, state._replace(flat=flat), scored)

    def suspects(self, rows: TimedRows) -> np.ndarray:
        """The readings not to learn from, in `rows` that hold no flat runs and no wild readings."""
        none = np.zeros(rows.values.shape, np.int8)
        return is_set_aside(self._compare(rows, none, none > 0, CheckerState()).flags)

    def _compare(
        self,
        rows: TimedRows,
        flags: np.ndarray,
        wild: np.ndarray,
        state: CheckerState,
        scored: bool = False,
    ) -> Verdict:
        """Add to the `flags` of flat runs."""
        flags[:, self.is_trusted] = 0
        wild = wild & (flags == 0) & ~self.is_trusted
        scores = np.zeros(flags.shape, np.float32) if scored else None
        if (parts := self.comparisons) is None:
            return Verdict(flags + wild * np.int8(Flag.SPIKE), scores, state)
        own, z = flags[:, parts.columns], parts.standardised(rows.values)
        z[own > 0] = np.nan
        row, column = np.nonzero(wild[:, parts.columns])
        is_shared = parts.buddies.share(z, row, column) & (
            np.abs(z[row, column]) < parts.believable
        )
        wild[row[is_shared], parts.columns[column[is_shared]]] = False
        z[row, column] = np.nan

        data, x, position, recent = self._on_grid(rows, z, state.recent, parts)
        found = parts.spikes(data, x, parts.buddies)
        is_spike = found.is_spike[position]
        z[is_spike] = np.nan
        shifted, shifts = parts.shifts(z, rows.is_first, parts.buddies, self.causal, state.shifts)
        shifted[(shifted > 0) & (rows.values[:, parts.columns] == 0)] = Flag.DEAD
        flags[:, parts.columns] = own + shifted + is_spike * np.int8(Flag.SPIKE)
        flags[wild], flags[:, self.is_trusted] = Flag.SPIKE, Flag.FINE
        if scores is not None:
            bias = lasting_bias(found.bias, data, parts.window, self.causal) / parts.usual_bias
            scores[:, parts.columns] = np.maximum(found.scores, bias)[position]
        return Verdict(flags, scores, state._replace(recent=recent, shifts=shifts))

    def _on_grid(
        self, rows: TimedRows, z: np.ndarray, recent: RecentRows | None, parts: Comparisons
    ) -> tuple[SensorData, torch.Tensor, np.ndarray, RecentRows | None]:
        """The series after any `recent` rows, it bridged, where the `rows` lie, and its end."""
        data, position = to_grid(rows, z, self.timeline, recent.clock if recent else None)
        if not self.causal:
            return data, bridged(data, False), position, None
        known = data
        if recent is not None:
            count = len(recent.day)
            segment = torch.cat([data.segment.new_zeros(count), data.segment])
            x, day = torch.cat([recent.x, data.x]), torch.cat([recent.day, data.day])
            known, data = (
                SensorData(x, mask=torch.cat([mask, data.mask]), segment=segment, day=day)
                for mask in (torch.ones_like(recent.mask), recent.mask)
            )
            position = position + count
        x = bridged(known, True)
        # Far enough back for the oldest error in a score's window to have all its lags.
        kept = min(parts.window + 4, int((data.segment == data.segment[-1]).sum()))
        end = x[-kept:, :, None], data.mask[-kept:], data.day[-kept:]
        return data, x, position, RecentRows(*(each.clone() for each in end), rows.clocks[-1])


def to_grid(
    rows: TimedRows, z: np.ndarray, timeline: Timeline, after: np.ndarray | None = None
) -> tuple[SensorData, np.ndarray]:
    grid = timeline.place(rows.clocks, rows.is_first, after)
    x = np.full((len(grid.time), z.shape[1], 1), np.nan, dtype=np.float32)
    x[grid.position, :, 0] = z
    time, segment, day = map(torch.from_numpy, (grid.time, grid.segment, grid.day))
    return SensorData(torch.from_numpy(x), time=time, segment=segment, day=day), grid.position


def lasting_bias(errors: np.ndarray, data: SensorData, window: int, causal: bool) -> np.ndarray:
    """The size of the mean of `errors` over the `window` around each row, or up to it."""
    span = (window - 1, 0) if causal else (window // 2, window // 2 - 1)
    (sums,) = Neighborhood(data.segments).sums(torch.from_numpy(errors.clip(-8, 8)), [span])
    return np.abs(sums.numpy()) / window
