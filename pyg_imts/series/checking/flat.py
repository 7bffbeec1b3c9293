"""CellRuns of one value that are too long to be real: stuck and dead sensors."""

from dataclasses import dataclass

import numpy as np

from pyg_imts.series.checking.flags import Flag
from pyg_imts.series.checking.runs import CellRuns, after_row
from pyg_imts.tables.timed_rows import TimedRows


@dataclass
class Rests:
    """`[rests, columns]` each: values that a column really stays at, as rain does at zero.

    A run at one is dead only if it has `limit` readings, and a step to or from it passes `reach`.
    """

    value: np.ndarray
    limit: np.ndarray
    reach: np.ndarray

    def always(self, values: np.ndarray) -> np.ndarray:
        """Which of `values` `[R, columns]` are at a rest that is never dead by its length."""
        levels = np.where(np.isinf(self.limit), self.value, np.nan)
        return (values == levels[~np.isnan(levels).all(1), None]).any(0)


@dataclass
class Witnesses:
    """For a column that is mostly zero, such as a rain gauge, another that is wet when it is.

    Zeros are dead once that `column` has passed `level` in `limit` of their rows.
    """

    column: np.ndarray
    level: np.ndarray
    limit: np.ndarray


@dataclass
class FlatRuns:
    """
    Attributes:
        limit: For each column, the number of equal readings that is too many.
        is_held: It keeps its values for long, as a setting does, so only its zeros can be too many.
        finest: A run between steps this small may be `patience` times as long.
        leap: A run between steps this large is dead from `shortest` readings on, and a lone
            zero there is a spike.
    """

    limit: np.ndarray
    is_held: np.ndarray
    finest: np.ndarray
    leap: np.ndarray
    shortest: np.ndarray
    rests: Rests
    witnesses: Witnesses
    patience: float = 3.0

    def __call__(
        self, rows: TimedRows, causal: bool, state: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The flags, and for each column's latest run its value, length, entry and witnesses."""
        state = np.full((4, len(self.limit)), np.nan) if state is None else state
        runs = CellRuns(after_row(state[0], rows.values), np.append(False, rows.is_first), causal)
        carried = np.flatnonzero(runs.row == 0)
        counts, entry = np.ones(len(runs.row)), runs.keys - runs.previous(runs.keys)
        wet = np.zeros(len(runs.row))
        if np.isfinite(self.witnesses.limit).any():
            is_wet = rows.values[:, self.witnesses.column] >= self.witnesses.level
            wet = runs.gather(after_row(state[3], is_wet))
        counts[carried], entry[carried] = state[1:3, runs.column[carried]]
        length, wet, entry = runs.total(counts), runs.total(wet), entry[runs.first][runs.number]

        at = np.flatnonzero((length >= self.shortest[runs.column]) | (runs.keys == 0))
        value, leaving = runs.keys[at], runs.keys[at] - runs.following()[runs.number[at]]
        flags = np.zeros(len(length), dtype=np.int8)
        if len(at):
            flags[at] = self._judge(runs.column[at], value, length[at], entry[at], leaving, wet[at])
        flags[runs.starts & (flags == Flag.STUCK.value)] = 0  # It is the last true reading.
        return runs.scatter(flags)[1:], runs.latest(runs.keys, length, entry, wet)

    def _judge(
        self,
        column: np.ndarray,
        value: np.ndarray,
        length: np.ndarray,
        entry: np.ndarray,
        leaving: np.ndarray,
        wet: np.ndarray,
    ) -> np.ndarray:
        """`entry` and `leaving` are how far `value` lies above the readings beside its run."""
        limit, leap, is_held = self.limit[column], self.leap[column], self.is_held[column]
        step = np.fmax(np.abs(entry), np.abs(leaving))
        is_long = length >= np.where(step <= self.finest[column], self.patience * limit, limit)
        is_long &= ~is_held | (value == 0)
        has_leapt = np.abs(np.where(np.isnan(entry), leaving, entry)) > leap
        is_apart = (np.abs(leaving) > leap) & (entry * leaving > 0)
        # A setting or a meter may well leap and stay there.
        is_apart |= np.isnan(leaving) & ~is_held & (length > self.shortest[column])
        is_dead = (is_long & (has_leapt | (value == 0))) | (has_leapt & is_apart)
        flags = np.where(is_dead, np.where(length > 1, Flag.DEAD, Flag.SPIKE), is_long * Flag.STUCK)

        rests = self.rests
        is_rest = rests.value[:, column] == value
        is_odd = is_rest & (length >= rests.limit[:, column]) & (step > rests.reach[:, column])
        is_dead = is_odd.any(0) | ((value == 0) & (wet >= self.witnesses.limit[column]))
        return np.where(is_rest.any(0), is_dead * Flag.DEAD, flags)
