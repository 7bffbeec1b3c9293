"""Calibrated probabilities from the scores of several parts, fitted on held-out records."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from scipy.optimize import minimize
from scipy.special import expit, log_softmax
from torch import Tensor

from pyg_imts.records.confidence import Sample

_WEIGHT_PENALTY, _BIAS_PENALTY = 8.0, 1.0
_TRUST_IN_KERNELS = 1.0
_BY_CHANCE, _DOUBT = 5.0, 1.5  # In log likelihood, what the best part may gain on noise.
_FEW = 12  # With so few records, the folds' models are unlike the one that saw them all.
_LEAST_TRUST = 1e-6  # It still tells which class is likeliest.


@dataclass
class Blend:
    """Logits are a weighted sum of the parts' scores, plus a `bias` for each class."""

    weights: dict[str, float]
    bias: Tensor

    @classmethod
    def calibrate(cls, name: str, scores: Tensor, y: Tensor, weight: Tensor) -> Self:
        """For one part alone. Each example counts as `weight` records."""
        spread = float((scores - scores.mean(0)).std(correction=0).clamp(min=1e-3))
        scale, bias = _fit(scores[None] / spread, y, weight, np.ones(1), 0.01)
        return cls({name: float(scale[0]) / spread}, bias)

    @classmethod
    def fit(
        cls, alone: dict[str, Self], scores: dict[str, Tensor], y: Tensor, weight: Tensor
    ) -> Self:
        """From each part's own calibration. Few records leave most weight with the best part."""
        if len(alone) == 1:
            return next(iter(alone.values()))
        scales = np.array([alone[name].weights[name] for name in scores])
        losses = torch.stack(
            [F.cross_entropy(alone[n].logits(scores), y, reduction="none") @ weight for n in scores]
        )
        bonus = torch.tensor([_TRUST_IN_KERNELS * (name == "kernels") for name in scores])
        start = (bonus - losses / weight.sum().sqrt()).softmax(0).double().numpy()
        stacked = torch.stack(
            [scale * part for scale, part in zip(scales, scores.values(), strict=True)]
        )
        weights, bias = _fit(stacked, y, weight, start, _WEIGHT_PENALTY)
        return cls(dict(zip(scores, (weights * scales).tolist(), strict=True)), bias)

    def tempered(
        self, scores: dict[str, Tensor], y: Tensor, weight: Tensor, sample: Sample | None
    ) -> Self:
        """Drawn to the classes' shares, unless the `sample` shows that it clearly beats them."""
        prior = log_shares(y, weight, len(self.bias))
        gains = (self.logits(scores).log_softmax(1) - prior.log_softmax(0))[
            torch.arange(len(y)), y
        ].numpy()
        trust = _LEAST_TRUST
        if sample is not None:
            size = sample.size(gains)
            trust += expit((max(sample.mean(gains) * size, 0) - _BY_CHANCE) / _DOUBT)
            trust = float(min(trust, 1) * -np.expm1(-((size / _FEW) ** 2)))
        weights = {name: trust * each for name, each in self.weights.items()}
        return type(self)(weights, prior.lerp(self.bias, trust))

    def logits(self, scores: dict[str, Tensor]) -> Tensor:
        return sum((weight * scores[name] for name, weight in self.weights.items()), self.bias)


def fit_blends(scores: dict[str, Tensor], y: Tensor, weight: Tensor) -> dict[str, Blend]:
    """The calibration of each part alone, and that of the `"blend"`."""
    alone = {name: Blend.calibrate(name, part, y, weight) for name, part in scores.items()}
    return alone | {"blend": Blend.fit(alone, scores, y, weight)}


def log_shares(y: Tensor, weight: Tensor, classes: int) -> Tensor:
    return ((y.bincount(weight, classes) + 0.5) / weight.sum()).log()


def _fit(
    scores: Tensor, y: Tensor, weight: Tensor, start: np.ndarray, penalty: float
) -> tuple[np.ndarray, Tensor]:
    """Non-negative weights near `start` for `scores` `[parts, records, classes]`, and the bias."""
    values, classes = scores.double().numpy(), scores.size(2)
    count, center = float(weight.sum()), np.average(values, 1, weight.numpy())
    values = values - center[:, None]
    prior = log_shares(y, weight, classes).numpy()
    # As if one more record had been wrong, so that a perfect score gives no infinite weight.
    target = (F.one_hot(y, classes).numpy() * count + np.exp(prior)) / (count + 1)
    target *= weight.numpy()[:, None]
    origin = np.concatenate([start, prior])
    stiffness = np.repeat([penalty, _BIAS_PENALTY], [len(start), classes])

    def objective(theta: np.ndarray) -> tuple[float, np.ndarray]:
        log_p = log_softmax(np.tensordot(theta[:-classes], values, 1) + theta[-classes:], axis=1)
        slope = np.exp(log_p) * target.sum(1, keepdims=True) - target
        gradient = np.concatenate([(values * slope).sum((1, 2)), slope.sum(0)])
        pull = stiffness * (theta - origin)
        return pull @ (theta - origin) / 2 - (target * log_p).sum(), gradient + pull

    bounds = [(1e-3, None)] * len(start) + [(None, None)] * classes
    weights, bias = np.split(minimize(objective, origin, jac=True, bounds=bounds).x, [len(start)])
    return weights, torch.from_numpy(bias - weights @ center)
