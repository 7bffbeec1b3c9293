import pytest
import torch
import torch.nn.functional as F
from torch_geometric.data import Batch

from pyg_imts.data import SensorRecord
from pyg_imts.models import DynIMTS

LENGTHS = [4, 9, 1, 9, 6]


@pytest.fixture
def batch():
    records = [
        SensorRecord(
            torch.randn(length, 3, 2),
            torch.rand(length, 3, 2) > 0.3,
            torch.rand(length).cumsum(0),
            y=torch.tensor([length % 3]),
            static=torch.randn(2),
        )
        for length in LENGTHS
    ]
    return Batch.from_data_list(records).padded()


@pytest.fixture(params=["low", "high"])
def model(request):
    return DynIMTS(3, 2, 8, request.param, dropout=0, num_classes=3, static_channels=2)


def test_each_record_is_read_at_its_own_last_row(model, batch):
    model.eval()
    logits = model(batch.x, batch.mask, batch.time, length=batch.length, static=batch.static)
    for row, length in enumerate(LENGTHS):
        parts = (part[row : row + 1, :length] for part in (batch.x, batch.mask, batch.time))
        torch.testing.assert_close(
            model(*parts, static=batch.static[row : row + 1])[0], logits[row]
        )


def test_padding_and_hidden_values_change_no_gradient(model, batch):
    def gradients():
        return torch.autograd.grad(model.loss(batch), list(model.parameters()))

    expected, padding = gradients(), torch.arange(9) >= batch.length[:, None]
    batch.x = batch.x.masked_fill(~batch.mask, torch.nan)
    batch.x[padding], batch.mask[padding], batch.time[padding] = 50.0, True, torch.nan
    torch.testing.assert_close(gradients(), expected)
    assert all(gradient.any() for gradient in expected)


def test_the_loss_sums_two_heads_and_the_logits_average_them(model, batch):
    first, second = (verdict := model.judge(batch)).heads
    expected = F.cross_entropy(first, batch.y) + F.cross_entropy(second, batch.y)
    torch.testing.assert_close(model.loss(batch), expected)
    torch.testing.assert_close(verdict.logits, (first + second) / 2)


def test_misuse_is_refused(model, batch):
    with pytest.raises(ValueError, match="'length' from 1 to 9"):
        model(batch.x, batch.mask, length=batch.length + 1, static=batch.static)
    with pytest.raises(ValueError, match="static"):
        model(batch.x, batch.mask)
    with pytest.raises(ValueError, match="no decoder"):
        model.impute(batch)
