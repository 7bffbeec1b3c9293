"""A variance-stabilising change of scale."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from pyg_imts.data import Scaler

_SKEWED = 0.7
_MARGIN = 0.05


@dataclass
class Warp:
    """Standardises columns. One with a long tail first gets a square root, from its other end.

    `side` is 1 for a tail of high values, -1 for one of low values, and 0 for no root.
    """

    side: Tensor
    edge: Tensor
    scaler: Scaler

    @classmethod
    def fit(cls, x: Tensor, mask: Tensor, root: bool) -> Self:
        plain = Scaler.fit(x, mask)
        skew = torch.where(mask, plain.transform(x), 0).pow(3).sum(0) / mask.sum(0).clamp(min=1)
        side = skew.sign() * (skew.abs() > _SKEWED) * root
        nearest = torch.where(mask, side * x, torch.inf).amin(0).nan_to_num(posinf=0)
        edge = side * (nearest - _MARGIN * plain.scale)
        return cls(side, edge, Scaler.fit(_root(x, side, edge), mask))

    def forward(self, x: Tensor) -> Tensor:
        return self.scaler.transform(_root(x, self.side, self.edge))

    def inverse(self, z: Tensor) -> Tensor:
        root = self.scaler.inverse_transform(z)
        return torch.where(self.side == 0, root, self.edge + root * root.abs())

    def slope(self, z: Tensor) -> Tensor:
        """The derivative of `inverse`, kept above zero."""
        root = self.scaler.inverse_transform(z).abs().clamp(min=self.scaler.scale / 2)
        return torch.where(self.side == 0, 1, 2 * root) * self.scaler.scale


def _root(x: Tensor, side: Tensor, edge: Tensor) -> Tensor:
    offset = x - edge
    return torch.where(side == 0, x, offset.abs().sqrt().copysign(offset))
