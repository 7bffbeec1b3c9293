"""What is particular to each layer that takes a graph."""

import pytest
import torch

from benchmarks import reference
from pyg_imts.nn import GATNodeEdgeConv, GATNodeEdgeEncoder, GraphGRUCell, ThresholdGCNConv


@pytest.mark.parametrize(
    ("options", "result"),
    [
        ({}, (0.2 * 10 + 0.6 * 20) / 0.8),
        ({"weighted": False}, 15),
        ({"weighted": False, "normalize": False}, 30),
        ({"threshold": None, "normalize": False}, 2 + 12 + 4),
        ({"threshold": 0.5}, 20),
        ({"root_weight": True}, 17.5 + 1),
    ],
)
def test_threshold_conv_by_hand(options, result):
    conv = ThresholdGCNConv(1, 1, act=None, bias=False, **options)
    for parameter in conv.parameters():
        torch.nn.init.ones_(parameter)
    x, edge_index = torch.tensor([[1.0], [10], [20], [80]]), torch.tensor([[1, 2, 3], [0, 0, 0]])
    out = conv(x, edge_index, torch.tensor([0.2, 0.6, 0.05]))
    assert out[0].item() == pytest.approx(result)


def test_gru_with_a_state_equals_the_equations():
    cell = GraphGRUCell(3, 4).double()
    shapes = (2, 5, 3), (5, 5), (2, 5, 4)
    x, adj_t, h = (torch.rand(shape, dtype=torch.float64, requires_grad=True) for shape in shapes)
    outs = cell(x, adj_t, h=h), reference.graph_gru(cell, x, adj_t, h)
    torch.testing.assert_close(*outs)
    inputs = [x, adj_t, h, *cell.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(out.square().sum(), inputs) for out in outs))
    with pytest.raises(ValueError, match=r"'h' of shape \[2, 5, 4\], got \[5, 4\]"):
        cell(x, adj_t, h=h[0])


@pytest.mark.parametrize("residual", [True, False])
def test_no_graph_is_the_complete_graph(residual):
    conv, x = GATNodeEdgeConv(3, 4, residual), torch.randn(6, 3)
    torch.testing.assert_close(
        conv(x, return_attention_weights=True),
        reference.node_edge_attention(conv, x, torch.ones(6, 6)),
    )


def test_attention_of_an_edge_list_has_one_loop_a_node():
    conv, x = GATNodeEdgeConv(3, 4), torch.randn(4, 3)
    edge_index = torch.tensor([[0, 1, 2, 3], [1, 1, 1, 0]])
    out, (edges, alpha) = conv(x, edge_index, return_attention_weights=True)
    adj_t = torch.zeros(4, 4).index_put((edge_index[1], edge_index[0]), torch.tensor(1.0))
    plain, matrix = reference.node_edge_attention(conv, x, adj_t)
    assert edges.tolist() == [[0, 2, 3, 0, 1, 2, 3], [1, 1, 0, 0, 1, 2, 3]]
    torch.testing.assert_close((out, alpha), (plain, matrix[edges[1], edges[0]]))


@pytest.mark.parametrize("in_channels", [3, -1])
def test_embeddings_tell_equal_nodes_apart(in_channels):
    encoder = GATNodeEdgeEncoder(in_channels, 4, num_layers=3, num_nodes=5)
    out, attention = encoder(torch.ones(2, 5, 3), return_attention_weights=True)
    assert torch.pdist(out[0]).min() > 1e-3
    torch.testing.assert_close(torch.stack(attention).sum(-1), torch.ones(3, 2, 5))
    with pytest.raises(ValueError, match=r"\[2, 5, 3\], got \[2, 6, 3\]"):
        encoder(torch.ones(2, 6, 3))
