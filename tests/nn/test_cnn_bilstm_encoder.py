import pytest
import torch

from benchmarks import reference
from pyg_imts.nn import CNNBiLSTMEncoder


@pytest.mark.parametrize("in_channels", [2, -1])
@pytest.mark.parametrize("steps", [1, 7])
def test_equals_the_equations(in_channels, steps):
    encoder = CNNBiLSTMEncoder(3, in_channels, 4, (1, 2, 5)).double()
    x = torch.randn(2, steps, 3, 2, dtype=torch.float64, requires_grad=True)
    outs = encoder(x), reference.cnn_bilstm(encoder, x)
    torch.testing.assert_close(*outs)
    inputs = [x, *encoder.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(out.square().sum(), inputs) for out in outs))


def test_the_parts_of_the_contract_that_apply():
    encoder, x = CNNBiLSTMEncoder(3, 2, 4, [3]), torch.randn(2, 5, 3, 2)
    assert str(encoder) == "CNNBiLSTMEncoder(3, 2, 4, kernel_sizes=(3,))"
    torch.testing.assert_close(torch.compile(encoder, backend="aot_eager")(x), encoder(x))
    # oneDNN's LSTM in bfloat16 exists on some processors only.
    with torch.autocast("cpu", torch.bfloat16), torch.backends.mkldnn.flags(enabled=False):
        rough = encoder(x)
    torch.testing.assert_close(rough.float(), encoder(x), atol=0.05, rtol=0)
    assert torch.autograd.gradcheck(encoder.double(), [x.double().requires_grad_()], fast_mode=True)
    before = [parameter.clone() for parameter in encoder.parameters()]
    encoder.reset_parameters()
    assert not any(map(torch.equal, before, encoder.parameters()))
    with pytest.raises(ValueError, match=r"\[batch, time, 3, 2\], got \[5, 3, 2\]"):
        encoder(x[0])
