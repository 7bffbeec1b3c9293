"""Which readings are too wild to learn from, and which fills a column could really hold."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pyg_imts.data.columns import select
from pyg_imts.tables.timed_rows import TimedRows

_MIN_READINGS, _MIN_DISTINCT, _MANY_SHOWERS = 20, 10, 100
_FENCE_WIDTHS = 4
_MOSTLY = 0.5


@dataclass
class Fences:
    """For each column, limits far outside the range of nearly all its readings.

    More than `patience` readings in a row outside them show that the column has moved.
    """

    low: np.ndarray
    high: np.ndarray
    patience: int = 3

    @classmethod
    def fit(cls, values: np.ndarray) -> Self:
        limits = np.tile([-np.inf, np.inf], (values.shape[1], 1))
        for column, readings in enumerate(values.T):
            readings = np.sort(readings[~np.isnan(readings)])
            if len(readings) >= _MIN_READINGS:
                readings = _without_code(readings)
                core = [*_trimmed_ends(readings, 0.02)]
                # Distinct values count too, so that rain is not wild merely because it is rare.
                if len(distinct := np.unique(readings)) >= _MIN_DISTINCT:
                    core += _trimmed_ends(distinct, 0.01)
                margin = _FENCE_WIDTHS * (max(core) - min(core))
                if readings[0] == 0 and np.mean(readings == 0) > _MOSTLY:
                    margin *= max(_MANY_SHOWERS / len(distinct), 1)  # A few say little of storms.
                if margin:
                    limits[column] = min(core) - margin, max(core) + margin
        return cls(limits[:, 0].copy(), limits[:, 1].copy())

    def outside(self, values: np.ndarray) -> np.ndarray:
        return (values < self.low) | (values > self.high)

    def wild(
        self, rows: TimedRows, causal: bool, streak: np.ndarray | int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The readings outside, except those that stay there: such a column has really moved.

        `streak` counts each column's latest readings outside, before and after these rows.
        """
        outside = self.outside(rows.values)
        if not outside.any() and not np.count_nonzero(streak):
            return outside, np.zeros(len(self.low), dtype=np.int32)
        inside = ~(outside | np.isnan(rows.values))
        run = behind = _streaks(outside, inside | rows.is_first[:, None], streak)
        if not causal:
            is_last = np.roll(rows.is_first, -1)[:, None]
            run = behind + _streaks(outside[::-1], (inside | is_last)[::-1], 0)[::-1] - 1
        return outside & (run <= self.patience), behind[-1].clip(max=self.patience)


def _without_code(ordered: np.ndarray) -> np.ndarray:
    """Less a negative value far below all others, such as -999, however often it comes."""
    others = ordered[np.searchsorted(ordered, ordered[0], "right") :]
    if ordered[0] >= 0 or np.count_nonzero(np.diff(others)) < _MIN_DISTINCT:
        return ordered
    low, high = _trimmed_ends(others, 0.02)
    return others if low - ordered[0] > _FENCE_WIDTHS * (high - low) > 0 else ordered


def _trimmed_ends(ordered: np.ndarray, share: float) -> tuple[float, float]:
    trimmed = max(int(share * len(ordered)), 2)
    return ordered[trimmed], ordered[-1 - trimmed]


def _streaks(hits: np.ndarray, resets: np.ndarray, before: np.ndarray | int) -> np.ndarray:
    count = hits.cumsum(0, dtype=np.int32) + before
    return count - np.maximum.accumulate((count - hits) * resets)


@dataclass
class PlausibleRange:
    """
    Attributes:
        never_negative: For each column, whether it had no negative reading.
        zero_below: Fills under this become zero. Finite only for mostly-zero columns.
        low, high: The user's bounds.
    """

    never_negative: np.ndarray
    zero_below: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, labels: list[Hashable], bounds: Any) -> Self:
        never_negative = np.fmin.reduce(values) >= 0
        mostly_zero = never_negative & ((values == 0).sum(0) > _MOSTLY * (~np.isnan(values)).sum(0))
        smallest = np.min(values, axis=0, where=values > 0, initial=np.inf)
        zero_below = np.where(mostly_zero & np.isfinite(smallest), smallest / 2, -np.inf)
        return cls(never_negative, zero_below, *resolve_bounds(bounds, labels))

    def lift(self, columns: np.ndarray) -> None:
        """Let these columns take any value."""
        self.never_negative[columns], self.zero_below[columns] = False, -np.inf
        self.low[columns], self.high[columns] = -np.inf, np.inf

    def match_zeros(self, fills: np.ndarray, truth: np.ndarray) -> None:
        """Raise `zero_below` until fills are zero as often as the hidden readings in `truth`."""
        for column in np.flatnonzero(np.isfinite(self.zero_below)):
            hidden = ~np.isnan(truth[:, column])
            if (truth[hidden, column] > 0).any():
                level = np.quantile(fills[hidden, column], (truth[hidden, column] == 0).mean())
                self.zero_below[column] = max(self.zero_below[column], level)

    def apply(self, fills: np.ndarray, baseline: np.ndarray) -> np.ndarray:
        """`fills` made plausible. A negative `baseline` shows that new data does go below zero."""
        floor = np.where(
            self.never_negative & ~(baseline < 0), np.maximum(self.zero_below, 0), -np.inf
        )
        return np.minimum(np.maximum(np.where(fills < floor, 0.0, fills), self.low), self.high)


def resolve_bounds(bounds: Any, labels: list[Hashable]) -> tuple[np.ndarray, np.ndarray]:
    low, high = np.full(len(labels), -np.inf), np.full(len(labels), np.inf)
    named = bounds if isinstance(bounds, Mapping) else {} if bounds is None else {None: bounds}
    for name, pair in named.items():
        chosen = slice(None) if name is None else select(labels, [name], "bounds")
        if np.shape(pair) != (2,) or (None not in pair and pair[0] > pair[1]):
            raise ValueError(f"Expected 'bounds' as (low, high), got {pair!r}")
        low[chosen] = -np.inf if pair[0] is None else pair[0]
        high[chosen] = np.inf if pair[1] is None else pair[1]
    return low, high
