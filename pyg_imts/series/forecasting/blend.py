"""Weighing a model's forecast against the simpler ones, so that it is never much the worse."""

import itertools
from dataclasses import dataclass
from typing import Self

import numpy as np

from pyg_imts.series.forecasting.predictor import GUESSES

_PARTS, _BANDS, _NEGLIGIBLE = 3, 4, 0.01
_MOST_CELLS = 4000  # Of a column in a band of steps.
_MOST_SHARED, _CLEAR_LOSS = 40.0, 0.2
_FAVOUR = 2.0  # The log odds for the model alone over a naive forecast, before any evidence.


def bands_of(horizon: int, count: int) -> np.ndarray:
    """`[H]`: each step's band. The bands widen with the step, and none is empty."""
    place = np.log(np.arange(1, horizon + 1)) / np.log(horizon + 1) * count
    return np.unique(place.astype(np.int64), return_inverse=True)[1]


@dataclass
class GuessWeights:
    """
    Attributes:
        steps: `[B]`, the middles of bands of steps. Between those, the weights change evenly.
        weights: `[GUESSES, B, D]`.
        offsets: `[D]`, added to the result.
    """

    steps: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray

    @classmethod
    def alone(cls, errors: np.ndarray, column: np.ndarray, is_mean: np.ndarray) -> Self:
        """The model as it is, but for its bias in the columns that must add up."""
        weights, width = np.zeros((len(GUESSES), 1, len(is_mean))), len(is_mean)
        weights[0] = 1
        bias = np.bincount(column, errors[0], width) / np.bincount(column, None, width).clip(min=1)
        return cls(np.zeros(1), weights, -bias * is_mean)

    @classmethod
    def fit(
        cls,
        errors: np.ndarray,
        step: np.ndarray,
        column: np.ndarray,
        is_mean: np.ndarray,
        evidence: np.ndarray,
    ) -> Self:
        """From each guess's `errors` `[GUESSES, M]`: mixtures count by how likely they make those.

        `evidence` `[H, D]` is the number of independent errors at each step.
        """
        shares = itertools.product(range(_PARTS + 1), repeat=len(GUESSES))
        mixtures = np.array([each for each in shares if sum(each) == _PARTS]) / _PARTS
        band, width = bands_of(len(evidence), _BANDS), len(is_mean)
        key = band[step] * width + column
        order, losses = key.argsort(kind="stable"), np.zeros((band[-1] + 1, width, len(mixtures)))
        for cells in np.split(order, np.flatnonzero(np.diff(key[order])) + 1):
            sizes = np.abs(mixtures @ errors[:, cells[:: len(cells) // _MOST_CELLS + 1]])
            power = 1 + is_mean[column[cells[0]]]
            loss = (sizes**power).mean(1) ** (1 / power)
            losses[np.divmod(key[cells[0]], width)] = np.log(loss + 1e-3 * loss.mean() + 1e-12)
        steps = np.bincount(band, np.arange(len(band))) / np.bincount(band)
        counts = evidence[np.rint(steps).astype(int)][..., None]
        losses -= losses.min(-1, keepdims=True)
        # Columns err together, so what the others show counts for little more than one of them.
        total = counts.sum(1, keepdims=True)
        shared = (counts * losses.clip(max=_CLEAR_LOSS)).sum(1, keepdims=True) / (total + 1e-9)
        shared = shared * np.minimum(total - counts, _MOST_SHARED)
        odds = -counts * losses - shared - _FAVOUR * mixtures[:, 2:].sum(1)
        likelihood = np.exp(odds - odds.max(-1, keepdims=True))
        weights = likelihood @ mixtures / likelihood.sum(-1, keepdims=True)
        weights[weights < _NEGLIGIBLE] = 0
        return cls(steps, np.moveaxis(weights, -1, 0) / weights.sum(-1), np.zeros(width))

    def __call__(self, guesses: np.ndarray, step: np.ndarray, column: np.ndarray) -> np.ndarray:
        place = np.interp(step, self.steps, np.arange(len(self.steps)))
        low, high = (self.weights[:, end(place).astype(int), column] for end in (np.floor, np.ceil))
        return ((low + place % 1 * (high - low)) * guesses).sum(0) + self.offsets[column]
