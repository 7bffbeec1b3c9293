"""Each column of a table on its own, as the guards look at it."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pyg_imts.tables.stacked import StackedTable

_SAMPLE, _NEARLY_ALL = 20_000, 0.95


@dataclass
class Trace:
    """A column's readings, record by record and in order of time. Text is numbered."""

    values: np.ndarray
    time: np.ndarray
    count: np.ndarray
    """The readings of each record."""
    is_text: bool

    def at(self, end: str) -> np.ndarray:
        """Each record's `"first"`, `"last"`, `"min"` or `"max"` reading, or NaN."""
        found, has_any = np.full(len(self.count), np.nan), self.count > 0
        starts = self._starts[has_any]
        if end in ("first", "last"):
            found[has_any] = self.values[starts + (end == "last") * (self.count[has_any] - 1)]
        else:
            found[has_any] = (np.minimum if end == "min" else np.maximum).reduceat(
                self.values, starts
            )
        return found

    @property
    def firsts(self) -> np.ndarray:
        """Of the records that have a reading."""
        return self.values[self._starts[self.count > 0]]

    @cached_property
    def steps(self) -> tuple[np.ndarray, np.ndarray]:
        """From one reading to the next in its record, the change and the wait. Of a sample."""
        is_first = np.zeros(len(self.values) + 1, dtype=bool)
        is_first[self._starts] = True
        later = np.flatnonzero(~is_first[:-1])
        later = later[:: len(later) // _SAMPLE + 1]
        return self.values[later] - self.values[later - 1], self.time[later] - self.time[later - 1]

    @property
    def is_constant(self) -> bool:
        """Within each record."""
        return not self.steps[0].any()

    @property
    def is_steady(self) -> bool:
        """Whether within records it stays, or moves one way, as a clock or a total does."""
        change = self.steps[0]
        return max((change >= 0).sum(), (change <= 0).sum()) >= _NEARLY_ALL * len(change)

    @cached_property
    def _starts(self) -> np.ndarray:
        return self.count.cumsum() - self.count


def traces_of(table: StackedTable, until: np.ndarray | None = None) -> dict[Hashable, Trace]:
    """Of the columns that hold anything, and `until` a time in each record if that is given."""
    order, traces = table.order, {}
    order = order if until is None else order[(table.time <= until[table.owner])[order]]
    is_sorted = np.array_equal(order, np.arange(len(table.time)))
    time = table.time[order]
    edges = table.owner[order].searchsorted(np.arange(len(table) + 1))
    for name, column in table.frame.items():
        values, is_text = _numbers(column)
        values = values if is_sorted else values[order]
        if len(rows := np.flatnonzero(np.isfinite(values))):
            count = np.diff(rows.searchsorted(edges))
            traces[name] = Trace(values[rows], time[rows], count, is_text)
    return traces


def _numbers(column: pd.Series) -> tuple[np.ndarray, bool]:
    if column.dtype.kind in "mMc":  # The encoder refuses these.
        return np.full(len(column), np.nan), False
    if column.dtype.kind in "fiub":
        return column.to_numpy(np.float64, na_value=np.nan), False
    codes, levels = column.factorize()
    numbers = pd.to_numeric(levels.astype(str), errors="coerce").to_numpy(np.float64)
    is_text = bool(np.isnan(numbers).any())
    # Shuffled, because the order in which levels appear follows the file's.
    numbers = np.random.default_rng(0).permutation(len(levels)) if is_text else numbers
    return np.append(numbers, np.nan)[codes], is_text
