"""Readings that leave their column for a moment, with nothing around them to explain it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pyg_imts.series.checking.buddies import Buddies
from pyg_imts.series.checking.grid import BridgedGrid
from pyg_imts.series.checking.habits import Habits
from pyg_imts.series.checking.left_out import Evidence, LeftOut

_WEIGHTS = (0.2, 0.37), (0.5, 0.22), (0.5, 0.11), (1.0, 0.16), (0.3, 0.26)
_LIMIT, _OVER_USUAL, _OVER_TAIL, _CAUSAL_MARGIN = 3.0, 1.85, 0.85, 1.4
_WILDEST, _NOTABLE = 8, 3
_TRIMMED, _FEWEST = 0.97, 18
_STEPS = 1.5
_BESIDE, _STANDS_OUT, _COMES_BACK, _AS_HIGH = 3, 0.15, 0.2, 0.6
_SEARCHED = 12
_MANY_ONSETS, _FEWEST_ONSETS, _STAYS = 0.005, 3, 0.4


@dataclass
class Spikes:
    """A left-out error is weighed against five signs that its moment was a lively one.

    Those are the column's innovations nearby, the errors beside the reading, the step across it,
    how far its estimate moves, and how far the neighbours do. None grows with a spike's height.

    Attributes:
        units: `[4, D]`, the usual size of the error, the innovation, the rise and the step across.
        limit: `[D]`, the weighed error that makes a spike.
        least: `[D]`, what a spike must stand out by, so that one step of a coarse sensor is none.
        echo: `[D]`, the share of an error that shows in the errors beside it.
        smallest: In usual errors. A blip in a calm moment is of no interest.
        nearby: The rows on each side whose innovations count.
        weights: For each sign, what is added to it, and the power that it then gets.
    """

    left_out: LeftOut
    units: np.ndarray
    limit: np.ndarray
    least: np.ndarray
    echo: np.ndarray
    habits: Habits | None = None
    smallest: float = 4.5
    nearby: int = 5
    weights: tuple[tuple[float, float], ...] = _WEIGHTS

    @classmethod
    def fit(
        cls, left_out: LeftOut, grid: BridgedGrid, is_checked: np.ndarray, steps_a_day: float
    ) -> Self:
        evidence, seen, causal = left_out(grid), grid.seen, left_out.causal
        row, column = np.broadcast_arrays(*np.indices(seen.shape, sparse=True))
        judged = _is_judged(grid, row, column, causal) & seen
        steps = np.abs(np.diff(evidence.z, axis=0, prepend=evidence.z[:1]))
        # A column that mostly stands still is judged by the times when it moves.
        judged &= (steps > 0) | (2 * (judged & (steps > 0)).sum(0) > judged.sum(0))
        parts = evidence.error / evidence.doubt, *evidence[2:5]
        units = np.array([_usual(np.abs(part), judged) for part in parts])
        least = _STEPS * _quantile(steps, seen & np.roll(seen, 1, 0) & (steps > 0), 0.05)
        error = np.clip(evidence.error / units[0], -_WILDEST, _WILDEST) * judged
        echo = (error[1:] * error[:-1]).sum(0) / (error * error).sum(0).clip(1)
        spikes = cls(left_out, units, least, least, echo * (not causal))
        weighed = spikes._weighed(evidence, grid)
        usual, high = (_quantile(weighed, judged, share) for share in (0.75, 0.95))
        limit = high * np.maximum(_OVER_USUAL, _OVER_TAIL * high / (usual + 1e-3))
        limit = np.maximum(limit, _LIMIT) * _CAUSAL_MARGIN**causal
        if causal:
            limit = _above_onsets(limit, weighed * judged, evidence, judged.sum(0))
        spikes.limit = np.where(is_checked & (judged.sum(0) >= _FEWEST), limit, np.inf)
        spikes.habits = Habits.fit(grid.day, weighed > spikes.limit / 2, seen, steps_a_day)
        return spikes

    def __call__(
        self, evidence: Evidence, grid: BridgedGrid, buddies: Buddies, start: int = 0
    ) -> np.ndarray:
        """Which cells are spikes. The rows before `start` are only the others' past."""
        is_spike = np.zeros_like(grid.seen)
        is_large = grid.seen & (
            np.abs(evidence.error) >= self.smallest * self.units[0] * evidence.doubt
        )
        is_large[:start] = False
        if not is_large.any():
            return is_spike
        is_large &= self._weighed(evidence, grid) >= self.limit
        if self.habits is not None:
            is_large &= ~self.habits(grid.day)
        row, column = np.nonzero(is_large)
        if len(row):
            kept = _is_judged(grid, row, column, self.left_out.causal)
            kept &= ~self._is_shared(evidence, grid.seen, buddies, row, column)
            is_spike[self._standing_out(evidence, grid, row[kept], column[kept])] = True
        return is_spike

    def scores(self, evidence: Evidence, grid: BridgedGrid, is_spike: np.ndarray) -> np.ndarray:
        """One or more for a spike, and under one elsewhere."""
        scores = self._weighed(evidence, grid) / self.limit
        return np.where(is_spike, np.maximum(scores, 1), 0.99 * np.tanh(scores))

    def errors(self, evidence: Evidence, grid: BridgedGrid) -> np.ndarray:
        """The left-out errors as multiples of the usual one, but not too many, and zero in gaps."""
        return (evidence.error / self.units[0]).clip(-_WILDEST, _WILDEST) * grid.seen

    def _weighed(self, evidence: Evidence, grid: BridgedGrid) -> np.ndarray:
        error, innovation, rise, across = (
            part / unit for part, unit in zip(evidence[1:5], self.units, strict=True)
        )
        seen, around, sides = grid.seen, grid.around, [-1] if self.left_out.causal else [-1, 1]
        spans = [(self.nearby, -1), (-2, self.nearby + 1)][: len(sides)]
        peers = np.where(seen, np.abs(rise), 1) @ self.left_out.peers.T
        beside = (error * seen).take(around.clamped(sides), 0)
        signs = (
            grid.means(np.where(seen, np.minimum(np.abs(innovation), _WILDEST), 1), spans),
            np.abs(beside - self.echo * error).mean(0),
            np.abs(across),
            np.abs(evidence.rise - evidence.error) / self.units[0],
            peers.take(around.clamped([0, *sides]), 0).mean(0),
        )
        liveliness = sum(
            power * np.log(sign + floor)
            for sign, (floor, power) in zip(signs, self.weights, strict=True)
        )
        return np.abs(error) * seen * np.exp(-liveliness) / np.sqrt(evidence.doubt)

    def _is_shared(
        self,
        evidence: Evidence,
        seen: np.ndarray,
        buddies: Buddies,
        row: np.ndarray,
        column: np.ndarray,
    ) -> np.ndarray:
        """Whether each cell's buddies jump with it, or most of the table jumps at that moment."""
        rise, seen, own = evidence.rise[row], seen[row], (np.arange(len(row)), column)
        size, scale = np.abs(rise) / self.units[2], self.left_out.gaussian.warp.scaler.scale
        size[own] = np.inf
        events = np.where(seen, rise * scale.numpy() * (size > _NOTABLE), np.nan)
        jumping = (seen & (size > _WILDEST)).sum(1)
        return buddies.share(events, *own) | ((jumping > 2) & (2 * jumping > seen.sum(1)))

    def _standing_out(
        self, evidence: Evidence, grid: BridgedGrid, row: np.ndarray, column: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Those cells that their column's own readings bear out, with any others of their burst.

        That leaves out the edges of a step, and the cells whose estimates a spike has spoiled.
        """
        error, causal = evidence.error[row, column], self.left_out.causal
        seen, around = grid.seen, grid.around
        needed = np.maximum(_STANDS_OUT * np.abs(error), self.least[column])

        def beside(direction: int) -> tuple[np.ndarray, np.ndarray]:
            """The nearest readings' rows, and how far each cell lies beyond them, or NaN."""
            rows = row + direction * np.arange(1, _SEARCHED + 1)[:, None]
            is_inside = (rows >= around.first[row]) & (rows <= around.last[row])
            rows = np.where(is_inside, rows, row)
            is_reading = is_inside & seen[rows, column]
            order = np.argsort(~is_reading, 0, kind="stable")[:_BESIDE]
            rows, is_reading = (np.take_along_axis(each, order, 0) for each in (rows, is_reading))
            excess = (evidence.z[row, column] - evidence.z[rows, column]) * np.sign(error)
            return rows, np.where(is_reading, excess, np.nan)

        earlier, before = beside(-1)
        if causal:
            is_spike = np.fmin(before[0], before[1]) > needed
            return row[is_spike], column[is_spike]
        later, after = beside(1)
        slope = np.nan_to_num(before[1] - before[0] + after[0] - after[1]) / 2
        sides = np.array([[before[0], after[0]], [before[0] - slope, after[0] + slope]])
        lesser, greater = np.fmin.reduce(sides, 1), np.fmax.reduce(sides, 1)
        is_alone = (lesser > np.maximum(needed, _COMES_BACK * greater)).any(0)
        # A burst of two or three ends on both sides, and its readings stand about as high.
        height, higher = np.sort([np.fmax.reduce(before), np.fmax.reduce(after)], 0)
        mates = [np.minimum.accumulate(each < (1 - _AS_HIGH) * height) for each in (before, after)]
        is_burst = ~is_alone & (height > np.maximum(needed, np.abs(error))) & (2 * height > higher)
        is_burst &= mates[0].sum(0) + mates[1].sum(0) < _BESIDE
        chosen = np.vstack([is_alone | is_burst, mates[0] & is_burst, mates[1] & is_burst])
        return np.vstack([row, earlier, later])[chosen], column[chosen.nonzero()[1]]


def _above_onsets(
    limit: np.ndarray, weighed: np.ndarray, evidence: Evidence, count: np.ndarray
) -> np.ndarray:
    """A causal `limit`, raised for the columns that often jump and stay, as a river does."""
    rise = evidence.rise[:-1]
    is_onset = (weighed[:-1] >= limit) & (rise * (rise + evidence.rise[1:]) > _STAYS * rise**2)
    is_onset[1:] &= np.abs(rise[:-1]) < _STAYS * np.abs(rise[1:])  # Not the way back from a spike.
    is_often = is_onset.sum(0) >= np.maximum(_MANY_ONSETS * count, _FEWEST_ONSETS)
    return np.where(
        is_often, _OVER_USUAL * np.max(weighed[:-1], 0, where=is_onset, initial=0), limit
    )


def _is_judged(grid: BridgedGrid, row: np.ndarray, column: np.ndarray, causal: bool) -> np.ndarray:
    """Whether each cell has readings close by. A lone one, as a lab result is, may be anything."""
    first, last = grid.around.first[row], grid.around.last[row]

    def has_reading(direction: int) -> np.ndarray:
        others = ((row + direction * step).clip(first, last) for step in range(1, _BESIDE + 1))
        return np.any([grid.seen[other, column] & (other != row) for other in others], 0)

    return has_reading(-1) if causal else has_reading(-1) & (has_reading(1) | (row == last))


def _quantile(values: np.ndarray, counts: np.ndarray, share: float) -> np.ndarray:
    """Of each column's `values` that count, or zero."""
    if not len(values):
        return np.zeros(values.shape[1], values.dtype)
    ordered = np.sort(np.where(counts, values, np.nan).T)
    return np.nan_to_num(ordered[np.arange(len(ordered)), (share * counts.sum(0)).astype(int)])


def _usual(sizes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A mean that a few faults do not sway."""
    sizes = np.minimum(sizes, _quantile(sizes, counts, _TRIMMED)) * counts
    return (sizes.sum(0) / counts.sum(0).clip(1)).clip(min=1e-4).astype(np.float32)
