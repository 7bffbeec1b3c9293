import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics.pairwise import haversine_distances
from torch_geometric.data import Batch
from torch_geometric.utils import to_dense_adj

from pyg_imts import transforms as T
from pyg_imts.data import SensorData
from pyg_imts.transforms.lookalike import LookalikeGaps


def series(rows=4000, nodes=10, missing=0.0):
    return SensorData(torch.randn(rows, nodes, 1), torch.rand(rows, nodes, 1) >= missing)


def run_lengths(hidden):
    edges = np.diff(np.pad(np.asarray(hidden, dtype=int).T, ((0, 0), (1, 1))).ravel())
    return np.flatnonzero(edges == -1) - np.flatnonzero(edges == 1)


@pytest.mark.parametrize(
    "transform",
    [T.PointMissing(), T.BlockMissing(), T.PatternMissing(), T.HideSensors([1])],
    ids=repr,
)
@pytest.mark.parametrize("batched", [False, True])
def test_readings_move_from_the_input_to_the_target(transform, batched):
    data = Batch.from_data_list([series(200, 3, 0.2)] * 2) if batched else series(200, 3, 0.2)
    before, out = data.clone(), transform(data)
    assert out.target_mask.any()
    assert torch.equal(out.mask ^ out.target_mask, before.mask)
    assert not out.x[~out.mask].any()
    assert torch.equal(out.target[out.target_mask], before.x[out.target_mask])
    assert torch.equal(data.mask, before.mask)


def test_a_seed_repeats_a_sequence_of_different_draws():
    data, first, second = series(), T.PointMissing(0.3, seed=1), T.PointMissing(0.3, seed=1)
    drawn = first(data).target_mask
    assert drawn.float().mean() == pytest.approx(0.3, abs=0.01)
    assert torch.equal(drawn, second(data).target_mask)
    assert not torch.equal(drawn, first(data).target_mask)


def test_outage_lengths():
    lengths = run_lengths(T.BlockMissing(0.002, 0, 5, 7, seed=0)(series()).target_mask[..., 0])
    assert 60 < len(lengths) < 100
    assert set(np.sort(lengths)[2:-3]) == {5, 6, 7}


def test_a_borrowed_pattern_is_the_source_shifted():
    source = series(30, 4, 0.3).mask
    hidden = T.PatternMissing(source, seed=0)(series(30, 4)).target_mask
    assert any(torch.equal(hidden, ~source.roll(shift, 0)) for shift in range(30))


@pytest.mark.parametrize("kind", ["none", "points", "dense points", "blackouts"])
def test_lookalike_gaps_have_the_tables_shape_and_the_asked_share(kind):
    rng = np.random.default_rng(0)
    gaps = rng.random((6000, 10)) < {"points": 0.1, "dense points": 0.5}.get(kind, 0)
    if kind == "blackouts":
        gaps[np.arange(6000) % 50 < 10] = True
    hidden = LookalikeGaps(gaps, 0.1).draw(6000, rng)
    assert hidden.mean() == pytest.approx(0.1, abs=0.03)
    lengths = run_lengths(hidden)
    if kind == "blackouts":
        assert np.median(lengths) == 10
        assert np.array_equal(hidden.all(1), hidden.any(1))
    else:
        assert np.median(lengths) <= 2
        assert (lengths.max() > 30) == (kind == "none")


def test_distance_graph_equals_scikit_learn():
    pos = torch.rand(8, 2, dtype=torch.float64) * 3 + 40
    out = T.DistanceGraph(sigma=150)(SensorData(torch.zeros(1, 8, 1), pos=pos))
    weight = np.exp(
        -((6371.0088 * haversine_distances(np.radians(pos.numpy())) / 150) ** 2)
    ) - np.eye(8)
    np.testing.assert_allclose(
        to_dense_adj(out.edge_index, edge_attr=out.edge_weight)[0],
        weight * (weight >= 0.1),
        atol=1e-6,
    )


def test_correlation_graph_equals_pandas(make_table):
    frame = make_table(missing=0.4)[1].assign(flat=1.0, noise=np.random.default_rng(0).random(300))
    out = T.CorrelationGraph(0.3)(SensorData.from_frame(frame))
    weight = (frame.corr().abs() - pd.DataFrame(np.eye(6), frame.columns, frame.columns)).fillna(0)
    dense = to_dense_adj(out.edge_index, edge_attr=out.edge_weight, max_num_nodes=6)[0]
    np.testing.assert_allclose(dense, weight * (weight >= 0.3), atol=1e-5)
