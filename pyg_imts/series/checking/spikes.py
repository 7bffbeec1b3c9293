"""Readings that leave their column for a moment, with nothing around them to explain it."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch

from pyg_imts.data import SensorData
from pyg_imts.data.gaps import interpolate, last_reading
from pyg_imts.data.segments import Neighborhood
from pyg_imts.series.checking.buddies import Buddies
from pyg_imts.series.checking.left_out import Evidence, LeftOut

_LIMIT, _CAUSAL_LIMIT, _OVER_USUAL = 3.6, 4.5, 1.6
_TRIMMED, _FEWEST = 0.97, 30
_STEPS = 2.5
_BESIDE, _STANDS_OUT, _AS_HIGH = 3, 0.3, 0.6
_SEARCHED = 12


class Scored(NamedTuple):
    """`[T, D]` each."""

    is_spike: np.ndarray
    scores: np.ndarray
    """One or more for a spike."""
    bias: np.ndarray
    """The left-out errors as multiples of the usual one, and zero in gaps."""


@dataclass
class Spikes:
    """A left-out error is weighed against four signs that its moment was a lively one.

    Those are the column's innovations nearby, the step across the reading, how far the estimate
    itself moves, and how far the neighbours do. None of them grows with the reading's own error.

    Attributes:
        units: `[4, D]`, the usual size of the error, the innovation, the rise and the step across.
        limit: `[D]`, the weighed error that makes a spike.
        least: `[D]`, what a spike must stand out by, so that one step of a coarse sensor is none.
        nearby: The rows on each side whose innovations count.
        floors: What is added to each of the four signs.
    """

    left_out: LeftOut
    units: np.ndarray
    limit: np.ndarray
    least: np.ndarray
    nearby: int = 5
    floors: tuple[float, ...] = (0.2, 0.5, 1.0, 0.3)

    @classmethod
    def fit(cls, left_out: LeftOut, data: SensorData, is_checked: np.ndarray) -> Self:
        around, seen = Neighborhood(data.segments), data.mask.flatten(1).numpy()
        evidence = left_out(data, bridged(data, left_out.causal), around)
        judged = _is_judged(seen, around, left_out.causal)
        units = np.array([_usual(np.abs(part), judged) for part in evidence[1:]])
        steps = np.abs(np.diff(evidence.z, axis=0))
        least = _STEPS * _quantile(steps, seen[1:] & seen[:-1] & (steps > 0), 0.05)
        spikes = cls(left_out, units, least, least)
        usual = _quantile(spikes._weighed(evidence, seen, around), judged, 0.95)
        limit = np.maximum(_CAUSAL_LIMIT if left_out.causal else _LIMIT, _OVER_USUAL * usual)
        spikes.limit = np.where(is_checked & (judged.sum(0) >= _FEWEST), limit, np.inf)
        return spikes

    def __call__(self, data: SensorData, x: torch.Tensor, buddies: Buddies) -> Scored:
        """`x` is `data` as `bridged`."""
        around, seen = Neighborhood(data.segments), data.mask.flatten(1).numpy()
        evidence = self.left_out(data, x, around)
        scores = self._weighed(evidence, seen, around) / self.limit.astype(np.float32)
        row, column = np.nonzero((scores >= 1) & _is_judged(seen, around, self.left_out.causal))
        is_spike = np.zeros_like(seen)
        if len(row):
            scale = self.left_out.gaussian.warp.scaler.scale.numpy()
            is_own = ~buddies.share(np.where(seen, evidence.rise * scale, np.nan), row, column)
            is_spike[self._standing_out(evidence, seen, around, row[is_own], column[is_own])] = True
        scores = np.where(is_spike, np.maximum(scores, 1), np.tanh(scores) * np.float32(0.99))
        return Scored(is_spike, scores, evidence.error / self.units[0] * seen)

    def _weighed(self, evidence: Evidence, seen: np.ndarray, around: Neighborhood) -> np.ndarray:
        error, innovation, rise, across = (
            np.abs(part) / unit for part, unit in zip(evidence[1:], self.units, strict=True)
        )
        spans = [(self.nearby, -1)] + [(-2, self.nearby + 1)] * (not self.left_out.causal)
        sizes = torch.from_numpy(np.where(seen, np.minimum(innovation, 8), 1))
        nearby = _mean_within(sizes, around, spans)
        moved = np.abs(evidence.rise - evidence.error) / self.units[0]
        peers = (self.left_out.peers @ torch.from_numpy(np.where(seen, rise, 1).T)).numpy().T
        liveliness = np.ones_like(error)
        for sign, floor in zip((nearby, across, moved, peers), self.floors, strict=True):
            liveliness *= sign + floor
        if len(self.least) == 1:
            liveliness /= self.floors[-1]
        return error * seen / np.sqrt(np.sqrt(liveliness))

    def _standing_out(
        self,
        evidence: Evidence,
        seen: np.ndarray,
        around: Neighborhood,
        row: np.ndarray,
        column: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Those cells that their column's own readings bear out, with any others of their burst.

        That leaves out the edges of a step, and the cells whose estimates a spike has spoiled.
        """
        error, causal = evidence.error[row, column], self.left_out.causal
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
        is_alone = np.fmin(before[0], after[0]) > needed
        is_alone |= np.minimum(before[0] - slope, after[0] + slope) > needed
        # A burst of two or three ends on both sides, and its readings stand about as high.
        height = np.minimum(np.fmax.reduce(before), np.fmax.reduce(after))
        mates = [np.minimum.accumulate(each < (1 - _AS_HIGH) * height) for each in (before, after)]
        is_burst = ~is_alone & (height > np.maximum(needed, np.abs(error)))
        is_burst &= mates[0].sum(0) + mates[1].sum(0) < _BESIDE
        chosen = np.vstack([is_alone | is_burst, mates[0] & is_burst, mates[1] & is_burst])
        return np.vstack([row, earlier, later])[chosen], column[chosen.nonzero()[1]]


def bridged(data: SensorData, causal: bool) -> torch.Tensor:
    """`[T, D]`, with a straight line through each gap or, if causal, the last reading."""
    if not causal:
        return interpolate(data.x, data.mask, data.time, data.segments).flatten(1)
    before = last_reading(data.x, data.mask, data.time, data.segments)[0]
    return data.x.where(data.mask, before.value).flatten(1)


def _is_judged(seen: np.ndarray, around: Neighborhood, causal: bool) -> np.ndarray:
    """Readings with others close by. A lone one, such as a lab result, may be anything."""
    spans = [(_BESIDE, 0)] + [(0, _BESIDE)] * (not causal)
    counts = around.sums(torch.from_numpy(seen.astype(np.float32)), spans).numpy()
    return seen & (counts[0] > 1) & ((counts[-1] > 1) | (around.rows == around.last)[:, None])


def _mean_within(
    values: torch.Tensor, around: Neighborhood, spans: list[tuple[int, int]]
) -> np.ndarray:
    ones = torch.ones(len(values), 1)
    total, count = (around.sums(each, spans).numpy().sum(0) for each in (values, ones))
    return total / count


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
