"""Every accepted graph format, reduced to an edge list or a dense matrix."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.typing import Adj, OptTensor, SparseTensor
from torch_geometric.utils import scatter

from pyg_imts.nn.checks import check_shape


class Graph(NamedTuple):
    """An edge list with weights `[E]` or `[B, E]`, or no list and a matrix `adj_t` as weights."""

    edge_index: OptTensor
    weight: Tensor


def as_graph(
    x: Tensor, edge_index: Adj, edge_weight: OptTensor = None, node_dim: int = -2
) -> Graph:
    """Check a graph against the node features `x` and bring it into one of the two forms."""
    num_nodes = x.size(node_dim)
    if isinstance(edge_index, EdgeIndex):
        edge_index = edge_index.as_tensor()

    if isinstance(edge_index, SparseTensor) or edge_index.layout != torch.strided:
        graph = _from_sparse(x, edge_index, num_nodes)
    elif edge_index.is_floating_point():
        batch = ["batch"] if edge_index.dim() > 2 else []
        check_shape("adj_t", edge_index, *batch, num_nodes, num_nodes)
        graph = Graph(None, edge_index)
    else:
        graph = _from_edge_list(x, edge_index, edge_weight, num_nodes)
        edge_weight = None
    if edge_weight is not None:
        raise ValueError("Expected no 'edge_weight' beside a matrix, which holds its own weights")

    if graph.weight.dim() == (3 if graph.edge_index is None else 2):
        batch_size = graph.weight.size(0)
        if x.dim() < 3 or x.size(1 if node_dim == 0 else 0) != batch_size:
            raise ValueError(
                f"Expected 'x' with a batch axis of {batch_size}, one for each sample's graph, "
                f"got {list(x.shape)}"
            )
    return Graph(graph.edge_index, graph.weight.to(x.dtype))


def _from_sparse(x: Tensor, adj_t: Adj, num_nodes: int) -> Graph:
    if isinstance(adj_t, SparseTensor):
        shape = adj_t.sizes()
        target, source, weight = adj_t.coo()
    else:
        shape = list(adj_t.shape)
        adj_t = adj_t.to_sparse_coo().coalesce()
        target, source, weight = adj_t.indices()[0], adj_t.indices()[-1], adj_t.values()
    if shape != [num_nodes, num_nodes]:
        raise ValueError(f"Expected 'adj_t' of shape [{num_nodes}, {num_nodes}], got {shape}")
    weight = x.new_ones(source.size(0)) if weight is None else weight
    return Graph(torch.stack([source, target]), weight)


def _from_edge_list(x: Tensor, edge_index: Tensor, weight: OptTensor, num_nodes: int) -> Graph:
    check_shape("edge_index", edge_index, 2, "edges")
    if edge_index.dtype not in (torch.int32, torch.int64):
        raise ValueError(f"Expected an integer edge list or a float matrix, got {edge_index.dtype}")
    # Reading values would split a compiled graph, which checks its own indices.
    if not torch.compiler.is_compiling() and edge_index.numel() > 0:
        low, high = (int(bound) for bound in edge_index.aminmax())
        if low < 0 or high >= num_nodes:
            raise IndexError(
                f"Expected 'edge_index' between 0 and {num_nodes - 1}, got {low} to {high}"
            )
    weight = x.new_ones(edge_index.size(1)) if weight is None else weight
    batch = ["batch"] if weight.dim() > 1 else []
    check_shape("edge_weight", weight, *batch, edge_index.size(1))
    return Graph(edge_index.long(), weight)


def to_dense(graph: Graph, num_nodes: int) -> Graph:
    """The same graph as a matrix. Repeated edges add up."""
    if graph.edge_index is None:
        return graph
    source, target = graph.edge_index[0], graph.edge_index[1]
    flat = scatter(graph.weight, target * num_nodes + source, -1, num_nodes * num_nodes)
    return Graph(None, flat.unflatten(-1, (num_nodes, num_nodes)))


def prune(graph: Graph, threshold: float) -> Graph:
    """Zero every weight that does not exceed `threshold`."""
    return Graph(graph.edge_index, torch.threshold(graph.weight, threshold, 0.0))


def normalize(graph: Graph, num_nodes: int) -> Graph:
    """Scale each node's incoming weights so that their magnitudes sum to one, if it has any."""
    edge_index, weight = graph
    if edge_index is None:
        degree = weight.abs().sum(-1, keepdim=True)
    else:
        degree = scatter(weight.abs(), edge_index[1], -1, num_nodes).index_select(-1, edge_index[1])
    return Graph(edge_index, weight / degree.masked_fill(degree == 0, 1.0))
