"""DynIMTS: a causal recurrent network over a graph that it learns at every step."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from pyg_imts.data import SensorData
from pyg_imts.data.gaps import Reading, last_reading
from pyg_imts.models.base import ImputationModel, reconstruction_loss
from pyg_imts.nn import GraphGRUCell, InstanceAttentionGraphLearner, ThresholdGCNConv
from pyg_imts.nn.adjacency import Graph, normalize, prune
from pyg_imts.nn.checks import check_shape

_PAST_FEATURES = 3
_FEATURES = _PAST_FEATURES + 3
_LONGEST_AGE = 256.0


class DynIMTSState(NamedTuple):
    """All that DynIMTS carries from one row to the next."""

    sensors: Tensor
    """`[N, B, H]`"""
    decoder: Tensor
    """`[N, B, H]`"""
    graph: Tensor | None
    """The graph learner's state."""
    last: Reading
    """Each cell's latest reading, `[B, N, F]`."""
    time: Tensor
    """`[B]`, that of the latest row."""


class DynIMTS(ImputationModel):
    """The model of Han et al., "Adapting to the stream", for imputation.

    The estimate of a cell reads earlier rows and the other sensors of its own row, never the cell
    itself. It is a correction to the cell's last reading, or to `prior` if one is given.

    Args:
        num_nodes: The number of sensors.
        in_channels: Variables a sensor.
        hidden_channels: Size of the embeddings and states.
        frequency: `"low"`, or `"high"` for the three changes of the paper's section 3.6.
        decoder: `"recurrent"` or `"linear"`.
        threshold: Edges up to this weight are dropped.
        norm: Normalise the sensor states.
        dropout: On the states that the decoder reads.
        graph: If `False`, sensors exchange no messages.
        instance_attention: If `False`, the graph comes from cosine similarity alone.
        graph_norm: Rescale the graph to `[0, 1]`. By default only at high frequency.
        pool: See :class:`~pyg_imts.nn.InstanceAttentionGraphLearner`.
        visible_weight: The weight in the loss of visible cells, beside hidden ones.
    """

    def __init__(
        self,
        num_nodes: int,
        in_channels: int = 1,
        hidden_channels: int = 32,
        frequency: str = "high",
        decoder: str = "recurrent",
        threshold: float = 0.1,
        norm: bool = True,
        dropout: float = 0.05,
        graph: bool = True,
        instance_attention: bool = True,
        graph_norm: bool | None = None,
        pool: str = "training",
        visible_weight: float = 1.0,
    ) -> None:
        super().__init__(num_nodes, in_channels)
        if frequency not in ("low", "high"):
            raise ValueError(f"Expected 'frequency' to be 'low' or 'high', got {frequency!r}")
        if decoder not in ("recurrent", "linear"):
            raise ValueError(f"Expected 'decoder' to be 'recurrent' or 'linear', got {decoder!r}")
        high, hidden, features = frequency == "high", hidden_channels, _FEATURES * in_channels
        self.threshold = threshold
        self.visible_weight = visible_weight

        rescale = high if graph_norm is None else graph_norm
        self.learner = (
            InstanceAttentionGraphLearner(num_nodes, hidden, instance_attention, rescale, pool=pool)
            if graph
            else None
        )
        # Learned, because the cosine of a zero state has no usable gradient.
        self.initial = nn.Parameter(0.5 * torch.randn(num_nodes, 1, hidden))
        self.embed = _SensorLinear(num_nodes, features, hidden)
        self.embed_state = _SensorLinear(num_nodes, hidden, hidden) if high else None
        self.conv = ThresholdGCNConv(hidden, hidden, threshold=None, normalize=False, node_dim=0)
        self.first_guess = nn.Linear(hidden, in_channels) if high else None
        cell_inputs = features + (in_channels if high else hidden)
        self.cell = GraphGRUCell(cell_inputs, hidden, normalize=False, node_dim=0)
        self.norm = nn.LayerNorm(hidden) if norm else nn.Identity()
        self.dropout = nn.Dropout(dropout)

        context = 2 * hidden + _PAST_FEATURES * in_channels
        self.decoder_cell, layers = None, []
        if decoder == "recurrent":
            self.decoder_cell = GraphGRUCell(hidden, hidden, normalize=False, node_dim=0)
            layers, context = [nn.Linear(context + hidden, 2 * hidden), nn.SiLU()], 2 * hidden
        output = nn.Linear(context, in_channels)
        with torch.no_grad():  # Start close to the last reading.
            output.weight.mul_(0.1)
            output.bias.zero_()
        self.readout = nn.Sequential(*layers, output)

    def forward(
        self, x: Tensor, mask: Tensor, time: Tensor | None = None, prior: Tensor | None = None
    ) -> Tensor:
        """The estimate of every cell of `x` `[B, T, N, F]`.

        `time` is `[T]` or `[B, T]`, in units of the usual step; by default rows are one apart.
        """
        return self.scan(x, mask, time, prior)[0]

    def step(
        self,
        x: Tensor,
        mask: Tensor,
        time: Tensor | None = None,
        prior: Tensor | None = None,
        state: DynIMTSState | None = None,
    ) -> tuple[Tensor, DynIMTSState]:
        """The estimate of one row `[B, N, F]` at `time` `[B]`, and the state for the next."""
        check_shape("x", x, "batch", self.num_nodes, self.in_channels)
        time, prior = (part if part is None else part.unsqueeze(1) for part in (time, prior))
        estimate, state = self.scan(x.unsqueeze(1), mask.unsqueeze(1), time, prior, state)
        return estimate.squeeze(1), state

    def initial_state(self, batch_size: int) -> DynIMTSState:
        sensors = self.initial.repeat(1, batch_size, 1)
        last = Reading.none(sensors.new_zeros(batch_size, self.num_nodes, self.in_channels))
        return DynIMTSState(
            sensors, torch.zeros_like(sensors), None, last, last.time.new_zeros(batch_size)
        )

    def scan(
        self,
        x: Tensor,
        mask: Tensor,
        time: Tensor | None = None,
        prior: Tensor | None = None,
        state: DynIMTSState | None = None,
    ) -> tuple[Tensor, DynIMTSState]:
        """As `forward`, for rows that follow `state`. Also returns the state after them."""
        x, mask = self._clean(x, mask)
        state = state or self.initial_state(len(x))
        time = self._times(x, time) + (state.time.unsqueeze(1) + 1 if time is None else 0)
        before, last = last_reading(x, mask, time, earlier=state.last)
        base = before.value if prior is None else prior
        age = before.distance(time).clamp(max=_LONGEST_AGE)
        change = torch.where(mask & before.time.isfinite(), x - before.value, 0)
        past = [base, 2 / (1 + age), age.log1p() / 3]
        features = torch.cat([*past, x, mask, (8 * change).asinh()], dim=-1).permute(2, 1, 0, 3)

        context, state = self._recur(features, state)
        context = torch.cat([context, features[..., : _PAST_FEATURES * self.in_channels]], dim=-1)
        estimate = base + self.readout(context).permute(2, 1, 0, 3)
        return estimate, state._replace(last=last, time=time[:, -1])

    def _recur(self, features: Tensor, state: DynIMTSState) -> tuple[Tensor, DynIMTSState]:
        """What the read-out may see at each step of `features` `[N, T, B, C]`.

        Nodes come first so that passing messages is one matrix product.
        """
        sensors, decoded, graph_state = state.sensors, state.decoder, state.graph
        states, messages = [], []
        for own, embedding in zip(features.unbind(1), self.embed(features).unbind(1), strict=True):
            if self.learner is None:
                adj_t = sensors.new_zeros(self.num_nodes, self.num_nodes)
            else:
                adj_t, graph_state = self.learner.step(sensors.transpose(0, 1), graph_state)
                adj_t = normalize(prune(Graph(None, adj_t), self.threshold), self.num_nodes).weight
            if self.embed_state is not None:
                embedding = embedding + self.embed_state(sensors)
            message = self.conv(embedding, adj_t)
            messages.append(message)
            states.append(
                sensors if self.decoder_cell is None else torch.cat([sensors, decoded], -1)
            )

            if self.first_guess is not None:
                message = self.first_guess(message)
            sensors = self.norm(self.cell(torch.cat([message, own], dim=-1), adj_t, h=sensors))
            if self.decoder_cell is not None:
                decoded = self.decoder_cell(sensors, adj_t, h=decoded)
        context = torch.cat(
            [self.dropout(torch.stack(states, 1)), torch.stack(messages, 1)], dim=-1
        )
        return context, state._replace(sensors=sensors, decoder=decoded, graph=graph_state)

    def scan_batch(
        self, batch: SensorData, state: DynIMTSState | None
    ) -> tuple[Tensor, DynIMTSState]:
        if state is None and "last_x" in batch:  # A window knows the readings before it.
            last = Reading(batch.last_x[:, 0], batch.last_time[:, 0])
            state = self.initial_state(len(batch.x))._replace(last=last)
        return self.scan(batch.x, batch.mask, batch.time, batch.get("prior", None), state)

    def impute(self, batch: SensorData) -> Tensor:
        return self.scan_batch(batch, None)[0]

    def loss(self, batch: SensorData) -> Tensor:
        """The mean absolute error on hidden cells, and on visible ones if no prior shows them."""
        weight = 0.0 if "prior" in batch else self.visible_weight
        return reconstruction_loss(self.impute(batch), batch, weight)

    def learned_graph(self) -> Tensor:
        """`adj_t` `[N, N]`, averaged over training."""
        if self.learner is None:
            return self.initial.new_zeros(self.num_nodes, self.num_nodes)
        return self.learner.mean_graph()


class _SensorLinear(nn.Module):
    """A linear map of `[N, ..., C]` for each sensor: a shared one plus its own departure."""

    def __init__(self, num_nodes: int, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.shared = nn.Parameter(torch.randn(in_channels, out_channels) * in_channels**-0.5)
        self.own = nn.Parameter(torch.zeros(num_nodes, in_channels, out_channels))
        self.bias = nn.Parameter(0.3 * torch.randn(num_nodes, 1, out_channels))

    def forward(self, x: Tensor) -> Tensor:
        out = torch.baddbmm(self.bias, x.flatten(1, -2), self.shared + self.own)
        return out.unflatten(1, x.shape[1:-1])
