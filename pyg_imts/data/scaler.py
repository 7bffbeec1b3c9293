"""Standardisation that ignores hidden cells."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor


@dataclass
class Scaler:
    """Shifts and scales each variable of each sensor to mean zero and variance one."""

    mean: Tensor
    scale: Tensor

    @classmethod
    def fit(cls, x: Tensor, mask: Tensor) -> Self:
        """From the visible cells of `x` `[T, ...]`. A constant or empty column gets scale one."""
        count = mask.sum(0).clamp(min=1)
        # Measuring from a reading makes a constant column's mean exact and its spread zero.
        origin = torch.where(mask, x, 0).gather(0, mask.byte().argmax(0, keepdim=True))[0]
        mean = origin + torch.where(mask, x - origin, 0).sum(0) / count
        scale = (torch.where(mask, x - mean, 0).square().sum(0) / count).sqrt()
        return cls(mean, torch.where(scale > 0, scale, 1))

    def transform(self, x: Tensor) -> Tensor:
        return (x - self.mean) / self.scale

    def inverse_transform(self, x: Tensor) -> Tensor:
        return x * self.scale + self.mean
