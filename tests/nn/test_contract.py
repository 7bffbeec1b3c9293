"""What "drop-in" means, for every layer that takes a graph. All graphs here are directed."""

import copy
from functools import partial

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch_geometric import EdgeIndex
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.nn import MessagePassing, Sequential
from torch_geometric.typing import WITH_TORCH_SPARSE, SparseTensor

from benchmarks import reference
from pyg_imts.nn import GATNodeEdgeConv, GATNodeEdgeEncoder, GraphGRUCell, ThresholdGCNConv

IN, OUT = 3, 4
WEIGHTED = {"conv": ThresholdGCNConv, "gru": GraphGRUCell}
LAYERS = {**WEIGHTED, "gat": GATNodeEdgeConv, "encoder": partial(GATNodeEdgeEncoder, num_layers=2)}
each_layer = pytest.mark.parametrize("kind", LAYERS)
each_weighted_layer = pytest.mark.parametrize("kind", WEIGHTED)


def expected(kind, layer, x, adj_t):
    if kind == "conv":
        return reference.threshold_conv(layer, x, adj_t, 0.1)
    if kind == "gru":
        return reference.graph_gru(layer, x, adj_t, x.new_zeros(len(x), OUT))
    for conv in layer.convs if kind == "encoder" else [layer]:
        x = reference.node_edge_attention(conv, x, adj_t)[0]
    return x


def call(kind, layer, x, edge_index, weight):
    return layer(x, edge_index, weight) if kind in WEIGHTED else layer(x, edge_index)


def matrix(edge_index, weight, size):
    return weight.new_zeros(size, size).index_put((edge_index[1], edge_index[0]), weight)


@pytest.fixture(params=[(30, 25), (30, 40), (5, 14)], ids=["scattered", "fused", "densified"])
def graph(request, monkeypatch):
    """Features, edges and weights, with a self-loop, a weak edge, and node 0 isolated."""
    size, count = request.param
    monkeypatch.setattr("pyg_imts.nn.weighted_message_passing._FUSED_ENTRIES", 40)
    pairs = torch.randperm((size - 1) ** 2)
    pairs = torch.cat([pairs.new_zeros(1), pairs[pairs > 0][: count - 1]])
    weight = 0.2 + torch.rand(count)
    weight[1] = 0.05
    return torch.randn(size, IN), torch.stack([pairs // (size - 1), pairs % (size - 1)]) + 1, weight


@each_layer
@pytest.mark.parametrize(
    "form", ["list", "int32", "EdgeIndex", "coo", "csr", "SparseTensor", "dense"]
)
def test_every_format_gives_the_equations(kind, graph, form):
    x, edge_index, weight = graph
    layer, adj_t = LAYERS[kind](IN, OUT), matrix(edge_index, weight, len(x))
    if form == "SparseTensor" and not WITH_TORCH_SPARSE:
        pytest.skip("needs the extra 'sparse'")
    out = {
        "list": lambda: call(kind, layer, x, edge_index, weight),
        "int32": lambda: call(kind, layer, x, edge_index.int(), weight),
        "EdgeIndex": lambda: call(kind, layer, x, EdgeIndex(edge_index), weight),
        "coo": lambda: layer(x, adj_t.to_sparse_coo()),
        "csr": lambda: layer(x, adj_t.to_sparse_csr()),
        "SparseTensor": lambda: layer(x, SparseTensor.from_dense(adj_t)),
        "dense": lambda: layer(x, adj_t),
    }[form]()
    torch.testing.assert_close(out, expected(kind, layer, x, adj_t))
    assert not torch.allclose(out, expected(kind, layer, x, adj_t.T), atol=1e-4)


@each_layer
def test_gradients_equal_those_of_the_equations(kind, graph):
    x, edge_index, weight = graph
    layer, x, weight = LAYERS[kind](IN, OUT).double(), x.double(), weight.double()
    inputs = [x.requires_grad_(), *layer.parameters()]
    inputs += [weight.requires_grad_()] if kind in WEIGHTED else []
    ours = call(kind, layer, x, edge_index, weight)
    plain = expected(kind, layer, x, matrix(edge_index, weight, len(x)))
    direction = torch.randn_like(ours)
    torch.testing.assert_close(
        *(torch.autograd.grad(out, inputs, direction) for out in (ours, plain))
    )


@each_layer
def test_gradcheck(kind, graph):
    x, edge_index, weight = graph
    layer = LAYERS[kind](IN, OUT).double()
    inputs = x.double().requires_grad_(), weight.double().requires_grad_()
    assert torch.autograd.gradcheck(
        lambda x, w: call(kind, layer, x, edge_index, w), inputs, fast_mode=True
    )


@each_weighted_layer
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_sparse_weights_get_gradients(kind, graph, layout):
    x, edge_index, weight = graph
    layer, weight = LAYERS[kind](IN, OUT), weight.requires_grad_()
    adj_t = matrix(edge_index, weight, len(x)).to_sparse(layout=layout)
    outs = layer(x, adj_t), layer(x, edge_index, weight)
    torch.testing.assert_close(*(torch.autograd.grad(out.sum(), weight) for out in outs))


@each_layer
@pytest.mark.parametrize("dense", [False, True])
def test_static_batches(kind, graph, dense):
    x, edge_index, weight = graph
    layer, adj_t = LAYERS[kind](IN, OUT), matrix(edge_index, weight, len(x))
    batch = torch.randn(2, 3, *x.shape)
    out = layer(batch, adj_t) if dense else call(kind, layer, batch, edge_index, weight)
    plain = [expected(kind, layer, each, adj_t) for each in batch.flatten(0, 1)]
    torch.testing.assert_close(out.flatten(0, 1), torch.stack(plain))


@each_layer
@pytest.mark.parametrize("leading", [(2,), (2, 2)])
def test_a_graph_for_each_sample(kind, graph, leading):
    x, edge_index, weight = graph
    layer, batch = LAYERS[kind](IN, OUT), torch.randn(*leading, *x.shape)
    weights = torch.stack([weight, weight.flip(0) * (torch.rand(len(weight)) > 0.3)])
    adj_t = torch.stack([matrix(edge_index, each, len(x)) for each in weights])
    plain = [
        expected(kind, layer, each, graph)
        for sample, graph in zip(batch, adj_t, strict=True)
        for each in sample.view(-1, *x.shape)
    ]
    plain = torch.stack(plain).view(*leading, len(x), OUT)
    torch.testing.assert_close(layer(batch, adj_t), plain)
    if kind in WEIGHTED:
        torch.testing.assert_close(layer(batch, edge_index, weights), plain)


@each_weighted_layer
def test_nodes_first(kind, graph):
    x, edge_index, weight = graph
    layer, nodes_first = LAYERS[kind](IN, OUT), LAYERS[kind](IN, OUT, node_dim=0)
    nodes_first.load_state_dict(layer.state_dict())
    batch, weights = torch.randn(2, *x.shape), torch.stack([weight, weight.flip(0)])
    adj_t = torch.stack([matrix(edge_index, each, len(x)) for each in weights])
    for given in [(edge_index, weight), (edge_index, weights), (adj_t[0],), (adj_t,)]:
        out = nodes_first(batch.transpose(0, 1), *given).transpose(0, 1)
        torch.testing.assert_close(out, layer(batch, *given))


@each_weighted_layer
def test_missing_weights_are_ones(kind, graph):
    x, edge_index, weight = graph
    layer, adj_t = LAYERS[kind](IN, OUT), matrix(edge_index, torch.ones_like(weight), len(x))
    torch.testing.assert_close(layer(x, edge_index), expected(kind, layer, x, adj_t))


@each_layer
def test_lazy_sizes(kind, graph):
    x, edge_index, weight = graph
    lazy, layer = LAYERS[kind](-1, OUT), LAYERS[kind](IN, OUT)
    out = call(kind, lazy, x, edge_index, weight)
    layer.load_state_dict(lazy.state_dict())
    torch.testing.assert_close(out, call(kind, layer, x, edge_index, weight))
    with pytest.raises(ValueError, match="Expected 'x'"):
        lazy(torch.randn(len(x), IN + 1), edge_index)


@each_layer
def test_reset_redraws_every_parameter(kind):
    layer = LAYERS[kind](IN, OUT)
    for parameter in layer.parameters():
        torch.nn.init.constant_(parameter, 7.0)
    layer.reset_parameters()
    assert all((parameter.abs() < 7).all() for parameter in layer.parameters())


def test_repr_and_base_class():
    assert [str(layer(IN, OUT)) for layer in LAYERS.values()] == [
        "ThresholdGCNConv(3, 4)",
        "GraphGRUCell(3, 4)",
        "GATNodeEdgeConv(3, 4)",
        "GATNodeEdgeEncoder(3, 4, num_layers=2)",
    ]
    assert all(issubclass(LAYERS[kind], MessagePassing) for kind in ("conv", "gru", "gat"))


@each_layer
@pytest.mark.parametrize("size", [0, 1, 4])
def test_no_edges(kind, size):
    layer, x = LAYERS[kind](IN, OUT), torch.randn(size, IN, requires_grad=True)
    out = layer(x, torch.zeros(2, 0, dtype=torch.long))
    torch.testing.assert_close(out, expected(kind, layer, x, torch.zeros(size, size)))
    assert torch.autograd.grad(out.sum(), x)[0].isfinite().all()


@each_layer
def test_an_isolated_node_hears_nobody(kind, graph):
    x, edge_index, weight = graph
    layer, other = LAYERS[kind](IN, OUT), torch.cat([x[:1], torch.randn_like(x[1:])])
    torch.testing.assert_close(
        *(call(kind, layer, each, edge_index, weight)[0] for each in (x, other))
    )


@each_layer
def test_permutation_equivariance(kind, graph):
    x, edge_index, weight = graph
    layer, order = LAYERS[kind](IN, OUT), torch.randperm(len(x))
    moved = call(kind, layer, x[order], order.argsort()[edge_index], weight)
    torch.testing.assert_close(moved, call(kind, layer, x, edge_index, weight)[order])


@each_layer
def test_in_sequential_and_deepcopy(kind, graph):
    x, edge_index, _ = graph
    layer = LAYERS[kind](IN, OUT)
    network = Sequential(
        "x, edge_index", [(copy.deepcopy(layer), "x, edge_index -> x"), torch.nn.Tanh()]
    )
    torch.testing.assert_close(network(x, edge_index), layer(x, edge_index).tanh())


@each_layer
def test_compiles_to_one_graph(kind, graph):
    x, edge_index, weight = graph
    layer = LAYERS[kind](IN, OUT)
    torch.compiler.reset()
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    outs = [call(kind, each, x.requires_grad_(), edge_index, weight) for each in (compiled, layer)]
    torch.testing.assert_close(*outs)
    torch.testing.assert_close(*(torch.autograd.grad(out.sum(), x) for out in outs))


def test_the_default_compiler():
    layers = [LAYERS[kind](IN, IN) for kind in LAYERS]
    x, edge_index = torch.randn(30, IN), torch.randint(30, (2, 25))

    def network(x):
        for layer in layers:
            x = layer(x, edge_index)
        return x

    with torch.no_grad():
        torch.testing.assert_close(torch.compile(network, fullgraph=True)(x), network(x))


@each_layer
def test_explainer_finds_the_edges_that_reach_a_node(kind):
    x, edge_index = torch.randn(5, IN), torch.tensor([[0, 1, 3, 4, 2], [2, 2, 4, 3, 3]])
    explanation = Explainer(
        LAYERS[kind](IN, OUT),
        GNNExplainer(epochs=3),
        explanation_type="phenomenon",
        node_mask_type="attributes",
        edge_mask_type="object",
        model_config={"mode": "regression", "task_level": "node", "return_type": "raw"},
    )(x, edge_index, target=torch.ones(5, OUT), index=2)
    assert (explanation.edge_mask > 0).tolist() == [True, True, False, False, False]


@each_layer
def test_autocast(kind, graph):
    x, edge_index, weight = graph
    layer = LAYERS[kind](IN, OUT)
    with torch.autocast("cpu", torch.bfloat16):
        out = call(kind, layer, x.requires_grad_(), edge_index, weight)
    torch.testing.assert_close(
        out.float(), call(kind, layer, x, edge_index, weight), atol=0.05, rtol=0.05
    )
    assert torch.autograd.grad(out.sum(), x)[0].isfinite().all()


@each_layer
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_on_a_gpu(kind, graph):
    layer = LAYERS[kind](IN, OUT)
    out = call(kind, layer, *graph)
    torch.testing.assert_close(call(kind, layer.cuda(), *(t.cuda() for t in graph)).cpu(), out)


@each_layer
@pytest.mark.parametrize("given", ["list", "matrix"])
def test_a_complete_graph_needs_no_tensor_of_edges_times_features(kind, given):
    class Largest(TorchDispatchMode):
        size = 0

        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            out = func(*args, **(kwargs or {}))
            self.size = max(self.size, out.numel() if isinstance(out, torch.Tensor) else 0)
            return out

    size, width = 128, 16
    ones = torch.ones(size, size)
    layer, x = LAYERS[kind](width, width), torch.randn(2, size, width)
    with Largest() as largest:
        layer(x, ones.nonzero().T if given == "list" else ones).sum().backward()
    assert largest.size <= 2 * size * size


@each_layer
@pytest.mark.parametrize(
    ("x", "given", "error", "message"),
    [
        ((4, 5), torch.tensor([[0], [1]]), ValueError, r"\[\.\.\., nodes, 3\], got \[4, 5\]"),
        ((3,), torch.tensor([[0], [1]]), ValueError, r"\[\.\.\., nodes, 3\], got \[3\]"),
        ((4, 3), torch.tensor([[0], [4]]), IndexError, "between 0 and 3, got 0 to 4"),
        ((4, 3), torch.tensor([[-1], [2]]), IndexError, "between 0 and 3, got -1 to 2"),
        ((4, 3), torch.ones(4, 4).long(), ValueError, r"\[2, edges\], got \[4, 4\]"),
        ((4, 3), torch.ones(3, 3), ValueError, r"\[4, 4\], got \[3, 3\]"),
        ((4, 3), torch.eye(3).to_sparse(), ValueError, r"\[4, 4\], got \[3, 3\]"),
        ((3, 4, 3), torch.ones(2, 4, 4), ValueError, "batch axis of 2"),
    ],
)
def test_errors_state_what_was_expected(kind, x, given, error, message):
    with pytest.raises(error, match=message):
        LAYERS[kind](IN, OUT)(torch.randn(x), given)


@each_weighted_layer
def test_errors_about_weights(kind):
    layer, x = LAYERS[kind](IN, OUT), torch.randn(4, IN)
    with pytest.raises(ValueError, match=r"'edge_weight' of shape \[1\], got \[2\]"):
        layer(x, torch.tensor([[0], [1]]), torch.ones(2))
    with pytest.raises(ValueError, match="no 'edge_weight' beside a matrix"):
        layer(x, torch.eye(4), torch.ones(4))
