"""From the parts' scores to the distribution of a measurement, fitted on held-out records."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize, nnls
from scipy.special import ndtr, ndtri

from pyg_imts.records.ensemble import Judgement
from pyg_imts.records.fit_ensemble import HeldOut
from pyg_imts.records.target_scale import TargetScale
from pyg_imts.records.tasks import Regression

_WEIGHT_PENALTY, _SPREAD_PENALTY = 4.0, 4.0
_LEVELS = ndtr(np.linspace(-4, 4, 161))
_DRAWS = (np.arange(200) + 0.5) / 200
_RECORDS_AT_ONCE = 4096
_FITTED = 5  # About so many numbers.


@dataclass
class Measure:
    """On its `scale`, a value is a center plus a spread times an error.

    Attributes:
        weights, bias: The center is linear in the parts' scores.
        spread: `[4, cues]`. Its logarithm is linear in some cues. The rows are their lowest and
            highest values, their means and their slopes.
        errors: The error's quantiles at the `levels`.
    """

    scale: TargetScale
    weights: dict[str, float]
    bias: float
    spread: np.ndarray
    errors: np.ndarray
    levels: np.ndarray

    @classmethod
    def fit(cls, held: HeldOut[Regression], parts: list[str] | None = None) -> Self:
        task, parts = held.task, parts or list(held.scores)
        weight, y = task.weight.numpy(), task.y.double().numpy()
        scores = np.hstack([held.scores[name].double().numpy() for name in parts])
        weights, bias = _fit_center(scores, y, weight)
        center = scores @ weights + bias
        spread = _fit_spread(_cues(center, held.judgement), np.abs(y - center), weight)
        by_part = dict(zip(parts, weights.tolist(), strict=True))
        fitted = cls(task.scale, by_part, bias, spread, _LEVELS, _LEVELS)
        errors = (y - center) / fitted._law(held.judgement)[1]
        # The center and the spread were fitted to these errors, so new ones are larger.
        fitted.errors = _quantiles(errors, weight) * (1 + _FITTED / weight.sum())
        return fitted

    def mean(self, found: Judgement) -> np.ndarray:
        """Within the range of the training values, so that a long tail cannot run away."""
        errors, law = np.interp(_DRAWS, self.levels, self.errors), np.stack(self._law(found))
        means = [
            self.scale.inverse(center[:, None] + spread[:, None] * errors)
            .clip(*self._mean_limits)
            .mean(1)
            for center, spread in np.array_split(law, law.shape[1] // _RECORDS_AT_ONCE + 1, 1)
        ]
        return np.concatenate(means).clip(self.scale.low, self.scale.high)

    def quantile(self, found: Judgement, level: float) -> np.ndarray:
        """It has the sign that all training values had."""
        center, spread = self._law(found)
        values = self.scale.inverse(center + spread * np.interp(level, self.levels, self.errors))
        return values.clip(
            0 if self.scale.low >= 0 else None, 0 if self.scale.high <= 0 else np.inf
        )

    @property
    def _mean_limits(self) -> tuple[float, float]:
        return (-np.inf, np.inf) if self.scale.knee is None else (self.scale.low, self.scale.high)

    def _law(self, found: Judgement) -> tuple[np.ndarray, np.ndarray]:
        terms = (w * found.scores[name][:, 0].double().numpy() for name, w in self.weights.items())
        center = np.sum(list(terms), 0) + self.bias
        low, high, mean, slopes = self.spread
        return center, np.exp(((_cues(center, found).clip(low, high) - mean) * slopes).sum(1))


def _cues(center: np.ndarray, found: Judgement) -> np.ndarray:
    """What tells the size of an error: the center, the parts' disagreement, and their doubt."""
    assert found.doubt is not None
    scores = np.hstack([part.double().numpy() for part in found.scores.values()])
    return np.column_stack([center, center**2, scores.std(1), found.doubt.numpy()])


def _fit_center(scores: np.ndarray, y: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, float]:
    """Non-negative weights, drawn to equal ones by as much as a few records' errors."""
    mean, level = np.average(scores, 0, weight), np.average(y, weights=weight)
    root, count = np.sqrt(weight), scores.shape[1]
    x, target = root[:, None] * (scores - mean), root * (y - level)
    noise = nnls(x, target)[1] / np.sqrt(weight.sum())
    pull = np.sqrt(_WEIGHT_PENALTY) * noise + 1e-6
    weights = nnls(np.vstack([x, pull * np.eye(count)]), np.r_[target, [pull / count] * count])[0]
    return weights, float(level - weights @ mean)


def _fit_spread(cues: np.ndarray, size: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """By the likelihood of Laplace's errors, which a wild one sways less than the normal's."""
    low, high = np.quantile(cues, [0.01, 0.99], axis=0)
    cues = cues.clip(low, high)
    mean, unit = cues.mean(0), cues.std(0) + 1e-9
    x = np.column_stack([(cues - mean) / unit, np.ones(len(cues))])
    size = size / (size.mean() or 1) + 0.01
    stiffness = np.r_[np.full(len(mean), _SPREAD_PENALTY * len(mean)), 0]

    def objective(slopes: np.ndarray) -> tuple[float, np.ndarray]:
        log_spread = x @ slopes
        ratio, pull = size * np.exp(-log_spread.clip(-50)), stiffness * slopes
        return weight @ (log_spread + ratio) + pull @ slopes / 2, (weight * (1 - ratio)) @ x + pull

    slopes = minimize(objective, np.zeros(x.shape[1]), jac=True, method="L-BFGS-B").x
    return np.stack([low, high, mean, slopes[:-1] / unit])


def _quantiles(errors: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """At `_LEVELS`. A new error falls below the k-th of n with a chance of k / (n + 1).

    Beyond the extremes, the tails widen as a normal's.
    """
    order = errors.argsort()
    errors, weight = errors[order], weight[order]
    levels = (weight.cumsum() + (1 - weight) / 2) / (weight.sum() + 1)
    scores, wanted = ndtri(levels), ndtri(_LEVELS)
    slope = np.ptp(errors) / (np.ptp(scores) or 1)
    return np.interp(wanted, scores, errors) + slope * (wanted - wanted.clip(*scores[[0, -1]]))
