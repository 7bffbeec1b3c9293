"""Ridge regression on class indicators or on a measurement, validated in closed form."""

from dataclasses import dataclass
from functools import cache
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
        width = features.size(1)
        mean, spread = features.mean(0), features.std(0, correction=0)
        scale = torch.where(spread > 1e-5, 1 / (spread + 0.05 * spread.median()), 0)
        z = (features - mean).mul_(scale)
        energy, basis = _spectrum(z)
        target = target.double() - target.double().mean(0)
        projected = (basis.T @ target.to(basis.dtype)).double()
        penalties = width * _PENALTIES
        choice, residual = _leaving_each_out(
            basis, energy / (energy + penalties[:, None]), projected, target
        )
        if folds.is_grouped:
            choice, residual = _leaving_folds_out(
                basis, penalties[:, None] / energy, target, folds, choice
            )

        dual = basis @ (projected / (energy + penalties[choice])[:, None]).to(basis.dtype)
        leading = basis[:, :_COMPONENTS] / (energy[:_COMPONENTS] * width).sqrt()
        weight, components = (scale[:, None] * (z.T @ part.float()) for part in (dual, leading))
        return cls(mean, weight, components), (target - residual).float()

    def scores(self, features: Tensor) -> Tensor:
        # In double precision, so that the other rows of a batch do not even sway the rounding.
        return ((features - self.mean).double() @ self.weight.double()).float()

    def embed(self, features: Tensor) -> Tensor:
        return (features - self.mean) @ self.components


def _leaving_each_out(
    basis: Tensor, kept: Tensor, projected: Tensor, target: Tensor
) -> tuple[int, Tensor]:
    """The best row of `kept`, which has what each penalty keeps of the basis, and its errors."""
    count = len(target)
    free = (1 - 1 / count - (basis.square() @ kept.T.to(basis.dtype)).double()).clamp(min=1e-9)
    fitted = basis @ (kept.T[..., None] * projected[:, None]).flatten(1).to(basis.dtype)
    residuals = (target[:, None] - fitted.unflatten(1, (len(kept), -1))) / free[..., None]
    choice = int(residuals.square().sum((0, 2)).argmin())
    # Leaving records out also moves the intercept against them, which is no evidence.
    return choice, residuals[:, choice] - target / (count - 1)


def _leaving_folds_out(
    basis: Tensor, stiffness: Tensor, target: Tensor, folds: Folds, choice: int
) -> tuple[int, Tensor]:
    """Likewise. Records that are alike vouch for each other, so the penalty rises from `choice`."""
    basis, stiffness = F.pad(basis, (0, 1), value=len(basis) ** -0.5), F.pad(stiffness, (0, 1))
    held = [(rows, basis[rows]) for _, rows in folds.splits]
    grams = [(own.T @ own).double() for _, own in held]
    sums = [(own.T @ target[rows].to(own.dtype)).double() for rows, own in held]
    gram, total = torch.stack(grams).sum(0), torch.stack(sums).sum(0)

    @cache
    def residuals(choice: int) -> Tensor:
        found = target.clone()
        for (rows, own), own_gram, own_sum in zip(held, grams, sums, strict=True):
            weight = torch.linalg.solve(gram - own_gram + stiffness[choice].diag(), total - own_sum)
            found[rows] -= own @ weight.to(own.dtype) + target[rows].sum(0) / (
                len(target) - len(rows)
            )
        return found

    def descend(at: int, step: int) -> int:
        is_inside = 0 <= at + step < len(stiffness)
        is_better = is_inside and residuals(at + step).norm() < residuals(at).norm()
        return descend(at + step, step) if is_better else at

    # Among slight penalties the error has shallow dips, so the stiffest is a second start.
    choice, stiffest = descend(choice, 1), len(stiffness) - 1
    if residuals(stiffest).norm() < residuals(choice).norm():
        choice = descend(stiffest, -1)
    return choice, residuals(choice)


def _spectrum(z: Tensor) -> tuple[Tensor, Tensor]:
    """Squared singular values, largest first, and left singular vectors, by the smaller product."""
    is_wide = len(z) <= z.size(1)
    energy, vectors = torch.linalg.eigh((z @ z.T if is_wide else z.T @ z).double())
    kept = energy > 1e-6 * energy[-1]
    energy, vectors = energy[kept].flip(0), vectors[:, kept].flip(1)
    return energy, vectors if is_wide else z @ (vectors / energy.sqrt()).float()
