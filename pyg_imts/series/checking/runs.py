"""A table's cells laid end to end, column by column, and the runs of equal ones among them."""

from functools import cached_property

import numpy as np


class CellRuns:
    """Gaps neither end a run nor count toward it. A new record does end it.

    Arrays hold one entry for each cell of `keys` `[R, columns]` that is not NaN.
    """

    def __init__(self, keys: np.ndarray, is_first: np.ndarray, causal: bool = False) -> None:
        self.causal, self.shape = causal, keys.shape
        self._is_kept = ~np.isnan(keys.T)
        self.column, self.row = np.nonzero(self._is_kept)
        self.keys, self._record = self.gather(keys), is_first.cumsum()
        self.opens = _changes(self._record[self.row] + self.column * (len(keys) + 1))
        """At the first cell of each column of each record."""
        self.starts = self.opens | _changes(self.keys)
        self.first = np.flatnonzero(self.starts)
        """Each run's first cell."""

    @cached_property
    def number(self) -> np.ndarray:
        """Each cell's run."""
        return self.starts.cumsum() - 1

    def gather(self, table: np.ndarray) -> np.ndarray:
        return table.T[self._is_kept]

    def scatter(self, cells: np.ndarray) -> np.ndarray:
        table = np.zeros(self.shape[::-1], cells.dtype)
        table[self._is_kept] = cells
        return table.T

    def previous(self, cells: np.ndarray) -> np.ndarray:
        """The entry before each, or NaN."""
        return np.where(self.opens, np.nan, np.concatenate([cells[:1], cells[:-1]]))

    def following(self) -> np.ndarray:
        """For each run the next one's key, or NaN. If causal, that is never known."""
        keys = np.where(self.opens[self.first] | self.causal, np.nan, self.keys[self.first])
        return np.concatenate([keys[1:], keys[:1]])

    def total(self, counts: np.ndarray) -> np.ndarray:
        """For each cell, the sum of whole numbers over its run: so far, if causal."""
        if not self.causal:
            return np.bincount(self.number, counts)[self.number]
        running = counts.cumsum()
        return running - (running - counts)[self.first][self.number]

    def latest(self, *parts: np.ndarray) -> np.ndarray:
        """`[parts, columns]`: the entries of each column's last cell in the last record, or NaN."""
        last = np.flatnonzero(_changes(self.column[::-1])[::-1])
        last = last[self._record[self.row[last]] == self._record[-1]]
        state = np.full((len(parts), self.shape[1]), np.nan)
        state[:, self.column[last]] = [part[last] for part in parts]
        return state


def _changes(cells: np.ndarray) -> np.ndarray:
    return np.concatenate([np.ones(min(len(cells), 1), dtype=bool), cells[1:] != cells[:-1]])


def after_row(earlier: np.ndarray, table: np.ndarray) -> np.ndarray:
    """`table` below a row that stands for all earlier ones."""
    return np.concatenate([earlier[None], table])
