"""Transforms that give a series its `edge_index` and `edge_weight`."""

import torch
from torch import Tensor
from torch_geometric.transforms import BaseTransform
from torch_geometric.utils import dense_to_sparse

from pyg_imts.data import Scaler, SensorData

_EARTH_RADIUS_KM = 6371.0088


def distances(pos: Tensor, geographic: bool) -> Tensor:
    """Between all rows of `pos`: straight, or in km along the Earth for latitude and longitude."""
    pos = pos.double()
    if geographic:
        latitude, longitude = pos.deg2rad().unbind(-1)
        ring = latitude.cos()
        pos = torch.stack([ring * longitude.cos(), ring * longitude.sin(), latitude.sin()], dim=-1)
    straight = torch.cdist(pos, pos, compute_mode="donot_use_mm_for_euclid_dist")
    return 2 * _EARTH_RADIUS_KM * (straight / 2).clamp(max=1).asin() if geographic else straight


def _with_graph(data: SensorData, adjacency: Tensor, threshold: float) -> SensorData:
    adjacency = torch.where(adjacency >= threshold, adjacency, 0).fill_diagonal_(0)
    data.edge_index, data.edge_weight = dense_to_sparse(adjacency.float())
    return data


class DistanceGraph(BaseTransform):
    """Links sensors by `exp(-(distance / sigma)²)`, without self-loops.

    The distances are those between `data.pos`, unless `data.distance` `[N, N]` lists them from
    each source to each target.

    Args:
        sigma: By default the standard deviation of all finite distances.
        threshold: Lighter edges are dropped.
        geographic: `pos` holds latitude and longitude in degrees, and distances are in km.
    """

    def __init__(
        self, sigma: float | None = None, threshold: float = 0.1, geographic: bool = True
    ) -> None:
        self.sigma = sigma
        self.threshold = threshold
        self.geographic = geographic

    def forward(self, data: SensorData) -> SensorData:
        if data.pos is None and "distance" not in data:
            raise ValueError("Expected sensor positions in 'data.pos', or 'data.distance'")
        distance = data.distance if "distance" in data else distances(data.pos, self.geographic)
        sigma = self.sigma or float(distance[distance.isfinite()].std(correction=0)) or 1.0
        return _with_graph(data, torch.exp(-((distance / sigma) ** 2)), self.threshold)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.sigma}, {self.threshold}, {self.geographic})"


class CorrelationGraph(BaseTransform):
    """Links sensors by the magnitude of Pearson's correlation over the cells that both show.

    Edges lighter than `threshold` are dropped, and there are no self-loops.
    """

    def __init__(self, threshold: float = 0.1) -> None:
        self.threshold = threshold

    def forward(self, data: SensorData) -> SensorData:
        x = Scaler.fit(data.x.double(), data.mask).transform(data.x.double())
        x, seen = (part.transpose(0, 1).flatten(1) for part in (x * data.mask, data.mask.double()))
        count, total = seen @ seen.T, x @ seen.T
        spread = count * (x.square() @ seen.T) - total.square()
        correlation = (count * (x @ x.T) - total * total.T) / (spread * spread.T).sqrt()
        return _with_graph(data, correlation.nan_to_num(0, 0, 0).abs(), self.threshold)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.threshold})"


class CompleteGraph(BaseTransform):
    """Links every pair of sensors with weight one, without self-loops: the all-ones graph."""

    def forward(self, data: SensorData) -> SensorData:
        return _with_graph(data, data.x.new_ones(data.num_nodes, data.num_nodes), 1)
