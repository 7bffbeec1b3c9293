"""Each layer's forward and backward pass, beside its nearest peer."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import GAT, DenseGATConv, DenseGCNConv, GATConv, GCNConv

from benchmarks import reference
from benchmarks.speed.timing import Call, Case, measured
from pyg_imts.nn import (
    CNNBiLSTMEncoder,
    GATNodeEdgeConv,
    GATNodeEdgeEncoder,
    GraphGRUCell,
    InstanceAttentionGraphLearner,
    ThresholdGCNConv,
)

_WIDTH, _BATCH, _ROWS = 32, 16, 24


class GCNGRUCell(nn.Module):
    """The peer of `GraphGRUCell`, with its two gates fused."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.gates = GCNConv(in_channels + out_channels, 2 * out_channels)
        self.candidate = GCNConv(in_channels + out_channels, out_channels)

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor, h: Tensor) -> Tensor:
        gates = self.gates(torch.cat([x, h], -1), edge_index, edge_weight)
        reset, update = gates.sigmoid().chunk(2, -1)
        candidate = self.candidate(torch.cat([x, reset * h], -1), edge_index, edge_weight).tanh()
        return update * h + (1 - update) * candidate


def cases(
    sparse_nodes: int = 100_000, complete_nodes: tuple[int, ...] = (36, 325)
) -> Iterator[Case]:
    edges = torch.randint(sparse_nodes, (2, 10 * sparse_nodes))
    yield from _on_a_graph("sparse", edges, sparse_nodes)
    for size in complete_nodes:
        edges = torch.ones(size, size).nonzero().T.contiguous()
        yield from _on_a_graph("complete", edges, size, _BATCH)
        yield from _on_a_matrix(size)
        yield from _beside_their_equations(size)


def _on_a_graph(kind: str, edges: Tensor, size: int, *batch: int) -> Iterator[Case]:
    """Both sides get the same edge list."""
    x, h = (torch.randn(*batch, size, _WIDTH, requires_grad=True) for _ in range(2))
    weighted = (x, edges, 0.2 + torch.rand(edges.size(1)))
    # GATConv takes no static batch, so it gets the batch as one graph of many parts.
    parts = range(x[..., 0, 0].numel())
    joined = (x.view(-1, _WIDTH), torch.cat([edges + part * size for part in parts], dim=1))
    for ours, inputs, peer, peer_inputs, depth in [
        (ThresholdGCNConv, weighted, GCNConv, weighted, ()),
        (GraphGRUCell, (*weighted, h), GCNGRUCell, (*weighted, h), ()),
        (GATNodeEdgeConv, (x, edges), GATConv, joined, ()),
        (GATNodeEdgeEncoder, (x, edges), GAT, joined, (2,)),
    ]:
        yield measured(
            f"{ours.__name__}, {kind} graph of {size:,}",
            _backward(ours(_WIDTH, _WIDTH, *depth), *inputs),
            (peer.__name__, _backward(peer(_WIDTH, _WIDTH, *depth), *peer_inputs)),
            repeats=3,
        )


def _on_a_matrix(size: int) -> Iterator[Case]:
    """PyG's quickest way with a complete graph."""
    x, adj = torch.randn(_BATCH, size, _WIDTH, requires_grad=True), 0.2 + torch.rand(size, size)
    for ours, peer in ((ThresholdGCNConv, DenseGCNConv), (GATNodeEdgeConv, DenseGATConv)):
        own, other = (_backward(layer(_WIDTH, _WIDTH), x, adj) for layer in (ours, peer))
        yield measured(f"{ours.__name__}, matrix of {size}", own, (peer.__name__, other))


def _beside_their_equations(size: int) -> Iterator[Case]:
    """The layers that PyG has nothing like."""
    states = torch.randn(_BATCH, size, _WIDTH, requires_grad=True)
    rows = torch.randn(_BATCH, _ROWS, size, 3, requires_grad=True)
    for layer, plain, x in [
        (InstanceAttentionGraphLearner(size, _WIDTH), reference.pooled_graph, states),
        (CNNBiLSTMEncoder(size, 3, _WIDTH), reference.cnn_bilstm, rows),
    ]:
        peer = "plain equations", _backward(partial(plain, layer), x)
        yield measured(f"{type(layer).__name__}, {size} sensors", _backward(layer, x), peer)


def _backward(layer: Callable[..., Tensor], *inputs: Any) -> Call:
    return lambda: layer(*inputs).sum().backward()
