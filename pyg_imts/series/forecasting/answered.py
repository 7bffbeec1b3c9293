"""Forecasts beside the readings that followed, which weigh the guesses and size the intervals."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pyg_imts.series.forecasting.blend import GuessWeights
from pyg_imts.series.forecasting.forecast_model import ForecastModel, Sketch
from pyg_imts.series.forecasting.history import History
from pyg_imts.series.forecasting.spread import Misses, Spread, zeros_by_forecast

_OVERLAP = 0.7  # Forecasts so many steps ahead err alike over that power of as many origins.


@dataclass
class Answered:
    """
    Attributes:
        readings: The encoded rows.
        truth, signals: `[O, H, D]`, the readings at the sketch's times, and the same as signals.
    """

    sketch: Sketch
    readings: History
    truth: np.ndarray
    signals: np.ndarray

    @classmethod
    def of(cls, sketch: Sketch, signals: History, readings: History) -> Self:
        places = sketch.origin, readings.leads(sketch.origin[:, None], sketch.clocks)
        return cls(sketch, readings, readings.around(*places), signals.around(*places))

    @cached_property
    def evidence(self) -> np.ndarray:
        """`[H, D]`: about how many of the errors are independent."""
        origin, readings = np.sort(self.sketch.origin), self.readings
        follows = np.diff(readings.first[origin]) == 0
        waits = np.append(np.where(follows, np.diff(readings.time[origin]), np.inf), np.inf)
        counts = (self.sketch.wanted & ~np.isnan(self.truth)).sum(0)
        overlaps = np.arange(1, len(counts) + 1)[:, None] ** _OVERLAP
        return counts * np.minimum(waits / overlaps, 1).mean(1, keepdims=True)

    def weights(self, is_mean: np.ndarray, is_guarded: bool) -> GuessWeights:
        draft, wanted = self.sketch.draft, self.sketch.wanted
        _, step, column = wanted.nonzero()
        errors = draft.guesses - self.signals[wanted]
        seen, wait = ~np.isnan(errors[0]), draft.waits(step, wanted.shape[1])
        if not is_guarded:
            return GuessWeights.alone(errors[:, seen], column[seen], is_mean)
        return GuessWeights.fit(errors[:, seen], wait[seen], column[seen], is_mean, self.evidence)

    def spread(self, model: ForecastModel) -> Spread:
        signals, table = model.signals, model.signals.table
        forecasts, misses = self.misses(model)
        is_amount = table.kinds.mask("amount", len(table.given.labels))
        zeros = zeros_by_forecast(forecasts, self.truth, is_amount & signals.is_target)
        unit = model.predictor.describer.unit * signals.scale
        return Spread.fit(misses, self.evidence, unit, table.scaler.scale.numpy(), zeros)

    def misses(self, model: ForecastModel) -> tuple[np.ndarray, Misses]:
        """The encoded forecasts `[O, H, D]`, and how far the readings lie from them."""
        sketch, (_, step, column) = self.sketch, self.sketch.wanted.nonzero()
        scores = model.blend(sketch.draft.guesses, sketch.draft.waits(step, model.horizon), column)
        course = model.course(sketch, scores, self.readings)
        # Nothing foretells a counter's replacement, which would drown all its other errors.
        is_replaced = (self.truth < course.floor) & (course.dropped == 0)
        errors = np.where(is_replaced, np.nan, self.truth - course.values)[sketch.wanted]
        parts = errors, model.unrest(sketch.draft, scores, column), step, column
        return course.values, Misses._make(each[..., ~np.isnan(errors)] for each in parts)
