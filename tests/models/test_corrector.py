import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge

from benchmarks.speed.models import networks, random_batch
from pyg_imts.datasets import SyntheticNetwork
from pyg_imts.gaussian import fit_gaussian
from pyg_imts.models import corrector
from pyg_imts.models.features import Describer


@pytest.mark.parametrize("cells", [1, 2 * 200 * 13])
def test_pieces_give_the_result_of_the_whole(cells, monkeypatch):
    _, network, batch = list(networks(random_batch(3, 200, 13)))[2]
    torch.nn.init.normal_(network.readout[-1].weight)
    whole = network.impute(batch)
    monkeypatch.setattr(corrector, "_CELLS_AT_ONCE", cells)
    assert (whole - batch.prior).abs().mean() > 0.1
    torch.testing.assert_close(network.eval().impute(batch), whole, atol=1e-4, rtol=0)


def test_each_columns_peers_are_a_ridge_regression_on_its_neighbours():
    data = SyntheticNetwork(num_nodes=20, num_steps=300)[0]
    gaussian = fit_gaussian(data)
    z, describer = gaussian.warp.forward(data.x[..., 0]), Describer.fit(gaussian, data, 0)
    for column, neighbors in enumerate(describer.neighbors):
        ridge = Ridge(0.05 * len(z), fit_intercept=False).fit(z[:, neighbors], z[:, column])
        np.testing.assert_allclose(describer.peers[column], ridge.coef_, atol=1e-4)
