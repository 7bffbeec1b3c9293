"""For each column, a few others that rise and fall with it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_MOST = 5
_SAMPLED_CELLS, _SAMPLED_ROWS, _FEWEST_ROWS = 500_000, (256, 2048), 50
_ROUNDS, _OUTLYING = 3, 4.0
_UNEXPLAINED = 0.8
_SHARED_PART = 0.5


@dataclass
class Buddies:
    """`[buddies, columns]` each: a standardised column is near `offset + slope * z[other]`.

    `error` is the usual distance from that, and `unexplained` its share of the column's spread. A
    place without a buddy has NaN for a slope.
    """

    other: np.ndarray
    offset: np.ndarray
    slope: np.ndarray
    error: np.ndarray
    unexplained: np.ndarray

    @classmethod
    def fit(cls, z: np.ndarray, candidates: np.ndarray) -> Self:
        """The best of the `candidates` `[K, columns]`, by lines that a long fault does not bend."""
        count = min(int(np.clip(_SAMPLED_CELLS // z.shape[1], *_SAMPLED_ROWS)), len(z))
        z = z[np.sort(np.random.default_rng(0).choice(len(z), count, replace=False))].T.copy()
        x = z[candidates]
        x, y = np.where(np.isnan(z), np.nan, x), np.where(np.isnan(x), np.nan, z)
        is_pair = ~np.isnan(x)
        plain_x, plain_y = np.nan_to_num(x), np.nan_to_num(y)
        offset, slope = _line(plain_x, plain_y, is_pair.astype(z.dtype))
        for _ in range(_ROUNDS):
            errors = y - offset - slope * x
            errors = np.abs(errors - _median(errors))
            error = _median(errors)
            offset, slope = _line(plain_x, plain_y, (errors <= _OUTLYING * error).astype(z.dtype))
        spread = _median(np.abs(y - _median(y)))
        with np.errstate(invalid="ignore", divide="ignore"):
            left = np.where(is_pair.sum(-1) >= _FEWEST_ROWS, (error / spread)[..., 0], np.nan)
        best = left.argsort(0)[:_MOST]
        slope = np.where(left[..., None] < _UNEXPLAINED, slope, np.nan)
        parts = candidates, offset[..., 0], slope[..., 0], error[..., 0], left
        return cls(*(np.take_along_axis(part, best, 0) for part in parts))

    def share(self, excess: np.ndarray, row: np.ndarray, column: np.ndarray) -> np.ndarray:
        """Whether half of each cell's buddies have a like `excess` `[R, D]`."""
        theirs = excess[row, self.other[:, column]] * self.slope[:, column]
        own = excess[row, column]
        alike = (theirs * np.sign(own) >= _SHARED_PART * np.abs(own)).sum(0)
        return (alike > 0) & (2 * alike >= (~np.isnan(theirs)).sum(0))


def _line(x: np.ndarray, y: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    weight = weight / weight.sum(-1, keepdims=True).clip(1)
    mean_x, mean_y = np.vecdot(weight, x)[..., None], np.vecdot(weight, y)[..., None]
    weight = weight * (x - mean_x)
    slope = (np.vecdot(weight, y) / (np.vecdot(weight, x - mean_x) + 1e-9))[..., None]
    return mean_y - slope * mean_x, slope


def _median(values: np.ndarray) -> np.ndarray:
    """Along the last axis, which is kept. NumPy's `nanmedian` loops over the others."""
    middle = (~np.isnan(values)).sum(-1, keepdims=True) // 2
    return np.take_along_axis(np.sort(values), middle, -1)
