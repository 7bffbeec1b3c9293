import copy

import pytest
import torch

from benchmarks import reference
from pyg_imts.nn import InstanceAttentionGraphLearner


def learner(size=6, **options):
    layer = InstanceAttentionGraphLearner(size, **{"key_channels": 4, **options}).double()
    torch.nn.init.normal_(layer.bias)
    return layer


def states(*shape):
    return torch.randn(*shape, dtype=torch.float64, requires_grad=True)


@pytest.mark.parametrize(
    "options", [{}, {"key_channels": 7}, {"rescale": True}, {"attention": False}]
)
def test_the_low_rank_form_is_exact(options):
    layer, h = learner(**options), states(3, 6, 4)
    outs = layer(h), reference.pooled_graph(layer, h)
    torch.testing.assert_close(*outs)
    inputs, direction = [h, *layer.parameters()], torch.randn_like(outs[0])
    gradients = [torch.autograd.grad(out, inputs, direction) for out in outs]
    torch.testing.assert_close(*gradients)
    assert all(gradient.abs().sum() > 0 for gradient in gradients[0])


def test_eval_blends_a_records_own_terms_with_the_training_mean():
    layer = learner(adaptation=0.3, momentum=0.25)
    trained, first, second = states(5, 6, 4), states(2, 6, 4), states(2, 6, 4)
    layer(trained)
    before = copy.deepcopy(layer.eval().state_dict())
    graphs, _ = layer.step(second, layer.step(first)[1])

    running = 0.25 * sum(reference.instance_term(layer, h) for h in trained) / 5
    for graph, *record in zip(graphs, first, second, strict=True):
        old, new = (reference.instance_term(layer, h) for h in record)
        term = 0.7 * running + 0.3 * (0.75 * old + 0.25 * new)
        torch.testing.assert_close(graph, reference.adjacency(layer, term))
    torch.testing.assert_close(layer.state_dict(), before, rtol=0, atol=0)


def test_pool_batch_keeps_the_papers_behaviour_in_eval():
    layer, h = learner(pool="batch").eval(), states(3, 6, 4)
    torch.testing.assert_close(layer(h), reference.pooled_graph(layer, h))


@pytest.mark.parametrize(("size", "value"), [(1, 1.0), (4, 1.0), (4, 0.0)])
def test_degenerate_states_stay_finite(size, value):
    layer = learner(size, rescale=True)
    h = torch.full((2, size, 4), value, dtype=torch.float64, requires_grad=True)
    out = layer(h)
    gradients = torch.autograd.grad(out.sum(), [h, *layer.parameters()])
    assert all(each.isfinite().all() for each in (out, *gradients))


def test_the_parts_of_the_contract_that_apply():
    layer, h = learner(), states(2, 6, 4)
    assert str(layer) == "InstanceAttentionGraphLearner(6, key_channels=4)"
    assert torch.autograd.gradcheck(layer, [h])
    torch.testing.assert_close(
        torch.compile(layer, fullgraph=True, backend="aot_eager")(h), layer(h)
    )
    with torch.autocast("cpu", torch.bfloat16):
        rough = layer.float()(h.float())
    torch.testing.assert_close(rough.float(), layer(h.float()), atol=0.05, rtol=0)
    layer.reset_parameters()
    assert not layer.running_term.any()
    assert not layer.bias.any()
    with pytest.raises(ValueError, match=r"\[batch, 6, channels\], got \[2, 5, 4\]"):
        layer(torch.randn(2, 5, 4))
