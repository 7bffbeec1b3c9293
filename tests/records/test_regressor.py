"""What `Regressor` adds to the parts that it shares with `Classifier`."""

import numpy as np
import pandas as pd
import pytest
import torch

from pyg_imts import Regressor, load

LIGHT = {"parts": ["linear", "trees"], "rounds": 30, "folds": 2}


class MeanLevel(torch.nn.Module):
    def __init__(self, num_nodes, out_channels):
        super().__init__()
        self.linear = torch.nn.Linear(num_nodes, out_channels)

    def forward(self, x, mask):
        return self.linear((x.sum(1) / mask.sum(1).clamp(min=1))[..., 0])


def levels(count, seed=0):
    """Two steady sensors, and standard normal noise for the labels."""
    rng = np.random.default_rng(seed)
    level = rng.standard_normal((count, 2))
    x = level[:, None] + 0.05 * rng.standard_normal((count, 4, 2))
    return x, *level.T, rng.standard_normal(count)


@pytest.mark.parametrize(
    ("model", "params"),
    [
        ("auto", {"parts": ["kernels", "linear", "trees", "network"], "thresholds": 168}),
        ("dynimts", {"checks": 1}),
        (MeanLevel, {"checks": 1, "lr": 0.1}),
    ],
)
def test_every_model_learns_and_is_saved(model, params, tmp_path):
    x, level, _, noise = levels(300)
    y = 100 + 10 * level + noise
    fitted = Regressor(model, model_params=params | {"steps": 40, "folds": 2}).fit(x[:200], y[:200])
    assert fitted.score(x[200:], y[200:]) > 0.8
    assert fitted.validation_["r2"].min() > 0.3
    fitted.save(tmp_path / "model")
    loaded = load(tmp_path / "model", model=MeanLevel)
    np.testing.assert_array_equal(loaded.predict(x), fitted.predict(x))
    np.testing.assert_array_equal(loaded.intervals(x), fitted.intervals(x))


def test_intervals_follow_the_noise_of_each_record():
    x, level, cue, noise = levels(4000)
    spread = np.exp(0.5 * cue)
    y = 2 * level + spread * noise
    lower, upper = Regressor(model_params=LIGHT).fit(x[:2000], y[:2000]).intervals(x[2000:])
    inside, spread = (lower < y[2000:]) & (y[2000:] < upper), spread[2000:]
    for group in (spread < 0.7, spread > 1.4):
        assert inside[group].mean() == pytest.approx(0.9, abs=0.05)
    assert np.median((upper - lower) / spread) == pytest.approx(2 * 1.645, rel=0.15)


def test_a_skewed_positive_target_gets_its_mean_and_lopsided_ends():
    x, level, _, noise = levels(3000)
    y, center = np.exp(2 + 0.6 * level + 0.6 * noise), 2 + 0.6 * level[2000:]
    fitted = Regressor(model_params=LIGHT).fit(x[:2000], y[:2000])
    found = (fitted.predict(x[2000:]), *fitted.intervals(x[2000:]))
    for values, shift in zip(found, (0.6**2 / 2, -0.6 * 1.645, 0.6 * 1.645), strict=True):
        assert np.abs(np.log(values) - center - shift).mean() < 0.12


def test_a_wild_label_sways_no_prediction():
    x, level, _, noise = levels(400)
    y = 10 * level + noise
    fitted = Regressor(model_params=LIGHT).fit(x[:300], np.r_[1e6, y[1:300]])
    assert fitted.score(x[300:], y[300:]) > 0.9


def test_a_long_frame_gets_its_ids_back_and_wider_coverage_widens():
    x, level, _, noise = levels(40)
    ids = pd.Index([f"p{n}" for n in range(40)], name="id")
    frame = pd.DataFrame(x.reshape(-1, 2), pd.MultiIndex.from_product([ids, range(4)]))
    fitted = Regressor(model_params=LIGHT).fit(frame, pd.Series(level + noise, ids)[::-1])
    (inner, outer), _ = fitted.intervals(frame, [0.5, 0.999])
    assert fitted.predict(frame).index.equals(ids)
    assert (outer < inner).all()
    with pytest.raises(ValueError, match="between 0 and 1"):
        fitted.intervals(frame, 90)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (["short", "long"] * 5, "need a Classifier"),
        (pd.to_timedelta(range(10), "D"), "such as days"),
        ([np.inf, *range(9)], "infinite"),
    ],
)
def test_labels_that_are_no_numbers_are_refused(labels, cause):
    with pytest.raises(ValueError, match=cause):
        Regressor().fit(levels(10)[0], labels)
