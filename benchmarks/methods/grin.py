"""GRIN (Cini et al. 2022), from tsl, which needs the extra `sparse`."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.gridded import PAPER_GRID, GriddedPeer, two_dense_layers
from benchmarks.protocols import Layout
from benchmarks.windowed import WindowedPeer, descend, with_mask
from pyg_imts.data import SensorData
from pyg_imts.metrics import masked_mae
from pyg_imts.transforms import CompleteGraph

_HIDDEN_SHARE = 0.05  # Of the readings, hidden in training.


def _all_ones(num_sensors: int) -> SensorData:
    return CompleteGraph()(SensorData(torch.zeros(1, num_sensors, 1)))


def _adjacency(graph: SensorData) -> Any:
    """As a sparse matrix, on which tsl is several times quicker than on an edge list."""
    from torch_sparse import SparseTensor

    size = (graph.num_nodes,) * 2
    return SparseTensor.from_edge_index(graph.edge_index.flip(0), graph.edge_weight, size)


def _one_direction(num_sensors: int, hidden_size: int) -> nn.Module:
    from tsl.nn.layers.recurrent import GRINCell

    return GRINCell(1, hidden_size, n_nodes=num_sensors)


class Grin(WindowedPeer):
    is_physical, both_directions, overlap = True, True, 1
    defaults: ClassVar = {"lr": 1e-3, "batch_size": 32, "hidden_size": 64, "epochs": 300}
    grid: ClassVar = PAPER_GRID

    def build(self, num_sensors: int, layout: Layout) -> None:
        from tsl.nn.models import GRINModel

        graph = layout.graph if self.is_physical else _all_ones(num_sensors)
        if graph is None:
            raise ValueError("This data set has no physical graph; use grin-ones")
        self.adj_t, hidden = _adjacency(graph), self.settings["hidden_size"]
        self.windows_a_step = self.settings["batch_size"]
        if self.both_directions:
            self.network = GRINModel(1, hidden, 64, embedding_size=8, n_nodes=num_sensors)
        else:
            self.network = _one_direction(num_sensors, hidden)
        self.optimizer = torch.optim.Adam(self.network.parameters(), self.settings["lr"])

    def learn(self, windows: np.ndarray) -> None:
        x, mask = with_mask(windows[..., None])
        estimates = self._estimates(x, mask & (torch.rand_like(x) > _HIDDEN_SHARE))
        descend(self.optimizer, torch.stack([masked_mae(e, x, mask) for e in estimates]).sum())

    def impute(self, windows: np.ndarray) -> np.ndarray:
        return self._estimates(*with_mask(windows[..., None]))[0][..., 0].numpy()

    def _estimates(self, x: Tensor, mask: Tensor) -> list[Tensor]:
        """The final one first, then those of the earlier stages."""
        outputs = self.network(x * mask, self.adj_t, mask=mask)
        return [outputs[0], *outputs[1]] if self.both_directions else list(outputs[:2])


class GrinOnes(Grin):
    is_physical = False


class GrinForward(Grin):
    both_directions, overlap, is_causal = False, 2, True


class GrinForwardOnes(GrinForward):
    is_physical = False


class _ClassifyingNetwork(nn.Module):
    def __init__(self, num_sensors: int, hidden_size: int, num_classes: int) -> None:
        super().__init__()
        self.adj_t = _adjacency(_all_ones(num_sensors))
        self.cell = _one_direction(num_sensors, hidden_size)
        self.head = two_dense_layers(num_sensors * hidden_size, num_classes)

    def forward(self, x: Tensor, mask: Tensor) -> tuple[Tensor, float]:
        states = self.cell(x[..., None], self.adj_t, mask=mask[..., None])[-1]
        return self.head(states[-1, :, -1].flatten(1)), 0.0


class GrinClassifier(GriddedPeer):
    """One direction, on the all-ones graph."""

    defaults: ClassVar = {"lr": 1e-3, "batch_size": 32, "hidden_size": 16}

    def build(self, num_steps: int, num_sensors: int, num_classes: int) -> nn.Module:
        return _ClassifyingNetwork(num_sensors, self.settings["hidden_size"], num_classes)


IMPUTERS = {
    "grin": Grin,
    "grin-ones": GrinOnes,
    "grin-forward": GrinForward,
    "grin-forward-ones": GrinForwardOnes,
}
CLASSIFIERS = {"grin-forward-ones": GrinClassifier}
