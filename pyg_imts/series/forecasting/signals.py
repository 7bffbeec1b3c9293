"""From a table's encoded rows to the numbers that are forecast, and back to its own values."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from pyg_imts.series.finishing import constrained
from pyg_imts.series.forecasting.history import History
from pyg_imts.series.table_model import TableModel
from pyg_imts.series.unfitted import fit_scaler
from pyg_imts.tables.kinds import Cells, Kinds
from pyg_imts.tables.timed_rows import TimedRows

_FARTHEST = 1e6


class Course(NamedTuple):
    """Encoded forecasts `[O, H, D]`, and what holds a counter's interval."""

    values: np.ndarray
    floor: np.ndarray
    """`[O, 1, D]`, each counter's last reading."""
    dropped: np.ndarray
    """What resets have taken off the `values`."""


@dataclass
class Signals:
    """Each encoded column, standardised. In place of a counter stands its rise in a usual step."""

    table: TableModel
    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, table: TableModel, rows: TimedRows) -> Self:
        scaler = fit_scaler(_with_rates(table, rows))
        return cls(table, scaler.mean.numpy(), scaler.scale.numpy())

    @cached_property
    def is_counter(self) -> np.ndarray:
        return self.table.kinds.mask("counter", len(self.table.given.labels))

    @cached_property
    def is_known(self) -> np.ndarray:
        return np.isin(np.arange(len(self.mean)), self.table.covariates)

    @cached_property
    def is_target(self) -> np.ndarray:
        """The others are covariates, or never varied, unlike some, and keep their last reading."""
        varies = np.isin(np.arange(len(self.mean)), self.table.modelled)
        is_open = ~self.is_known & ~np.isnan(self.mean)
        return is_open & varies if (is_open & varies).any() else is_open

    @cached_property
    def is_mean(self) -> np.ndarray:
        """Rises are added up, and a category's indicators are its classes' probabilities."""
        is_category = self.table.kinds.mask("category", len(self.table.given.labels))
        return self.table.is_mean | self.is_counter | is_category

    def history(self, rows: TimedRows) -> History:
        scores = (_with_rates(self.table, rows) - np.nan_to_num(self.mean)) / self.scale
        scores = scores.clip(-_FARTHEST, _FARTHEST).astype(np.float32)
        return History(rows._replace(values=scores), self.table.timeline)

    def course(
        self, scores: np.ndarray, readings: History, origin: np.ndarray, clocks: np.ndarray
    ) -> Course:
        """For the forecasts `scores` `[O, H, D]` of the targets, from the encoded `readings`."""
        last, age = readings.last_readings(origin)
        kept = np.where(np.isnan(last), self.table.scaler.mean.numpy(), last)[:, None]
        values = np.where(self.is_target, scores * self.scale + self.mean, kept)
        floor, dropped = np.full(kept.shape, -np.inf), np.zeros(values.shape)
        for counters in self.table.kinds.counters:
            own, lead = counters.columns, readings.leads(origin[:, None], clocks)
            rates = np.where(self.is_target[own], values[..., own], 0).clip(min=0)
            rises = rates * np.diff(lead, prepend=0)[..., None]
            origins = self._cells(last, age, readings.clocks[origin]).of(own)
            floor[:, 0, own], course, dropped[..., own] = counters.onward(origins, rises, clocks)
            values[..., own] = course - dropped[..., own]
        return Course(values, floor, dropped)

    def end(self, course: Course, offsets: np.ndarray) -> np.ndarray:
        """One end of an interval. A counter's never falls either."""
        values, own = course.values + offsets, self.is_counter
        unbroken = np.maximum(values[..., own] + course.dropped[..., own], course.floor[..., own])
        values[..., own] = (np.fmax.accumulate(unbroken, 1) - course.dropped[..., own]).clip(
            min=np.minimum(course.values[..., own], 0)
        )
        return values

    def finish(
        self, encoded: list[np.ndarray], readings: History, origin: np.ndarray, clocks: np.ndarray
    ) -> list[np.ndarray]:
        """Forecasts `[R, D]`, then any intervals' ends, as values that the columns could hold.

        `origin` and `clocks` are each row's.
        """
        table, width = self.table, len(self.table.given.labels)
        last, age = readings.last_readings(origin)
        cells = self._cells(last, age, clocks).of(np.arange(width))
        floor = np.where(table.limits.never_negative & ~(last < 0), 0, -np.inf)
        # Small means are kept, since they add up. A small median is no rain at all.
        middle, *ends = (
            np.where(
                self.is_mean,
                each.clip(floor).clip(table.limits.low, table.limits.high),
                table.limits.apply(each, last),
            )
            for each in encoded
        )
        others = Kinds([kind for kind in table.kinds.members if kind.name != "counter"])
        adds_up, given = (
            table.is_mean & table.kinds.mask("amount", width),
            table.kinds.decode(encoded[0]),
        )

        def legal(values: np.ndarray, side: int) -> np.ndarray:
            held = constrained(values, cells, others, table.rules, adds_up, side)
            return np.where(self.is_known[:width], given, held)

        results = [legal(table.kinds.decode(middle), 0)]
        for lower, upper in zip(ends[::2], ends[1::2], strict=True):
            low, high = table.kinds.interval(middle, lower, upper)
            results += [
                np.minimum(legal(low, -1), results[0]),
                np.maximum(legal(high, 1), results[0]),
            ]
        return results

    def _cells(self, last: np.ndarray, age: np.ndarray, clocks: np.ndarray) -> Cells:
        nothing, is_first = np.full(last.shape, np.nan), np.ones(len(last), bool)
        sides = last, nothing, age, np.full(last.shape, np.inf)
        return Cells(nothing, *sides, clocks, is_first, self.table.timeline.step, True)


def _with_rates(table: TableModel, rows: TimedRows) -> np.ndarray:
    values, record = rows.values, rows.is_first.cumsum()
    for counters in table.kinds.counters:
        values = values.copy()
        for column in counters.columns:
            seen = np.flatnonzero(~np.isnan(values[:, column]))
            rise, wait = np.diff(values[seen, column]), np.diff(rows.clocks[seen, 0])
            follows = (np.diff(record[seen]) == 0) & (wait > 0) & (rise >= 0)
            values[:, column] = np.nan
            values[seen[1:][follows], column] = rise[follows] / wait[follows] * table.timeline.step
    return values
