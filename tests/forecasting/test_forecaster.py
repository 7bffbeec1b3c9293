"""Accuracy against known processes, intervals, leaks, saving, and the networks."""

import inspect

import numpy as np
import pandas as pd
import pytest
import torch
from lightning.pytorch import Callback
from sklearn.base import clone
from torch import nn
from torch_geometric.nn import GCNConv

from pyg_imts import Forecaster, load
from pyg_imts.saving.schema import NetworkPart
from pyg_imts.series.forecasting.saved import FORECASTER_SCHEMA

HORIZON, SPLIT, MEMORY = 6, 1500, 0.8


class Mine(nn.Module):
    def __init__(self, in_channels, width=4):
        super().__init__()
        self.conv, self.out = GCNConv(in_channels, width), nn.Linear(width, in_channels)

    def forward(self, x, prior, edge_index):
        return prior + 0.1 * self.out(self.conv(x, edge_index)).mean(1, keepdim=True)


@pytest.fixture(scope="module")
def process():
    """A day's cycle and an autoregression: the table, a gappy copy, and the cycle alone."""
    rng, index = np.random.default_rng(0), pd.date_range("2024", periods=2400, freq="h", name="t")
    noise = rng.standard_normal((len(index), 3))
    for row in range(1, len(noise)):
        noise[row] += MEMORY * noise[row - 1]
    cycle = 200 + np.outer(np.sin(np.arange(len(index)) * np.pi / 12), [4, -3, 2])
    truth = pd.DataFrame(cycle + noise, index, list("abc"))
    return truth, truth.mask(rng.random(truth.shape) < 0.15), cycle


@pytest.fixture(scope="module")
def auto(process):
    return Forecaster("6h", model_params={"steps": 20, "checks": 1}).fit(process[1][:SPLIT])


@pytest.fixture(scope="module", params=["auto", "dynimts", Mine])
def any_model(request, process, auto):
    params = {"steps": 2, "checks": 1, "window": 10, "batch_size": 4}
    if request.param == "auto":
        return auto
    return Forecaster(HORIZON, request.param, model_params=params).fit(process[1][:150])


def test_it_comes_close_to_the_best_possible_forecast(process, auto):
    truth, gappy, cycle = process
    found = auto.backtest(gappy, start=truth.index[SPLIT])
    origin, row = (truth.index.get_indexer(found.index.get_level_values(n)) for n in range(2))
    fading = MEMORY ** np.arange(len(truth))[:, None].clip(max=2000)
    carried = ((gappy - cycle) / fading).ffill().to_numpy()[:2000]
    known = row < 2000
    best = cycle[row[known]] + carried[origin[known]] * fading[row[known]]
    ours, least = (
        np.abs(each - truth.to_numpy()[row[known]]).mean()
        for each in (found[known].to_numpy(), best)
    )
    assert (auto.model_, auto.horizon_, auto.season_) == ("auto", 6, pd.Timedelta("1D"))
    assert ours < 1.04 * least


def test_intervals_hold_their_share_at_each_step(process, auto):
    truth, gappy, _ = process
    found, lower, upper = auto.backtest(gappy, truth.index[SPLIT], coverage=[0.5, 0.9])
    actual = truth.loc[found.index.get_level_values("time")].to_numpy()
    for coverage, low, high in zip([0.5, 0.9], lower, upper, strict=True):
        inside = ((low <= actual) & (actual <= high)).to_numpy().reshape(-1, HORIZON, 3)
        np.testing.assert_allclose(inside.mean((0, 2)), coverage, atol=0.06)
        assert ((low <= found) & (found <= high)).all(axis=None)


def test_intervals_widen_in_an_outage_and_with_the_swings(process, auto):
    truth, _, cycle = process
    silent, wild = truth.assign(a=truth["a"][:-30]), cycle + 3 * (truth - cycle)
    usual, stale, wide = (
        np.subtract(*auto.intervals(each)[::-1])["a"] for each in (truth, silent, wild)
    )
    assert usual.iloc[-1] > 1.3 * usual.iloc[0]
    assert stale.iloc[0] > 1.3 * usual.iloc[0]
    assert (wide > 2 * usual).all()


def test_validation_reports_the_naive_forecasts_of_the_held_out_rows(process):
    truth = process[0][:300]
    scores = Forecaster(3, "gaussian").fit(truth).validation_
    assert scores.index.names == ["column", "step"]
    for step in (1, 3):
        rows = slice(149 + step, None)
        for name, lag in (("last_value_mae", step), ("last_season_mae", 24)):
            expected = truth.diff(lag)[rows].abs().mean()
            np.testing.assert_allclose(scores[name].xs(step, level="step"), expected, rtol=1e-4)
    assert (scores["mae"] < scores["last_season_mae"]).all()


def test_rewriting_the_future_changes_no_forecast(process, any_model):
    gappy = process[1][:230]
    other, origin = gappy.copy(), gappy.index[200]
    other.iloc[201:] = 180 + other.iloc[201:].fillna(0).to_numpy()[::-1] / 10
    alone = any_model.predict_with_intervals(gappy[:201])
    for table in (gappy, other):
        for found, expected in zip(any_model.backtest(table, origin, 100, 0.9), alone, strict=True):
            np.testing.assert_allclose(found.loc[origin], expected, rtol=1e-6)
            assert found.loc[origin].index.equals(expected.index)


def test_a_saved_model_gives_the_same_answers(process, any_model, tmp_path):
    any_model.save(tmp_path / "model")
    loaded = load(tmp_path / "model", model=Mine)
    results = (each.predict_with_intervals(process[1][:100]) for each in (any_model, loaded))
    for before, after in zip(*results, strict=True):
        pd.testing.assert_frame_equal(before, after, check_exact=True)
    pd.testing.assert_frame_equal(any_model.validation_, loaded.validation_)
    assert clone(loaded).get_params() == any_model.get_params()


def test_no_field_is_left_out_of_its_part():
    for part in (each for each in FORECASTER_SCHEMA.parts if not isinstance(each, NetworkPart)):
        assert set(part.fields.values()) == set(inspect.signature(part.cls).parameters)


def test_a_module_never_sees_the_rows_that_it_is_scored_on(process):
    seen = []

    class Spy(Mine):
        def forward(self, x, mask, prior, edge_index):
            seen.append((mask[:, -2:, 1:], x[:, -2:, 1:], mask[:, -2:, 0], edge_index))
            return super().forward(x, prior, edge_index)

    ours = Forecaster(2, Spy, covariates=["a"], model_params={"steps": 2, "checks": 1})
    ours.fit(process[0][:80], edges=torch.tensor([[0], [2]]))
    assert not any(mask.any() or x.any() for mask, x, *_ in seen)
    assert all(known.any() and edges.tolist() == [[0], [2]] for *_, known, edges in seen)


def test_a_record_does_not_depend_on_those_beside_it(process, auto):
    records = [process[1][start : start + length] for start, length in ((0, 3), (500, 90), (40, 1))]
    for record, found in zip(records, auto.predict(records), strict=True):
        pd.testing.assert_frame_equal(found, auto.predict(record), rtol=1e-6)


def test_a_fit_repeats(process):
    first, second = (Forecaster(2).fit(process[1][:60]) for _ in range(2))
    assert first.model_ == "gaussian"
    pd.testing.assert_frame_equal(*(each.predict(process[1][:60]) for each in (first, second)))


def test_an_interrupted_fit_resumes(process, tmp_path):
    class Interrupt(Callback):
        def __init__(self, limit):
            self.steps, self.limit = 0, limit

        def on_train_batch_end(self, *_):
            self.steps += 1
            if self.steps > self.limit:
                raise KeyboardInterrupt

    settings = {"model_params": {"steps": 5, "checks": 1}, "checkpoint": tmp_path / "progress"}
    with pytest.raises(KeyboardInterrupt):
        Forecaster(2, Mine, callbacks=[Interrupt(5)], **settings).fit(process[1][:60])
    Forecaster(2, Mine, callbacks=[rest := Interrupt(9)], **settings).fit(process[1][:60])
    assert rest.steps == 2  # Only those on all rows were left.
    assert not list(tmp_path.iterdir())


def test_a_new_level_is_kept_and_leaves_the_others_alone(process, auto):
    truth = process[0]
    moved = truth.assign(a=truth["a"] + 25 * (np.arange(len(truth)) > len(truth) - 60))
    found, usual = auto.predict(moved), auto.predict(truth)
    assert (found["a"] - usual["a"]).min() > 18
    assert (found - usual)[["b", "c"]].abs().max(axis=None) < 1


def test_a_wild_last_reading_is_not_followed(process, auto):
    wild, gap = process[0][:300].copy(), process[0][:300].copy()
    wild.iloc[-1, 0], gap.iloc[-1, 0] = 9999, np.nan
    pd.testing.assert_frame_equal(auto.predict(wild), auto.predict(gap))


def test_a_short_monthly_table_keeps_its_trend_and_its_season():
    month, rng = np.arange(72), np.random.default_rng(0)
    sales = 300 + 2 * month + 20 * np.cos(month * np.pi / 6) + rng.standard_normal(72)
    series = pd.Series(sales, pd.date_range("2018", periods=72, freq="MS"))
    found = Forecaster("365D").fit(series[:60]).predict(series[:60])
    assert found.index.equals(series.index[60:])
    assert (found - series[60:]).abs().mean() < 5  # The last season is 24 off.


def test_a_covariate_counts_at_the_time_that_is_forecast():
    rng, index = np.random.default_rng(0), pd.date_range("2024", periods=303, freq="D")
    price = rng.standard_normal(303)
    table = pd.DataFrame({"price": price, "sold": 500 - 5 * price + rng.normal(0, 0.3, 303)}, index)
    given = table.assign(sold=table["sold"][:300])
    forecaster = Forecaster(3, covariates=["price"]).fit(given)
    pd.testing.assert_frame_equal(forecaster.predict(given), table[300:], atol=1, check_freq=False)
    assert forecaster.validation_.index.unique("column").tolist() == ["sold"]
    with pytest.raises(ValueError, match="'price' must be known up to 2024-10-29"):
        forecaster.predict(given[:302])


def test_irregular_records_are_forecast_at_the_times_asked_for():
    rng, records = np.random.default_rng(0), []
    for slope in rng.standard_normal(60):
        hours = np.sort(rng.uniform(0, 30, 30))
        values = 300 + slope * hours + rng.normal(0, 0.1, 30)
        records.append(pd.DataFrame({"x": values, "slope": slope}, hours))
    forecaster = Forecaster(8.0, "gaussian", counters=()).fit(records[:50])
    past = [record[:18.0] for record in records[50:]]
    later = [
        whole[18.0 : part.index[-1] + 8] for whole, part in zip(records[50:], past, strict=True)
    ]
    found = pd.concat(forecaster.predict(past, at=[each.index for each in later]))
    truth = pd.concat(later)
    assert found.index.equals(truth.index)
    last = np.repeat([each["x"].iloc[-1] for each in past], [len(each) for each in later])
    assert (found["x"] - truth["x"]).abs().mean() < 0.3 * (last - truth["x"]).abs().mean()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"horizon": 0}, "1 to 5,000 rows, got 0"),
        ({"horizon": "400D"}, "1 to 5,000 rows, got 9,600"),
        *(
            ({"horizon": bad}, "whole number of rows or a duration")
            for bad in ("-1h", 1.5, None, "3M")
        ),
        ({"horizon": 40}, "Too little history.*takes 80 rows.*has 60"),
        ({"covariates": ["d"]}, "'covariates' names 'd'"),
        ({"covariates": list("abc")}, "nothing to forecast"),
        ({"model": "sad"}, "one of auto, gaussian, dynimts"),
        ({"model_params": {"lags": 2}}, "no setting 'lags'"),
        ({"model": "dynimts", "model_params": {"window": 12}}, "must be above 12"),
    ],
)
def test_bad_settings_are_refused(process, settings, message):
    with pytest.raises(ValueError, match=message):
        Forecaster(**settings).fit(process[0][:60])


def test_bad_requests_are_refused(process, auto):
    table = process[0][:24]
    for call, message in [
        (lambda: auto.predict(table.assign(d=1.0)), "Column 'd' was not in the table"),
        (lambda: auto.predict(table * np.nan), "Too little history: the table has no reading"),
        (lambda: auto.predict([table, table[:0]]), "record 1 has no reading"),
        (lambda: auto.predict(table, at=["2024-01-02 08:00"]), "to 2024-01-02 05:00"),
        (lambda: auto.predict(table, at=table.index[-1]), "from after 2024-01-01 23:00"),
        (lambda: auto.predict(table, at=[3]), "Expected dates"),
        (lambda: auto.predict(table, horizon=7), "horizon of 6 rows, not 7"),
        (lambda: auto.predict(process[0][::24]), "fitted at a step of 1h"),
        (lambda: auto.intervals(table, 90), "between 0 and 1"),
        (lambda: auto.backtest(table[:6]), "Too little history"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
