import pytest
import torch
from sklearn import metrics as sk

from pyg_imts import metrics


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (metrics.masked_mae, sk.mean_absolute_error),
        (metrics.masked_mse, sk.mean_squared_error),
        (metrics.masked_mape, sk.mean_absolute_percentage_error),
        (metrics.masked_mre, lambda truth, guess: abs(truth - guess).sum() / abs(truth).sum()),
    ],
)
def test_equal_scikit_learn_whatever_lies_under_the_mask(ours, theirs):
    guess, truth, mask = torch.randn(40), torch.randn(40), torch.rand(40) < 0.5
    guess[~mask], truth[~mask] = torch.inf, torch.nan
    error = ours(guess.requires_grad_(), truth, mask)
    assert error.item() == pytest.approx(
        theirs(truth[mask].numpy(), guess[mask].detach().numpy()), rel=1e-5
    )
    (gradient,) = torch.autograd.grad(error, guess)
    assert torch.equal(gradient != 0, mask)
    assert ours(guess, truth, torch.zeros_like(mask)) == 0


def test_mape_leaves_out_zero_targets():
    assert (
        metrics.masked_mape(torch.tensor([1.0, 3]), torch.tensor([0.0, 2]), torch.ones(2).bool())
        == 0.5
    )
