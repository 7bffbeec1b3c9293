"""How far readings fall from their forecasts, by column, step and the unrest before them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from pyg_imts.series.forecasting.blend import bands_of

_COVERAGES = np.array([0.2, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.995])
_NORMAL = ndtri((1 + _COVERAGES) / 2)
_LAPLACE = -np.log1p(-_COVERAGES)
_EXPECTED = [0.3, 0.3, 0.9, 0.1, 0.15, 0.15, 0.15]
"""The powers of the lead, the staleness, the recent misses, and other moves beside those.

They hold until there is evidence. A short stretch of rows never shows that errors grow with the
series' own swings, so that power is all but fixed."""
_POOLED_DOUBT, _OWN_DOUBT, _SHAPE_DOUBT = 15.0, 30.0, 300.0  # In independent errors.
_ROUNDS, _LEAST, _BANDS, _MARGIN = 12, 0.03, 10, 0.5
_SAMPLING, _WIDEST, _DRY_BINS, _DRY_CELLS = 2.0, 1.5, 8, 40
_ALLOWANCE = 1.03  # Later rows are never quite like those that were held out.
_MEAN_SIZE = 0.8  # Of a normal error, in standard deviations.
_LEAD, _STALENESS, _SWINGS = range(3)
_FREE = slice(_STALENESS, _SWINGS + 1)  # These may go beyond all that validation saw.


class Misses(NamedTuple):
    errors: np.ndarray
    """`[M]`, each a reading less its forecast."""
    features: np.ndarray
    step: np.ndarray
    column: np.ndarray


@dataclass
class Spread:
    """A log-linear model of the errors' size, and the quantiles of errors in that size.

    Attributes:
        weights: `[D, features + 1]`, the last a constant.
        limits: `[3, D]`: the least and the most log size, and the most if the readings are stale.
        ends: `[2, D, coverages]`, below and above the forecast.
        gains: `[H, coverages]`, which give each step its coverage.
        caution: `[D]`, which widens the intervals of columns with few errors to learn from.
        zeros: From `zeros_by_forecast`.
    """

    weights: np.ndarray
    limits: np.ndarray
    coverages: np.ndarray
    ends: np.ndarray
    gains: np.ndarray
    caution: np.ndarray
    zeros: np.ndarray

    @classmethod
    def fit(
        cls,
        misses: Misses,
        evidence: np.ndarray,
        unit: np.ndarray,
        deviation: np.ndarray,
        zeros: np.ndarray,
    ) -> Self:
        """`evidence` `[H, D]` counts the independent `misses`.

        `unit` `[D]` is a first guess of their size, and `deviation` their size if nothing were
        known.
        """
        errors, features, step, column = misses
        width, own = len(unit), evidence.mean(0)
        counts = np.bincount(column, minlength=width)
        usual = (np.bincount(column, np.abs(errors), width) + unit / 4) / (counts + 1 / 4)
        sizes = np.abs(errors) / usual[column] + _LEAST
        x = np.vstack([features, np.ones(len(errors))]).T
        pooled = np.append(_EXPECTED, np.zeros(x.shape[1] - len(_EXPECTED)))
        pooled = _refined(pooled, x, sizes, _POOLED_DOUBT / (own.sum() ** 0.5 * own.max() ** 0.5))
        weights, order = np.tile(pooled, (width, 1)), column.argsort(kind="stable")
        groups = np.split(order, counts.cumsum()[:-1])
        for each in np.flatnonzero(counts):
            cells = groups[each]
            weights[each] = _refined(pooled, x[cells], sizes[cells], _OWN_DOUBT / own[each])
        weights[:, -1] += np.log(usual)
        weights[:, _STALENESS] = weights[:, _STALENESS].clip(min=0.8 * weights[:, _LEAD].clip(0.1))
        logs = np.vecdot(x, weights[column])
        scores, limits = errors / np.exp(logs), np.log(usual) + np.array([[-2.0], [2.0]])
        logs -= np.vecdot(x[:, _FREE], weights[column, _FREE])

        ends = np.tile(_trusted(_ends(scores), _LAPLACE, own.sum())[:, None], (1, width, 1))
        for each in np.flatnonzero(counts):
            cells = groups[each]
            ends[:, each] = _trusted(_ends(scores[cells]), ends[:, each], own[each])
            limits[:, each] = logs[cells].min() - _MARGIN, logs[cells].max() + _MARGIN
        needed = np.abs(scores)[:, None] / ends[(scores > 0).astype(int), column]
        band, gains = bands_of(len(evidence), _BANDS), np.ones((len(evidence), len(_COVERAGES)))
        for each in np.unique(band[step]):
            found = np.quantile(needed[band[step] == each], _COVERAGES, axis=0).diagonal()
            gains[band == each] = _trusted(found, 1, evidence[band == each].sum(1).mean())
        caution = _ALLOWANCE + _SAMPLING / (own + 1).clip(min=2 * _SAMPLING)
        limits = np.vstack([limits, np.log(_MEAN_SIZE * deviation)])
        return cls(weights, limits, _COVERAGES, ends, gains, caution, zeros)

    def __call__(
        self, features: np.ndarray, step: np.ndarray, column: np.ndarray, coverage: float
    ) -> np.ndarray:
        """`[2, M]`: how far the interval reaches below each forecast, and above it."""
        weights = self.weights[column]
        logs = np.vecdot(weights[:, :-1], features.T) + weights[:, -1]
        stale, swings = weights.T[_FREE] * features[_FREE]
        least, most, unknown = self.limits[:, column]
        logs = (logs - stale - swings).clip(least, most) + swings
        logs = np.minimum(logs + stale, np.maximum(unknown, logs))
        # Beyond the coverages that were measured, the tails are exponential.
        known, wanted = -np.log1p(-self.coverages), -np.log1p(-coverage)
        shares = np.array([np.interp(wanted, known, own) for own in np.eye(len(known))])
        shares *= wanted / wanted.clip(known[0], known[-1])
        reaches = np.maximum.accumulate(self.ends[:, column] * self.gains[step], -1)
        return reaches @ shares * np.exp(logs) * self.caution[column]

    def widen(self, misses: Misses) -> None:
        """So that it holds these too, which may be of a wilder season than the others."""
        errors, features, step, column = misses
        band, gains = bands_of(len(self.gains), _BANDS), self.gains.copy()
        for number, coverage in enumerate(self.coverages):
            below, above = self(features, step, column, coverage) / self.caution[column]
            needed = np.maximum(-errors / below, errors / above)
            for each in np.unique(band[step]):
                found = np.quantile(needed[band[step] == each], coverage)
                gains[band == each, number] *= found.clip(1, _WIDEST)
        self.gains = gains

    def may_be_zero(self, forecast: np.ndarray, coverage: float) -> np.ndarray:
        """For amounts `[..., D]`: whether zero is too likely to be left out of an interval."""
        tops, shares = self.zeros
        return forecast <= np.where(shares > (1 - coverage) / 2, tops, -np.inf).max(0)


def zeros_by_forecast(forecast: np.ndarray, truth: np.ndarray, is_amount: np.ndarray) -> np.ndarray:
    """`[2, bins, D]` from `[..., D]`: each bin's highest forecast, and its share of zeros."""
    found = np.zeros((2, _DRY_BINS, len(is_amount)))
    for column in np.flatnonzero(is_amount):
        seen = ~np.isnan(truth[..., column])
        own, is_zero = forecast[..., column][seen], truth[..., column][seen] == 0
        parts = np.array_split(own.argsort(), np.clip(len(own) // _DRY_CELLS, 1, _DRY_BINS))
        for number, part in enumerate(parts if len(own) else ()):
            top = own[part[-1]] if number < len(parts) - 1 else np.inf
            found[:, number, column] = top, is_zero[part].mean()
    return found


def _refined(start: np.ndarray, x: np.ndarray, sizes: np.ndarray, doubt: float) -> np.ndarray:
    """A gamma regression by Fisher scoring. All weights but the constant are drawn to `start`."""
    penalty = np.append(np.full(len(start) - 1, doubt), 1e-9) * len(x)
    penalty[_SWINGS] = len(x)
    penalty[_LEAD] /= 30  # Every stretch of rows shows how errors grow with the lead.
    inverse, weights = np.linalg.inv(x.T @ x + np.diag(penalty)), start.copy()
    weights[-1] += np.log(np.mean(sizes / np.exp(x @ weights)))
    for _ in range(_ROUNDS):
        surprise = (sizes / np.exp(x @ weights)).clip(max=12) - 1
        weights += 0.7 * inverse @ (surprise @ x - penalty * (weights - start))
    return weights


def _ends(scores: np.ndarray) -> np.ndarray:
    low, high = np.quantile(scores, [(1 - _COVERAGES) / 2, (1 + _COVERAGES) / 2])
    return np.maximum([-low, high], _LEAST * _NORMAL)


def _trusted(found: np.ndarray, expected: np.ndarray | float, evidence: float) -> np.ndarray:
    """The further out a quantile lies, the more errors it takes to know it."""
    trust = evidence / (evidence + _SHAPE_DOUBT * 0.1 / (1 - _COVERAGES))
    return trust * found + (1 - trust) * expected
