"""RITS, one direction of BRITS (Cao et al. 2018), from PyPOTS's backbone."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.gridded import PAPER_GRID, GriddedPeer, two_dense_layers
from benchmarks.methods.pypots_models import pypots
from benchmarks.protocols import Layout
from benchmarks.windowed import WindowedPeer, descend, with_mask

_DEFAULTS = {"lr": 1e-3, "batch_size": 64, "hidden_size": 64}


class _Network(nn.Module):
    def __init__(
        self, num_steps: int, num_sensors: int, hidden_size: int, classes: int = 1
    ) -> None:
        super().__init__()
        backbone = pypots("nn.modules.brits.backbone").BackboneRITS
        self.backbone = backbone(num_steps, num_sensors, hidden_size)
        self.head = two_dense_layers(hidden_size, classes)

    def read(self, x: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        """The filled series, its estimates, the last state, and the reconstruction loss."""
        steps = torch.arange(x.size(1))[:, None]
        deltas = steps - (steps * mask).cummax(1).values.roll(1, 1) * (steps > 0)
        inputs = {"X": x, "missing_mask": mask.float(), "deltas": deltas.float()}
        return self.backbone({"forward": inputs}, "forward")

    def forward(self, x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        *_, state, loss = self.read(x, mask)
        return self.head(state), loss


class Rits(WindowedPeer):
    is_causal = True
    defaults: ClassVar = _DEFAULTS | {"epochs": 200}
    grid: ClassVar = PAPER_GRID

    def build(self, num_sensors: int, layout: Layout) -> None:
        self.windows_a_step = self.settings["batch_size"]
        self.network = _Network(layout.window, num_sensors, self.settings["hidden_size"])
        self.optimizer = torch.optim.Adam(self.network.parameters(), self.settings["lr"])

    def learn(self, windows: np.ndarray) -> None:
        descend(self.optimizer, self.network.read(*with_mask(windows))[-1])

    def impute(self, windows: np.ndarray) -> np.ndarray:
        return self.network.read(*with_mask(windows))[0].numpy()


class RitsClassifier(GriddedPeer):
    defaults: ClassVar = _DEFAULTS

    def build(self, num_steps: int, num_sensors: int, num_classes: int) -> nn.Module:
        return _Network(num_steps, num_sensors, self.settings["hidden_size"], num_classes)


IMPUTERS = {"rits": Rits}
CLASSIFIERS = {"rits": RitsClassifier}
