import torch
from torch import Tensor, nn
from torch_geometric.nn.inits import reset
from torch_geometric.typing import Adj

from pyg_imts.nn.checks import check_node_features, check_shape
from pyg_imts.nn.gat_node_edge_conv import Attention, GATNodeEdgeConv


class GATNodeEdgeEncoder(nn.Module):
    """SaD's structure encoder: a stack of :class:`GATNodeEdgeConv` layers.

    Args:
        in_channels: Size of each input, or `-1` to take it from the first call.
        hidden_channels: Size of each layer's output.
        num_layers: The number of layers.
        residual: Keep each node's own features in every layer.
        num_nodes: If given, learn an embedding for each node and append it to the input. That
            tells nodes apart on a complete graph, at the price of permutation equivariance.
        embedding_channels: Size of that embedding.

    Shapes:
        - **input:** `x` `[..., N, F_in]`; the graph as for :class:`GATNodeEdgeConv`
        - **output:** `[..., N, hidden]`, and with `return_attention_weights` a list of each
          layer's weights
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        residual: bool = True,
        num_nodes: int | None = None,
        embedding_channels: int = 8,
    ) -> None:
        super().__init__()
        if num_layers < 1:
            raise ValueError(f"Expected 'num_layers' of at least 1, got {num_layers}")
        self.in_channels = in_channels
        self.hidden_channels = hidden_channels
        self.embedding = None if num_nodes is None else nn.Embedding(num_nodes, embedding_channels)
        if self.embedding is not None and in_channels > 0:
            in_channels += embedding_channels
        self.convs = nn.ModuleList(
            GATNodeEdgeConv(width, hidden_channels, residual)
            for width in [in_channels] + [hidden_channels] * (num_layers - 1)
        )

    def reset_parameters(self) -> None:
        if self.embedding is not None:
            self.embedding.reset_parameters()
        reset(self.convs)

    def forward(
        self, x: Tensor, edge_index: Adj | None = None, return_attention_weights: bool | None = None
    ) -> Tensor | tuple[Tensor, list[Attention]]:
        check_node_features(x, self.in_channels)
        if self.embedding is not None:
            check_shape("x", x, *x.shape[:-2], self.embedding.num_embeddings, x.size(-1))
            x = torch.cat([x, self.embedding.weight.expand(*x.shape[:-1], -1)], dim=-1)
        attention = []
        for conv in self.convs:
            if return_attention_weights:
                x, weights = conv(x, edge_index, return_attention_weights=True)
                attention.append(weights)
            else:
                x = conv(x, edge_index)
        return (x, attention) if return_attention_weights else x

    def __repr__(self) -> str:
        sizes = f"{self.in_channels}, {self.hidden_channels}, num_layers={len(self.convs)}"
        return f"{type(self).__name__}({sizes})"
