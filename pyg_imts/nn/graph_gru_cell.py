from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import Linear
from torch_geometric.typing import Adj, OptTensor

from pyg_imts.nn.adjacency import as_graph, normalize
from pyg_imts.nn.checks import check_node_features, check_shape
from pyg_imts.nn.weighted_message_passing import WeightedMessagePassing


class GraphGRUCell(WeightedMessagePassing):
    r"""A GRU cell whose gates read each node and the weighted mean of its neighbours.

    .. math::
        [\mathbf{r}, \mathbf{u}] &= \mathrm{sigmoid} \big( \mathbf{W}_g [\mathbf{x}, \mathbf{h},
        \hat{\mathbf{A}} \mathbf{x}, \hat{\mathbf{A}} \mathbf{h}] + \mathbf{b}_g \big)

        \mathbf{c} &= \tanh \big( \mathbf{W}_c [\mathbf{x}, \mathbf{r} \odot \mathbf{h},
        \hat{\mathbf{A}} \mathbf{x}, \hat{\mathbf{A}} (\mathbf{r} \odot \mathbf{h})]
        + \mathbf{b}_c \big)

        \mathbf{h}' &= \mathbf{u} \odot \mathbf{h} + (1 - \mathbf{u}) \odot \mathbf{c}

    where :math:`\hat{\mathbf{A}}` is the adjacency with normalised rows.

    Args:
        in_channels: Size of each input, or `-1` to take it from the first call.
        out_channels: Size of each state.
        normalize: If `False`, use the weights as they are given.
        bias: Learn :math:`\mathbf{b}_g` and :math:`\mathbf{b}_c`.
        **kwargs: Passed to :class:`~torch_geometric.nn.conv.MessagePassing`.

    Shapes:
        - **input:** `x` `[..., N, F_in]`; the graph as for :class:`ThresholdGCNConv`;
          `h` `[..., N, F_out]`, zero by default
        - **output:** `[..., N, F_out]`
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        normalize: bool = True,
        bias: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(in_channels, out_channels, **kwargs)
        self.normalize = normalize
        width = 2 * (in_channels + out_channels) if in_channels > 0 else -1
        self.lin_gates = Linear(width, 2 * out_channels, bias=bias)
        self.lin_candidate = Linear(width, out_channels, bias=bias)

    def forward(
        self, x: Tensor, edge_index: Adj, edge_weight: OptTensor = None, h: OptTensor = None
    ) -> Tensor:
        check_node_features(x, self.lin_gates.in_channels // 2 - self.out_channels)
        if h is None:
            h = x.new_zeros(*x.shape[:-1], self.out_channels)
        check_shape("h", h, *x.shape[:-1], self.out_channels)
        graph = as_graph(x, edge_index, edge_weight, self.node_dim)
        if self.normalize:
            graph = normalize(graph, x.size(self.node_dim))
        graph = self.densify(graph, h)

        x_mean = self.sum_neighbors(x, graph)
        gates = self.lin_gates(torch.cat([x, h, x_mean, self.sum_neighbors(h, graph)], dim=-1))
        reset, update = gates.sigmoid().chunk(2, dim=-1)
        kept = reset * h
        candidate = self.lin_candidate(
            torch.cat([x, kept, x_mean, self.sum_neighbors(kept, graph)], dim=-1)
        ).tanh()
        return torch.addcmul(candidate, update, h - candidate)
