"""Errors over the cells that a mask selects, whatever lies under the others, and other scores."""

import numpy as np
import torch
from torch import Tensor


def _error(estimate: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    # Cleaning before the subtraction keeps NaN out of the gradients too.
    return torch.where(mask, estimate, 0) - torch.where(mask, target, 0)


def _mean(values: Tensor, mask: Tensor) -> Tensor:
    return values.sum() / mask.sum().clamp(min=1)


def _total(target: Tensor, mask: Tensor) -> Tensor:
    total = torch.where(mask, target, 0).abs().sum()
    return total.clamp(min=torch.finfo(total.dtype).tiny)


def masked_mae(estimate: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    """Mean absolute error. Zero if `mask` selects nothing."""
    return _mean(_error(estimate, target, mask).abs(), mask)


def masked_mse(estimate: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    """Mean squared error. Zero if `mask` selects nothing."""
    return _mean(_error(estimate, target, mask).square(), mask)


def masked_mre(estimate: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    """The sum of absolute errors over the sum of absolute targets."""
    return _error(estimate, target, mask).abs().sum() / _total(target, mask)


def masked_mape(estimate: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    """The mean of absolute error over absolute target, as a fraction. Zero targets are left out."""
    mask = mask & (target != 0)
    return _mean((_error(estimate, target, mask) / torch.where(mask, target, 1)).abs(), mask)


def masked_crps(quantiles: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    """The continuous ranked probability score over the sum of absolute targets, as in CSDI.

    `quantiles` `[K, ...]` are at the levels `1 / (K + 1)` to `K / (K + 1)`. CSDI takes 19 of them.
    With every quantile at one estimate, this is `masked_mre`.
    """
    error, count = _error(quantiles, target, mask), len(quantiles)
    level = torch.arange(1, count + 1).to(error).view(-1, *[1] * target.dim()) / (count + 1)
    pinball = torch.maximum((1 - level) * error, -level * error)
    return 2 * pinball.sum() / count / _total(target, mask)


def sums_by_stretch(values: Tensor, stretches: int = 24) -> Tensor:
    """`values` `[T, ...]` summed over stretches of time, which unlike cells err independently."""
    return torch.stack([part.sum(0) for part in values.tensor_split(stretches)])


def class_scores(
    probabilities: np.ndarray, y: np.ndarray, weight: np.ndarray | None = None
) -> dict[str, float]:
    """AUROC, AUPRC, Brier score, log loss and accuracy of `[records, classes]`, given `y`.

    With two classes, the first three are those of the second class. With more, the areas are means
    over the classes that occur, each against the rest, and the Brier score sums over all.
    """
    truth = y[:, None] == np.arange(probabilities.shape[1])
    scored = [1] if probabilities.shape[1] == 2 else range(probabilities.shape[1])
    pairs = [(truth[:, c], probabilities[:, c]) for c in scored if np.ptp(truth[:, c].astype(int))]
    means = np.mean([_areas(*pair, weight) for pair in pairs] or [(np.nan, np.nan)], 0)
    areas = dict(zip(("auroc", "auprc"), means.tolist(), strict=True))
    terms = {
        "brier": ((probabilities - truth)[:, scored] ** 2).sum(1),
        "log_loss": -np.log(probabilities[truth].clip(1e-15)),
        "accuracy": probabilities.argmax(1) == y,
    }
    return areas | {name: float(np.average(each, weights=weight)) for name, each in terms.items()}


def _areas(truth: np.ndarray, score: np.ndarray, weight: np.ndarray | None) -> tuple[float, float]:
    """The AUROC and the average precision. scikit-learn's checks would outlast a small fit."""
    rank = np.unique(-score, return_inverse=True)[1]
    weight = np.ones(len(score)) if weight is None else weight
    true, false = (np.bincount(rank, side * weight) for side in (truth, ~truth))
    hits, flagged = true.cumsum(), (true + false).cumsum()
    auroc = false @ (hits - true / 2) / (hits[-1] * false.sum())
    return auroc, true @ (hits / np.where(flagged, flagged, 1)) / hits[-1]


def regression_scores(
    predicted: np.ndarray, y: np.ndarray, weight: np.ndarray | None = None
) -> dict[str, float]:
    """The root mean squared error, the mean absolute error, and R², which is NaN if `y` is flat."""
    squared, absolute, variance = (
        float(np.average(each, weights=weight))
        for each in (
            (predicted - y) ** 2,
            np.abs(predicted - y),
            (y - np.average(y, weights=weight)) ** 2,
        )
    )
    return {"rmse": squared**0.5, "mae": absolute, "r2": 1 - squared / (variance or np.nan)}
