"""The times at which a column always jumps, as a load does for a nightly job."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_MOST_SLOTS, _WEEK = 288, 7
_OFTEN, _FEWEST = 0.5, 4


@dataclass
class Habits:
    """`is_usual` `[slots, columns]` covers a `period` of days: one or, for daily rows, a week."""

    period: int
    is_usual: np.ndarray

    @classmethod
    def fit(
        cls, days: np.ndarray, jumps: np.ndarray, seen: np.ndarray, steps_a_day: float
    ) -> Self | None:
        period = 1 if round(steps_a_day) > 1 else _WEEK
        if (slots := min(round(steps_a_day * period), _MOST_SLOTS)) < 2:
            return None
        counts = np.zeros((slots, 2, seen.shape[1]))
        np.add.at(counts, _slot(days, period, slots), np.stack([jumps, seen], 1).astype(float))
        is_usual = counts[:, 0] >= np.maximum(_OFTEN * counts[:, 1], _FEWEST)
        return cls(period, is_usual) if is_usual.any() else None

    def __call__(self, days: np.ndarray) -> np.ndarray:
        return self.is_usual[_slot(days, self.period, len(self.is_usual))]


def _slot(days: np.ndarray, period: int, slots: int) -> np.ndarray:
    # The quarter keeps rows on the hour and on the half hour away from a slot's edge.
    return np.floor(days / period * slots + 0.25).astype(np.int64) % slots
