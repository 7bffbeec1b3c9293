"""A fitted forecast, in the user's own rows and units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from pyg_imts.series.forecasting.blend import GuessWeights
from pyg_imts.series.forecasting.describer import Digest
from pyg_imts.series.forecasting.history import History
from pyg_imts.series.forecasting.predictor import Draft, Predictor
from pyg_imts.series.forecasting.signals import Course, Signals
from pyg_imts.series.forecasting.spread import Spread
from pyg_imts.tables.pace import Pace
from pyg_imts.tables.timed_rows import TimedRows

_CELLS_AT_ONCE = 500_000


class Times(NamedTuple):
    """The rows that are asked for."""

    owner: np.ndarray
    """`[R]`, the position of each one's origin among the origins, in ascending order."""
    clocks: np.ndarray


class Sketch(NamedTuple):
    """A `Draft`, with the place of its cells."""

    origin: np.ndarray
    clocks: np.ndarray
    wanted: np.ndarray
    draft: Draft


@dataclass
class ForecastModel:
    """Forecasts the `horizon` rows after an origin. Any other time lies between two of those."""

    signals: Signals
    pace: Pace
    horizon: int
    predictor: Predictor
    blend: GuessWeights
    spread: Spread | None = None

    def following(self, clocks: np.ndarray) -> np.ndarray:
        return self.pace.following(clocks, self.horizon, self.signals.table.timeline.timezone)

    def next_times(self, clocks: np.ndarray) -> Times:
        owner = np.arange(len(clocks)).repeat(self.horizon)
        return Times(owner, self.following(clocks).reshape(-1, 2))

    @torch.inference_mode()
    def forecast(
        self, rows: TimedRows, origin: np.ndarray, times: Times, coverages: Sequence[float]
    ) -> list[np.ndarray]:
        """`[R, columns]` from the usable `rows`, then the two ends for each of the `coverages`."""
        readings = History(rows, self.signals.table.timeline)
        digest = self.predictor.describer.digest(self.signals.history(rows))
        count, parts = max(_CELLS_AT_ONCE // (self.horizon * rows.values.shape[1]), 1), []
        for start in range(0, len(origin), count):
            own = slice(*times.owner.searchsorted([start, start + count]))
            some = Times(times.owner[own] - start, times.clocks[own])
            if len(some.owner):
                parts.append(self._some(digest, readings, origin[start:][:count], some, coverages))
        return [np.concatenate(each) for each in zip(*parts, strict=True)]

    def _some(
        self,
        digest: Digest,
        readings: History,
        origin: np.ndarray,
        times: Times,
        coverages: Sequence[float],
    ) -> list[np.ndarray]:
        clocks = self.following(readings.clocks[origin])
        low, high, share = _between(clocks[..., 0], times)
        is_needed = np.isin(np.arange(clocks.size // 2), [low, high]).reshape(len(origin), -1, 1)
        wanted = (is_needed | self.signals.is_counter) & self.signals.is_target
        draft = self.predictor.draft(digest, origin, clocks, wanted)
        if not np.isfinite(draft.guesses).all():
            raise FloatingPointError(
                "The model's output diverged: the data is too unlike that in fit"
            )
        tables = self.encoded(Sketch(origin, clocks, wanted, draft), readings, coverages)
        if (is_known := self.signals.is_known).any():
            known = readings.around(origin, readings.leads(origin[:, None], clocks))
            tables = [np.where(is_known, known, each) for each in tables]
        flat = (each.reshape(-1, each.shape[2]) for each in tables)
        tables = [each[low] + share * (each[high] - each[low]) for each in flat]
        return self.signals.finish(tables, readings, origin[times.owner], times.clocks)

    def encoded(
        self, sketch: Sketch, readings: History, coverages: Sequence[float]
    ) -> list[np.ndarray]:
        """`[O, H, D]`: the forecasts, then the two ends for each of the `coverages`."""
        _, step, column = np.nonzero(sketch.wanted)
        scores = self.blend(sketch.draft.guesses, sketch.draft.waits(step, self.horizon), column)
        course = self.course(sketch, scores, readings)
        tables = [course.values]
        for coverage in coverages:
            assert self.spread is not None
            reaches = self.spread(self.unrest(sketch.draft, scores, column), step, column, coverage)
            offsets = np.zeros((2, *sketch.wanted.shape))
            offsets[:, sketch.wanted] = reaches * [[-1], [1]]
            lower, upper = (self.signals.end(course, each) for each in offsets)
            is_dry = self.spread.may_be_zero(course.values, coverage)
            tables += [np.where(is_dry, lower.clip(max=0), lower), upper]
        return tables

    def course(self, sketch: Sketch, scores: np.ndarray, readings: History) -> Course:
        dense = np.zeros(sketch.wanted.shape)
        dense[sketch.wanted] = scores
        return self.signals.course(dense, readings, sketch.origin, sketch.clocks)

    def unrest(self, draft: Draft, scores: np.ndarray, column: np.ndarray) -> np.ndarray:
        """The draft's, with the forecast's own height and how far it moves from the last value."""
        describer = self.predictor.describer
        moved = np.log1p(np.abs(scores - draft.guesses[2]) / describer.unit[column])
        return np.vstack([draft.unrest, scores.clip(*describer.extent[:, column]), moved])


def _between(grid: np.ndarray, times: Times) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows of the flat `grid` `[O, H]` around each of the `times`, and the later's share."""
    places, count = np.empty(len(times.owner)), grid.shape[1]
    if np.array_equal(grid.ravel(), times.clocks[:, 0]):
        places = np.arange(grid.size, dtype=float)
    else:
        bounds = times.owner.searchsorted(np.arange(len(grid) + 1))
        for number, own in enumerate(map(slice, bounds, bounds[1:])):
            steps = np.arange(count) + number * count
            places[own] = np.interp(times.clocks[own, 0], grid[number], steps)
    return np.floor(places).astype(int), np.ceil(places).astype(int), places[:, None] % 1
