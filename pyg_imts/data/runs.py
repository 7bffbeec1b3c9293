"""Sums and extremes over runs: the readings of one variable in one record, in order of time."""

import numpy as np
import pandas as pd
from scipy.linalg.lapack import dtbtrs

from pyg_imts.data.sensor_record import SensorRecord


class Runs:
    """The readings of `records`, run after run. Each result has an entry for each run.

    Attributes:
        column, row, value: Of each reading.
        time: Likewise, since its run's first reading.
        opens: Whether it is that first one.
        start: The position of that first one.
        ends: The readings up to which the results count.
    """

    def __init__(self, records: SensorRecord) -> None:
        self.column, self.row = records.mask.flatten(1).numpy().T.nonzero()
        self.value = records.x.flatten(1).numpy()[self.row, self.column].astype(np.float64)
        key = self.column * len(records.length) + records.owner.numpy()[self.row]
        self.opens = np.diff(key, prepend=-1) != 0
        self._first, self._run = np.flatnonzero(self.opens), self.opens.cumsum() - 1
        self.start = self._first[self._run]
        clock = records.time.numpy()[self.row]
        self.time = clock - clock[self.start]
        self.ends = self._ends()

    def _ends(self) -> np.ndarray:
        return np.flatnonzero(np.roll(self.opens, -1))

    def total(self, terms: np.ndarray) -> np.ndarray:
        return np.add.reduceat(terms, self._first)

    def greatest(self, terms: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(terms, self._first)

    def fading(self, memory: float) -> tuple[np.ndarray, np.ndarray]:
        """The sums of weights that fade with the time before the end, and of weighted values."""
        weight = np.exp((self.time - self.time[self.ends][self._run]) / memory)
        return self.total(weight), self.total(weight * self.value)

    def median(self) -> np.ndarray:
        """By one sort of integers that hold the run above a float32's bits: quicker than two."""

        def flip(bits: np.ndarray) -> np.ndarray:  # Negative floats order backwards as integers.
            return bits ^ ((bits >> 31) & 0x7FFFFFFF)

        keys = (self._run << 32) + flip(self.value.astype(np.float32).view(np.int32))
        ordered = flip((np.sort(keys) - (self._run << 32)).astype(np.int32)).view(np.float32)
        half = (self.ends - self._first + 1) // 2
        return (ordered[self._first + half] + ordered[self.ends - half]) / 2


class GrowingRuns(Runs):
    """Each result has an entry for each reading, on which no later one has any effect."""

    def _ends(self) -> np.ndarray:
        return np.arange(len(self.row))

    def total(self, terms: np.ndarray) -> np.ndarray:
        return running_sums(terms, ~self.opens)

    def greatest(self, terms: np.ndarray) -> np.ndarray:
        return pd.Series(terms, copy=False).groupby(self._run, sort=False).cummax().to_numpy()

    def fading(self, memory: float) -> tuple[np.ndarray, np.ndarray]:
        kept = np.exp(-np.diff(self.time, prepend=0).clip(0) / memory) * ~self.opens
        return running_sums(np.ones_like(kept), kept), running_sums(self.value, kept)

    def median(self) -> np.ndarray:
        """Unknown, since it cannot be kept up in constant time."""
        return np.full(len(self.row), np.nan)


def running_sums(terms: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """`sums[i] = kept[i] * sums[i - 1] + terms[i]` along the first axis.

    Differences of one cumulative sum would let other runs into the rounding.
    """
    band = np.zeros((2, len(kept)), order="F")
    band[1, :-1] -= kept[1:]
    return dtbtrs(band, terms, uplo="L", diag="U")[0] if len(kept) else terms
