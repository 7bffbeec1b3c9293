"""Readings to learn from, each with an origin from which it might have been forecast."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pyg_imts.series.forecasting.history import History, Questions

_EVENNESS = 0.5  # A column is drawn by this power of its readings, so rare ones are learned too.
_EARLY = 1.3  # Short leads are drawn a little more often, since their errors are small.
_CUT_SHORT, _SHORTEST, _WARM_UP = 0.1, 4.0, 2
_OVERSHOOT, _TRIES, _PROBES = 1.5, 4, 64


class Lessons(NamedTuple):
    asked: Questions
    row: np.ndarray
    """`[M]`, of the reading that answers each."""


@dataclass
class Syllabus:
    """
    Attributes:
        rows: Those whose readings may be learned from, in ascending order.
        reach: The longest lead, in usual steps.
        is_target: `[D]`, the columns that are forecast.
        is_known: `[D]`, those that are known in the future.
        is_mean: `[D]`, those whose forecasts are means and not medians.
    """

    history: History
    rows: np.ndarray
    reach: float
    is_target: np.ndarray
    is_known: np.ndarray
    is_mean: np.ndarray

    @cached_property
    def _readings(self) -> tuple[np.ndarray, np.ndarray]:
        """Their rows, column by column, and the number in each column."""
        rows = self.rows[self.rows > self.history.first[self.rows]]
        column, row = np.nonzero((~np.isnan(self.history.values[rows]) & self.is_target).T)
        return rows[row], np.bincount(column, minlength=len(self.is_target))

    @cached_property
    def has_row(self) -> np.ndarray:
        return np.isin(np.arange(len(self.history.time)), self.rows)

    @property
    def num_readings(self) -> int:
        return len(self._readings[0])

    def draw(self, count: int, rng: np.random.Generator) -> Lessons:
        """Up to `count`, in order of time. Some see only a short history, as later tables may."""
        history, (rows, counts) = self.history, self._readings
        if not len(rows):
            count, counts = 0, counts + 1
        shares = counts**_EVENNESS
        column = rng.choice(len(counts), count, p=shares / shares.sum())
        row = rows[(counts.cumsum() - counts)[column] + rng.integers(counts[column])]
        order = row.argsort()
        row, column, origin = row[order], column[order], np.full(count, -1)
        for _ in range(_TRIES):  # Early in a record, few leads are possible.
            again = np.flatnonzero(origin < history.first[row])
            lead = 0.5 + self.reach * rng.random(len(again)) ** _EARLY
            origin[again] = np.minimum(history.row_at(row[again], -lead), row[again] - 1)
        lead = history.time[row] - history.time[origin]
        # A series is never forecast from its first rows again, which would mislead a short one.
        is_series = len(history.spans) == 1
        kept = (origin >= history.first[row] + _WARM_UP * is_series) & (
            lead <= _OVERSHOOT * self.reach + 1
        )
        row, column, origin, lead = (each[kept] for each in (row, column, origin, lead))
        length = _SHORTEST * (history.spans.max() / _SHORTEST + 1) ** rng.random(len(row))
        start = np.where(rng.random(len(row)) < _CUT_SHORT, history.row_at(origin, -length), 0)
        first, pair = np.maximum(start, history.first[row]), np.arange(len(row))
        return Lessons(Questions(origin, first, lead, history.day[row], pair, column), row)

    def can_teach(self, rng: np.random.Generator) -> bool:
        """Whether any readings have a row within reach before them."""
        return len(self.draw(_PROBES, rng).row) > 0
