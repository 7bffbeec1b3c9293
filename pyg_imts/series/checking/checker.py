"""All checks in turn, each on the readings that the earlier ones let pass."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from pyg_imts.series.checking.buddies import Buddies
from pyg_imts.series.checking.flags import Flag, is_set_aside
from pyg_imts.series.checking.flat import FlatRuns
from pyg_imts.series.checking.grid import BridgedGrid, RecentRows
from pyg_imts.series.checking.left_out import Evidence
from pyg_imts.series.checking.shifts import Shifts
from pyg_imts.series.checking.spikes import Spikes
from pyg_imts.tables.timed_rows import TimedRows
from pyg_imts.tables.timeline import Timeline

_FARTHEST = 1e4


class CheckerState(NamedTuple):
    """What a causal checker carries from one row to the next."""

    streak: np.ndarray | int = 0
    """Of `Fences.wild`."""
    flat: np.ndarray | None = None
    recent: RecentRows | None = None
    shifts: np.ndarray | None = None


class Findings(NamedTuple):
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

    def bias(self, evidence: Evidence, grid: BridgedGrid) -> np.ndarray:
        """The size of the mean error over the `window` around each row or, if causal, up to it."""
        half = self.window // 2
        span = (self.window - 1, 0) if self.spikes.left_out.causal else (half, half - 1)
        errors = torch.from_numpy(self.spikes.errors(evidence, grid))
        return np.abs(grid.around.sums(errors, [span]).numpy()[0]) / self.window

    def scores(self, evidence: Evidence, grid: BridgedGrid, is_spike: np.ndarray) -> np.ndarray:
        lasting = self.bias(evidence, grid) / self.usual_bias
        return np.maximum(self.spikes.scores(evidence, grid, is_spike), lasting)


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
    ) -> Findings:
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
    ) -> Findings:
        """Add to the `flags` of flat runs."""
        flags[:, self.is_trusted] = 0
        wild = wild & (flags == 0) & ~self.is_trusted
        scores = np.zeros(flags.shape, np.float32) if scored else None
        if (parts := self.comparisons) is None:
            return Findings(flags + wild * np.int8(Flag.SPIKE), scores, state)
        own, z = flags[:, parts.columns], parts.standardised(rows.values)
        z[own > 0] = np.nan
        row, column = np.nonzero(wild[:, parts.columns])
        is_shared = parts.buddies.share(z, row, column)
        is_shared &= np.abs(z[row, column]) < parts.believable
        # The very same number in two columns is a logger's code, or a copy.
        theirs = rows.values[row, parts.columns[parts.buddies.other[:1, column]]]
        is_shared &= (theirs != rows.values[row, parts.columns[column]]).all(0)
        wild[row[is_shared], parts.columns[column[is_shared]]] = False
        z[row, column] = np.nan

        grid, position = BridgedGrid.of(rows, z, self.timeline, self.causal, state.recent)
        evidence = parts.spikes.left_out(grid)
        is_spike = parts.spikes(evidence, grid, parts.buddies, position[0])
        is_spike[position] &= ~self.flat.rests.always(rows.values)[:, parts.columns]
        if scores is not None:
            scores[:, parts.columns] = parts.scores(evidence, grid, is_spike)[position]
        z[is_spike := is_spike[position]] = np.nan
        shifted, shifts = parts.shifts(z, rows.is_first, parts.buddies, self.causal, state.shifts)
        shifted[(shifted > 0) & (rows.values[:, parts.columns] == 0)] = Flag.DEAD
        flags[:, parts.columns] = own + shifted + is_spike * np.int8(Flag.SPIKE)
        flags[wild], flags[:, self.is_trusted] = Flag.SPIKE, Flag.FINE
        # Far enough back for the oldest error in a score's window to have all its lags.
        reach = parts.window + parts.spikes.left_out.gaussian.lags
        recent = grid.end(reach, rows.clocks[-1]) if self.causal else None
        return Findings(flags, scores, state._replace(recent=recent, shifts=shifts))
