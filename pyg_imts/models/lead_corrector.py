"""The network that corrects the linear forecast."""

from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from pyg_imts.data import SensorData
from pyg_imts.models.corrector import Corrector

_SMOOTH = 0.05  # In usual changes. Smaller errors count by their square.


class LeadCorrector(Corrector):
    """A `Corrector` of future cells. Those that a batch marks `is_mean` learn means."""

    schedule: ClassVar = {"lr": 4e-3, "tolerance": 0.003, "weight_decay": 0.3}

    def error(self, batch: SensorData) -> Tensor:
        return correction_loss(self.impute(batch), batch)

    def loss(self, batch: SensorData) -> Tensor:
        return correction_loss(self(batch.features, batch.column), batch)


def correction_loss(found: Tensor, batch: SensorData) -> Tensor:
    y = batch.y.expand_as(found)
    absolute = F.smooth_l1_loss(found, y, reduction="none", beta=_SMOOTH)
    return torch.where(batch.is_mean, (found - y).square() / 2, absolute).mean()
