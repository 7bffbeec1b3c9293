"""Errors over the cells that a mask selects. What lies under the other cells never matters."""

import torch
from torch import Tensor


def _error(estimate: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    # Cleaning before the subtraction keeps NaN out of the gradients too.
    return torch.where(mask, estimate, 0) - torch.where(mask, target, 0)


def _mean(values: Tensor, mask: Tensor) -> Tensor:
    return values.sum() / mask.sum().clamp(min=1)


def masked_mae(estimate: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    """Mean absolute error. Zero if `mask` selects nothing."""
    return _mean(_error(estimate, target, mask).abs(), mask)


def masked_mse(estimate: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    """Mean squared error. Zero if `mask` selects nothing."""
    return _mean(_error(estimate, target, mask).square(), mask)


def masked_mre(estimate: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    """The sum of absolute errors over the sum of absolute targets."""
    total = torch.where(mask, target, 0).abs().sum()
    return _error(estimate, target, mask).abs().sum() / total.clamp(
        min=torch.finfo(total.dtype).tiny
    )


def masked_mape(estimate: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    """The mean of absolute error over absolute target, as a fraction. Zero targets are left out."""
    mask = mask & (target != 0)
    return _mean((_error(estimate, target, mask) / torch.where(mask, target, 1)).abs(), mask)


def sums_by_stretch(values: Tensor, stretches: int = 24) -> Tensor:
    """`values` `[T, ...]` summed over stretches of time, which unlike cells err independently."""
    return torch.stack([part.sum(0) for part in values.tensor_split(stretches)])
