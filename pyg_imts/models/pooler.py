"""The network of the default classifier."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pyg_imts.data import SensorData, SensorRecord
from pyg_imts.data.gaps import last_reading
from pyg_imts.models.base import RecordModel, Verdict
from pyg_imts.models.sensor_linear import SensorLinear
from pyg_imts.nn import InstanceAttentionGraphLearner, ThresholdGCNConv

_RECORDS_A_GRAPH = 16


class Pooler(RecordModel):
    """Classifies a record with two heads, whose losses are summed.

    One reads the rows through a causal convolution, pooled over time. The other reads each sensor's
    summaries, after a round of messages on a learned graph. Both read the static features.

    Args:
        num_nodes: The number of sensors, each with one variable.
        num_classes: The number of classes.
        num_summaries: Summaries a sensor.
        static_channels: Static features a record.
        hidden_channels: Size of each row's state, and of each head.
        node_channels: Size of each sensor's state.
        dropout: On whole input series, on summaries and on hidden layers.
        graph: If `False`, or past 128 sensors, no graph is learned.
        edge_index, edge_weight: A known graph, for a round of messages of its own.
    """

    is_blended, max_imbalance = True, 3
    dilations: tuple[int, ...] = (1,)
    max_graph_nodes = 128  # A graph for each record costs the cube of this.
    adaptation, threshold = 0.1, 0.1

    def __init__(
        self,
        num_nodes: int,
        num_classes: int,
        num_summaries: int,
        static_channels: int,
        hidden_channels: int = 64,
        node_channels: int = 16,
        dropout: float = 0.25,
        graph: bool = True,
        edge_index: Tensor | None = None,
        edge_weight: Tensor | None = None,
    ) -> None:
        super().__init__(num_nodes, 1, edge_index, edge_weight)
        hidden = hidden_channels
        self.dropout = _ByteDropout(dropout)
        self.embed_static = nn.Linear(static_channels, hidden)
        self.embed_row = nn.Linear(3 * num_nodes + 1, hidden)
        self.blocks = nn.ModuleList(nn.Linear(2 * hidden, hidden) for _ in self.dilations)
        self.from_rows = nn.Linear(3 * hidden, hidden)
        self.embed_node = SensorLinear(num_nodes, num_summaries, node_channels)
        self.learner = None
        if graph and 1 < num_nodes <= self.max_graph_nodes:
            self.learner = InstanceAttentionGraphLearner(
                num_nodes, node_channels, adaptation=self.adaptation
            )
            self.conv = ThresholdGCNConv(node_channels, node_channels, self.threshold, node_dim=0)
        if edge_index is not None:
            self.known_conv = ThresholdGCNConv(node_channels, node_channels, None, node_dim=0)
        self.from_nodes = nn.Linear(num_nodes * node_channels, hidden)
        self.heads = nn.ModuleList(nn.Linear(hidden, num_classes) for _ in range(2))

    @classmethod
    def record_schedule(cls, steps_a_pass: float) -> dict[str, Any]:
        """Fourteen passes through a small cohort, and three through a large one."""
        steps = round(min(max(min(14 * steps_a_pass, 360), 3 * steps_a_pass, 100), 2000))
        return {"steps": steps, "window": 16, "lr": 1e-2, "weight_decay": 0.7, "checks": 1}

    @classmethod
    def digest(cls, records: SensorRecord) -> SensorRecord:
        parts = map(records.take, torch.arange(len(records.length)).split(256))
        records.features = torch.cat([cls.describe(p.x, p.mask, p.time, p.owner) for p in parts])
        records.x, records.mask = records.x[:, :0], records.mask[:, :0]  # Now in `features`.
        return records

    @staticmethod
    def describe(x: Tensor, mask: Tensor, time: Tensor, owner: Tensor) -> Tensor:
        """The `features` of records' rows: latest values, which are new, their age, the time."""
        before, _ = last_reading(x, mask, time, owner)
        freshness = 4 / (4 + torch.where(mask, 0, before.distance(time)))
        cells = torch.cat([torch.where(mask, x, before.value), mask, freshness], dim=1).flatten(1)
        return torch.cat([cells, (time[:, None] / 12 - 1).asinh().to(x.dtype)], dim=1)

    def forward(self, features: Tensor, length: Tensor, summary: Tensor, static: Tensor) -> Verdict:
        """From `features` `[B, T, C]`, `length` `[B]`, `summary` `[B, N, K]`, `static` `[B, S]`."""
        context = self.embed_static(static)
        views = [self._over_time(features, length, context), self._over_sensors(summary)]
        views = [F.silu(view + context) for view in views]
        heads = [head(self.dropout(view)) for head, view in zip(self.heads, views, strict=True)]
        return Verdict(torch.stack(heads), torch.cat(views, dim=-1))

    def _over_time(self, features: Tensor, length: Tensor, context: Tensor) -> Tensor:
        kept = self.dropout(torch.ones_like(features[:, :1]))
        h = F.silu(self.embed_row(features * kept) + context[:, None])
        for block, dilation in zip(self.blocks, self.dilations, strict=True):
            earlier = F.pad(h, (0, 0, dilation, 0))[:, :-dilation]
            h = h + F.silu(block(torch.cat([h, earlier], dim=-1)))
        steps, last = torch.arange(h.size(1), device=h.device), length[:, None] - 1
        weights = torch.stack([(steps <= last) / length[:, None], steps == last], dim=1)
        peak = h.masked_fill((steps > last)[..., None], -torch.inf).max(1).values
        pooled = torch.cat([(weights.to(h.dtype) @ h).flatten(1), peak], dim=-1)
        return self.from_rows(self.dropout(pooled))

    def _over_sensors(self, summary: Tensor) -> Tensor:
        h = F.silu(self.embed_node(self.dropout(summary).transpose(0, 1)))
        if self.learner is not None:
            # In training the batch shares one graph, which a few records tell as well as all.
            heard = h[:, :_RECORDS_A_GRAPH] if self.training else h
            h = h + self.conv(h, self.learner(heard.transpose(0, 1)))
        if self.edge_index is not None:
            h = h + self.known_conv(h, self.edge_index, self.edge_weight)
        return self.from_nodes(self.dropout(h.transpose(0, 1).flatten(1)))

    def judge(self, batch: SensorData) -> Verdict:
        return self(batch.features, batch.length, batch.summary, batch.static)


class _ByteDropout(nn.Dropout):
    """Spends a random byte on each entry. Torch's own draws take a tenth of a training step."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        words = torch.empty(x.numel() // 8 + 1, dtype=torch.int64, device=x.device)
        draws = words.random_(-(2**63), None).view(torch.uint8)[: x.numel()].view(x.shape)
        cut = min(round(256 * self.p), 255)
        return x * draws.ge_(cut).to(x.dtype).mul_(256 / (256 - cut))
