"""Ridge regression on class indicators or on a measurement, validated in closed form."""

from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from pyg_imts.records.folds import Folds

_PENALTIES = torch.logspace(-3, 2, 11, dtype=torch.float64)  # As multiples of the feature count.
_COMPONENTS = 32


@dataclass
class Ridge:
    """`weight` gives class scores, and `components` the leading principal components."""

    mean: Tensor
    weight: Tensor
    components: Tensor

    @classmethod
    def fit(cls, features: Tensor, target: Tensor, folds: Folds) -> tuple[Self, Tensor]:
        """The model, and each record's scores from a fit without it, or without its fold."""
        count, width = features.shape
        mean, spread = features.mean(0), features.std(0, correction=0)
        scale = torch.where(spread > 1e-5, 1 / (spread + 0.05 * spread.median()), 0)
        z = (features - mean).mul_(scale)
        energy, basis = _spectrum(z)
        target = target.double() - target.double().mean(0)
        projected, squares = basis.T @ target, basis.square()

        def residuals(penalty: Tensor) -> tuple[Tensor, Tensor]:
            kept = energy / (energy + penalty)
            free = 1 - 1 / count - squares @ kept
            return target - basis @ (kept[:, None] * projected), free[:, None].clamp(min=1e-9)

        penalty = min(width * _PENALTIES, key=lambda p: torch.div(*residuals(p)).square().sum())
        residual, free = residuals(penalty)
        # Leaving records out also moves the intercept against them, which is no evidence.
        held_out = residual / free - target / (count - 1)
        for _, held in folds.splits if folds.is_grouped else ():
            root = basis[held] * (energy / (energy + penalty)).sqrt()
            root = F.pad(root, (0, 1), value=count**-0.5)
            inner = torch.eye(root.size(1)) - root.T @ root  # Woodbury's identity.
            held_out[held] = residual[held] + root @ torch.linalg.solve(
                inner, root.T @ residual[held]
            )
            held_out[held] -= target[held].sum(0) / (count - len(held))

        dual = basis @ (projected / (energy + penalty)[:, None])
        leading = (basis / (energy * width).sqrt())[:, :_COMPONENTS]
        weight, components = (scale[:, None] * (z.T @ part.float()) for part in (dual, leading))
        return cls(mean, weight, components), (target - held_out).float()

    def scores(self, features: Tensor) -> Tensor:
        # In double precision, so that the other rows of a batch do not even sway the rounding.
        return ((features - self.mean).double() @ self.weight.double()).float()

    def embed(self, features: Tensor) -> Tensor:
        return (features - self.mean) @ self.components


def _spectrum(z: Tensor) -> tuple[Tensor, Tensor]:
    """Squared singular values, largest first, and left singular vectors, by the smaller product."""
    is_wide = len(z) <= z.size(1)
    energy, vectors = torch.linalg.eigh((z @ z.T if is_wide else z.T @ z).double())
    kept = energy > 1e-6 * energy[-1]
    energy, vectors = energy[kept].flip(0), vectors[:, kept].flip(1)
    return energy, vectors if is_wide else (z @ vectors.float()) / energy.sqrt()
