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

_WEIGHTS = (0.2, 0.37), (0.5, 0.22), (0.5, 0.11), (1.0, 0.16), (0.3, 0.26)
_LIMIT, _OVER_USUAL, _CAUSAL_MARGIN = 3.2, 1.8, 1.4
_WILDEST, _NOTABLE = 8, 3
_TRIMMED, _FEWEST = 0.97, 30
_STEPS = 1.5
_BESIDE, _STANDS_OUT, _COMES_BACK, _AS_HIGH = 3, 0.15, 0.2, 0.6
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
    smallest: float = 4.5
    nearby: int = 5
    weights: tuple[tuple[float, float], ...] = _WEIGHTS

    @classmethod
    def fit(cls, left_out: LeftOut, data: SensorData, is_checked: np.ndarray) -> Self:
        around, seen = Neighborhood(data.segments), data.mask.flatten(1).numpy()
        evidence = left_out(data, bridged(data, left_out.causal), around)
        judged = _is_judged(seen, around, left_out.causal)
        steps = np.abs(np.diff(evidence.z, axis=0, prepend=evidence.z[:1]))
        # A column that mostly stands still is judged by the times when it moves.
        judged &= (steps > 0) | (2 * (judged & (steps > 0)).sum(0) > judged.sum(0))
        units = np.array([_usual(np.abs(part), judged) for part in evidence[1:]])
        least = _STEPS * _quantile(steps, seen & np.roll(seen, 1, 0) & (steps > 0), 0.05)
        error = np.clip(evidence.error / units[0], -_WILDEST, _WILDEST) * judged
        echo = (error[1:] * error[:-1]).sum(0) / (error * error).sum(0).clip(1)
        spikes = cls(left_out, units, least, least, echo * (not left_out.causal))
        usual = _quantile(spikes._weighed(evidence, seen, around), judged, 0.95)
        limit = np.maximum(_LIMIT, _OVER_USUAL * usual) * _CAUSAL_MARGIN**left_out.causal
        spikes.limit = np.where(is_checked & (judged.sum(0) >= _FEWEST), limit, np.inf)
        return spikes

    def __call__(self, data: SensorData, x: torch.Tensor, buddies: Buddies) -> Scored:
        """`x` is `data` as `bridged`."""
        around, seen = Neighborhood(data.segments), data.mask.flatten(1).numpy()
        evidence = self.left_out(data, x, around)
        scores = self._weighed(evidence, seen, around) / self.limit.astype(np.float32)
        errors = evidence.error / self.units[0] * seen
        is_large = (scores >= 1) & (np.abs(errors) >= self.smallest)
        row, column = np.nonzero(is_large & _is_judged(seen, around, self.left_out.causal))
        is_spike = np.zeros_like(seen)
        if len(row):
            scale = self.left_out.gaussian.warp.scaler.scale.numpy()
            events = evidence.rise * scale * (np.abs(evidence.rise) > _NOTABLE * self.units[2])
            events[row, column] = evidence.rise[row, column] * scale[column]
            is_own = ~buddies.share(np.where(seen, events, np.nan), row, column)
            is_spike[self._standing_out(evidence, seen, around, row[is_own], column[is_own])] = True
        scores = np.where(is_spike, np.maximum(scores, 1), np.tanh(scores) * np.float32(0.99))
        return Scored(is_spike, scores, errors)

    def _weighed(self, evidence: Evidence, seen: np.ndarray, around: Neighborhood) -> np.ndarray:
        error, innovation, rise, across = (
            part / unit for part, unit in zip(evidence[1:], self.units, strict=True)
        )
        sides = [-1] if self.left_out.causal else [-1, 1]
        spans = [(self.nearby, -1), (-2, self.nearby + 1)][: len(sides)]
        sizes = np.where(seen, np.minimum(np.abs(innovation), _WILDEST), 1)
        peers = self.left_out.peers @ torch.from_numpy(np.where(seen, np.abs(rise), 1).T)
        beside = (error * seen).take(around.clamped(sides), 0)
        signs = (
            _mean_within(torch.from_numpy(sizes), around, spans),
            np.abs(beside - self.echo * error).mean(0),
            np.abs(across),
            np.abs(evidence.rise - evidence.error) / self.units[0],
            peers.numpy().T.take(around.clamped([0, *sides]), 0).mean(0),
        )
        liveliness = sum(
            power * np.log(sign + floor)
            for sign, (floor, power) in zip(signs, self.weights, strict=True)
        )
        return np.abs(error) * seen * np.exp(-liveliness)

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
        sides = np.array([[before[0], after[0]], [before[0] - slope, after[0] + slope]])
        lesser, greater = np.fmin.reduce(sides, 1), np.fmax.reduce(sides, 1)
        is_alone = (lesser > np.maximum(needed, _COMES_BACK * greater)).any(0)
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
