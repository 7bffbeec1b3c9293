"""The fills are good, plausible, and honest about their uncertainty."""

import numpy as np
import pandas as pd
import pytest
import torch

from pyg_imts import Imputer, load


def error(filled, truth, gappy):
    return np.nanmean((filled - truth).abs().where(gappy.isna()))


def linear(frame):
    return frame.interpolate("index", limit_direction="both")


@pytest.fixture(scope="module")
def fitted(make_table):
    truth, gappy = make_table(rows=3000, sensors=3, missing=0.2)
    gappy.iloc[1000:1030] = np.nan
    for start in range(50, 3000, 200):
        gappy.iloc[start : start + 8] = np.nan
    return Imputer("gaussian").fit(gappy), truth, gappy


def test_the_network_learns_what_a_linear_model_cannot():
    rng = np.random.default_rng(0)
    driver = pd.Series(rng.standard_normal(1500)).ewm(alpha=0.5).mean() * 2
    truth = pd.DataFrame({"a": driver, "b": -driver, "size": driver.abs()}) + rng.normal(
        0, 0.05, (1500, 3)
    )
    gappy = truth.mask(rng.random(truth.shape) < 0.15)
    gaussian, auto = Imputer("gaussian"), Imputer()
    errors = [error(each.fit_transform(gappy), truth, gappy) for each in (gaussian, auto)]
    assert errors[1] < 0.7 * errors[0] < 0.7 * error(linear(gappy), truth, gappy)


def test_several_coverages_at_once_are_each_alone(fitted):
    imputer, _, gappy = fitted
    lower, upper = imputer.intervals(gappy[:100], [0.5, 0.9])
    for n, coverage in enumerate([0.5, 0.9]):
        alone = imputer.intervals(gappy[:100], coverage)
        assert lower[n].equals(alone[0])
        assert upper[n].equals(alone[1])


def test_intervals_cover_and_widen_deep_in_a_gap(fitted):
    imputer, truth, gappy = fitted
    filled, hidden = imputer.transform(gappy), gappy.isna().to_numpy()
    for coverage in (0.5, 0.9):
        lower, upper = imputer.intervals(gappy, coverage)
        assert ((lower <= truth) & (truth <= upper)).to_numpy()[hidden].mean() == pytest.approx(
            coverage, abs=0.05
        )
        assert ((lower <= filled) & (filled <= upper)).all(axis=None)
    width = upper - lower
    assert not width.to_numpy()[~hidden].any()
    assert width.iloc[1015].mean() > 1.2 * width.iloc[[1000, 1029]].mean(axis=None)


def test_samples_match_the_intervals_and_move_together(fitted):
    imputer, _, gappy = fitted
    part = gappy.iloc[900:1100]
    draws, hidden = np.stack(imputer.sample(part, n=60)), part.isna().to_numpy()
    lower, upper = (end.to_numpy() for end in imputer.intervals(part, 0.8))
    assert ((lower <= draws) & (draws <= upper))[:, hidden].mean() == pytest.approx(0.8, abs=0.04)
    assert (draws[:, ~hidden] == part.to_numpy()[~hidden]).all()
    assert np.corrcoef(draws[:, 115, 0], draws[:, 116, 0])[0, 1] > 0.5
    assert np.corrcoef(draws[:, 115, 0], draws[:, 115, 1])[0, 1] > 0.5


def test_a_sensor_that_validates_worse_gets_the_better_fill(make_table):
    truth, gappy = make_table(rows=1000)
    # A clock on jittered rows: interpolation is exact, and a model of even steps is not.
    index = np.arange(1000) + np.random.default_rng(0).uniform(-0.2, 0.2, 1000)
    truth, gappy = truth.set_axis(index).assign(ramp=index), gappy.set_axis(index)
    gappy["ramp"] = truth["ramp"].where(gappy["s0"].notna() | (index < 20) | (index > 980))
    imputer = Imputer("gaussian", counters=()).fit(gappy)
    assert (imputer.validation_["mae"] <= imputer.validation_["interpolation_mae"]).all()
    assert (imputer.validation_["fallback"] > 0).tolist() == [False] * 4 + [True]
    errors = [
        error(each["ramp"], truth["ramp"], gappy["ramp"])
        for each in (imputer.transform(gappy), linear(gappy))
    ]
    assert errors[0] <= errors[1] + 1e-9


def test_uneven_times(make_table):
    truth, gappy = make_table(rows=3000)
    rng = np.random.default_rng(0)
    kept = rng.random(3000) < 0.3
    index = truth.index[kept] + pd.to_timedelta(rng.integers(600, size=kept.sum()), "s")
    truth, gappy = truth[kept].set_axis(index), gappy[kept].set_axis(index)
    assert error(Imputer("gaussian").fit_transform(gappy), truth, gappy) < 0.4 * error(
        linear(gappy), truth, gappy
    )


def test_one_model_learns_from_many_short_records(make_table):
    truths, records = zip(
        *(make_table(rows=10 + seed, sensors=3, seed=seed) for seed in range(30)), strict=True
    )
    filled = Imputer(model_params={"steps": 20}).fit_transform(list(records))
    truth, gappy = pd.concat(truths), pd.concat(records)
    assert error(pd.concat(filled), truth, gappy) < 0.7 * error(
        pd.concat(map(linear, records)), truth, gappy
    )


@pytest.mark.parametrize("causal", [False, True])
def test_one_wild_reading_spoils_nothing(make_table, causal):
    truth, gappy = make_table(rows=600)
    gappy.iloc[300, 0], gappy.iloc[301:304, 0], gappy.iloc[300, 1] = np.nan, np.nan, np.nan
    spiked = gappy.copy()
    spiked.iloc[300, 0] = 1e9
    clean, spoiled = (Imputer("gaussian", causal).fit_transform(each) for each in (gappy, spiked))
    assert spoiled.iloc[300, 0] == 1e9
    assert error(spoiled, truth, spiked) == pytest.approx(error(clean, truth, spiked), rel=0.02)


def test_a_column_that_really_moves_far_is_followed(make_table):
    gappy = make_table(rows=600)[1][["s0"]]
    later = gappy + 1000
    later.iloc[:10] = later.iloc[:10].fillna(1050)
    filled = Imputer("gaussian").fit(gappy).transform(later)
    assert (filled - 1050).abs().where(later.isna()).median().item() < 50


def test_rain_stays_dry_and_never_negative(make_table):
    truth, gappy = make_table(rows=2000)
    truth["rain"] = (truth["s0"] - truth["s0"].quantile(0.9)).clip(lower=0).round(1)
    gappy["rain"] = truth["rain"].where(gappy["s1"].notna())
    imputer = Imputer("gaussian").fit(gappy)
    fills = imputer.transform(gappy)["rain"][gappy["rain"].isna()]
    assert 0.85 < (fills == 0).mean() < 0.95
    assert (
        min(
            fills.min(),
            imputer.intervals(gappy)[0]["rain"].min(),
            imputer.sample(gappy, 1)[0]["rain"].min(),
        )
        == 0
    )


def test_a_frost_is_not_clipped_because_summer_had_none(make_table):
    summer = make_table()[1] - 25
    assert summer.min(axis=None) > 0
    winter = summer - 40
    assert (
        Imputer("gaussian").fit(summer).transform(winter).where(winter.isna()).median(axis=None)
        < -5
    )


def test_units_do_not_matter(make_table):
    gappy = make_table()[1]
    scale, shift = np.array([1e-9, 1, 1e6, 1]), np.array([0, 1e9, 0, -500])
    moved = (Imputer("gaussian").fit_transform(gappy * scale + shift) - shift) / scale
    np.testing.assert_allclose(moved, Imputer("gaussian").fit_transform(gappy), atol=0.02)


def test_many_sensors_take_the_sparse_path(make_table):
    truth, gappy = make_table(rows=220, sensors=320)
    filled = Imputer(model_params={"steps": 2, "hidden_channels": 4}).fit_transform(gappy)
    assert error(filled, truth, gappy) < 0.4 * error(linear(gappy), truth, gappy)


def test_the_graph_points_from_source_to_target():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((1000, 2)), columns=["noise", "leader"])
    frame.insert(0, "unread", np.nan)
    frame["follower"] = frame["leader"].shift() + 0.1 * rng.standard_normal(1000)
    graph = Imputer("gaussian").fit(frame).graph_
    assert graph.stack().idxmax() == ("follower", "leader")
    assert graph.loc["follower", "leader"] > 0.7


@pytest.mark.parametrize("causal", [False, True])
def test_a_stuck_error_code_reaches_no_other_column(make_table, causal):
    truth, gappy = make_table(rows=600)
    gappy.iloc[100:106, 0], gappy.iloc[104, 1] = 9999, np.nan
    assert abs(Imputer("gaussian", causal).fit_transform(gappy) - truth).iloc[104, 1] < 3


def test_a_new_level_is_not_wild(make_table):
    gappy = make_table()[1]
    gappy.iloc[150:, 0] += 900
    gappy.iloc[151, 0] = np.nan
    filled = Imputer("gaussian").fit(gappy.iloc[:150]).transform(gappy)
    assert filled.iloc[151, 0] == pytest.approx(gappy.iloc[:, 0].interpolate().iloc[151])


@pytest.mark.parametrize("causal", [False, True])
def test_a_sensor_that_shifts_after_fit_is_followed(make_table, causal):
    truth, gappy = make_table(rows=1200)
    imputer = Imputer("gaussian", causal).fit(gappy.iloc[:600])
    truth, gappy = (table.iloc[600:] + np.array([25, 0, 0, 0]) for table in (truth, gappy))
    assert error(imputer.transform(gappy).iloc[100:], truth, gappy) < error(
        linear(gappy), truth, gappy
    )


def test_an_odd_reading_gives_no_absurd_fill_in_a_related_skewed_column():
    rng = np.random.default_rng(0)
    shared = rng.standard_normal(1500)
    frame = pd.DataFrame({"even": shared, "skewed": np.exp(shared + rng.normal(0, 0.05, 1500))})
    frame.loc[700, "even"] = 14
    frame.loc[700, "skewed"] = np.nan
    filled = Imputer("gaussian").fit(frame.drop(700).reindex(frame.index)).transform(frame)
    assert filled.loc[700, "skewed"] < 10 * frame["skewed"].max()


def test_the_network_keeps_its_fills_on_rows_far_above_those_it_learned_from(make_table):
    truth, gappy = make_table(rows=600)
    errors = [
        error(imputer.fit(gappy).transform(gappy + 60), truth + 60, gappy)
        for imputer in (Imputer("gaussian"), Imputer(model_params={"steps": 150}))
    ]
    assert errors[1] < 1.1 * errors[0]


def test_a_fit_is_the_same_on_any_number_of_threads(make_table):
    gappy, fills = make_table(rows=400)[1], []
    try:
        for threads in (3, 1):
            torch.set_num_threads(threads)
            fills.append(Imputer(model_params={"steps": 30}).fit_transform(gappy))
    finally:
        torch.set_num_threads(1)
    pd.testing.assert_frame_equal(*fills, check_exact=True)


def test_the_network_hears_the_long_memory_where_that_is_better(tmp_path):
    rng = np.random.default_rng(0)
    stays = rng.normal(0, 3, (150, 1, 4)) + rng.standard_normal((150, 30, 4))
    gappy = list(np.where(rng.random(stays.shape) < 0.7, np.nan, stays))
    imputer = Imputer(model_params={"steps": 30}).fit(gappy)
    imputer.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.fitted_.table_model.grid_model.second_opinion is not None
    np.testing.assert_array_equal(loaded.transform(gappy), imputer.transform(gappy))
    # The least possible error is that of the noise.
    assert np.abs(np.array(imputer.transform(gappy)) - stays)[np.isnan(gappy)].mean() < 0.92
