"""The scale on which a measurement is learned."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.stats import skew

_WILD, _MARGIN = 0.005, 0.5
_SKEWED, _OTHER_SIGN = 0.5, 0.2
_KNEES = 12
_MAX_VALUES = 20_000


@dataclass
class TargetScale:
    """`(asinh(value / knee) - center) / spread`: like a logarithm above the `knee`, if any.

    `low` and `high` are the extremes in training.
    """

    knee: float | None
    center: float
    spread: float
    low: float
    high: float

    @classmethod
    def fit(cls, values: np.ndarray) -> Self:
        """Skewed values, mostly of one sign, get the knee that makes them most nearly symmetric."""
        some = np.sort(values)[:: len(values) // _MAX_VALUES + 1]
        knee, usual = None, _drawn_in(some)
        varies = np.ptp(usual) > 1e-9 * np.abs(usual).max()
        has_one_sign = min(np.mean(usual < 0), np.mean(usual > 0)) < _OTHER_SIGN
        if varies and has_one_sign and abs(skew(usual)) > _SKEWED:
            small, large = np.quantile(np.abs(some[some != 0]), [0.02, 1])
            knees = np.geomspace(small / 4, large, _KNEES)
            skews = np.abs(skew(np.arcsinh(usual[:, None] / knees)))
            if skews.min() < 0.8 * abs(skew(usual)):
                knee = float(knees[skews.argmin()])
        scale = cls(knee, 0.0, 1.0, float(values.min()), float(values.max()))
        bent = scale.tamed(values)
        scale.center, scale.spread = float(bent.mean()), float(bent.std()) if np.ptp(bent) else 1.0
        return scale

    def tamed(self, values: np.ndarray) -> np.ndarray:
        """On this scale, with the wildest drawn in so that they cannot take over a squared loss."""
        bent = values if self.knee is None else np.arcsinh(values / self.knee)
        return _drawn_in((bent - self.center) / self.spread)

    def inverse(self, scores: np.ndarray) -> np.ndarray:
        bent = self.center + self.spread * scores
        return bent if self.knee is None else self.knee * np.sinh(bent.clip(-700, 700))


def _drawn_in(values: np.ndarray) -> np.ndarray:
    low, high = (
        -np.quantile(-values, 1 - _WILD, method="lower"),
        np.quantile(values, 1 - _WILD, method="lower"),
    )
    margin = _MARGIN * (high - low)
    return values.clip(low - margin, high + margin) if margin > 0 else values
