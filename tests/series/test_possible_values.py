"""Fills, intervals, samples and streams hold only what their columns could."""

import numpy as np
import pandas as pd
import pytest

from pyg_imts import Imputer, load
from pyg_imts.series import blocks

POINTS = np.array(["N", "NE", "E", "SE", "S", "SW", "W", "NW"])


@pytest.fixture(scope="module")
def plant():
    rng, size = np.random.default_rng(0), 720
    index = pd.date_range("2024-03-01", periods=size, freq="h")
    sun = np.sin((index.hour.to_numpy() - 6) * np.pi / 12).round(6).clip(min=0)
    slow = pd.Series(rng.normal(0, 9, size)).ewm(alpha=0.2).mean().to_numpy()
    mode = rng.choice(3, size // 12).repeat(12)
    columns = {
        "meter": 5000 + ((0.1 + sun) * rng.uniform(4, 6, size)).cumsum(),
        "sun": 700 * sun * rng.uniform(0.3, 1, size),
        "cars": rng.poisson(0.3 + sun).astype(float),
        "humidity": (92 + 4 * slow).clip(max=100),
        "lab": np.exp(rng.normal(0, 1.5, size)),
        "low": slow - rng.exponential(0.5, size),
        "mean": slow,
        "high": slow + rng.exponential(0.5, size),
        "status": np.array([200.0, 404, 500])[mode],
        "state": pd.Categorical(np.array(["off", "eco", "on"])[mode]),
        "wind": POINTS[(rng.normal(0, 0.4, size).cumsum().round() % 8).astype(int)],
    }
    truth = pd.DataFrame(columns, index)
    gaps = rng.random(truth.shape) < 0.15
    gaps[:5, 0] = gaps[-5:, 0] = gaps[290:330, :3] = gaps[400:420, 5:7] = True
    return truth, truth.mask(gaps)


@pytest.fixture(scope="module", params=[False, True], ids=["smooth", "causal"])
def imputer(request, plant):
    # A flagged reading binds no fill beside it.
    trusted = ["low", "mean", "high"]
    return Imputer("gaussian", causal=request.param, trusted=trusted).fit(plant[1])


def assert_possible(table, frame, may_pass_readings=False):
    assert table.notna().all(axis=None)
    assert table.dtypes.equals(frame.dtypes)
    pd.testing.assert_frame_equal(table.mask(frame.isna()), frame)
    assert may_pass_readings or table["meter"].is_monotonic_increasing
    assert (table["sun"].between_time("19:00", "05:00") == 0).all()
    assert (table["cars"] % 1 == 0).all()
    assert table["cars"].min() == 0 < table["lab"].min()
    assert table["humidity"].max() == 100
    assert ((table["low"] <= table["mean"]) & (table["mean"] <= table["high"])).all()
    assert set(table["status"]) == {200, 404, 500}
    assert set(table["wind"]) <= set(POINTS)


@pytest.mark.parametrize("block", [10_000, 300])
def test_every_answer_is_possible(imputer, plant, block, monkeypatch):
    monkeypatch.setattr(blocks, "block_rows", lambda model: block)
    frame = plant[1]
    filled, lower, upper = imputer.transform_with_intervals(frame)
    for table in (filled, lower, *imputer.sample(frame, 3)):
        assert_possible(table, frame)
    assert_possible(upper, frame, may_pass_readings=imputer.causal)
    numbers = frame.columns[:9]
    assert ((lower[numbers] <= filled[numbers]) & (filled[numbers] <= upper[numbers])).all(
        axis=None
    )


def test_kinds_are_named_and_saved(imputer, plant, tmp_path):
    expected = ["counter", "amount", "amount", *["continuous"] * 5, "category", "category", "angle"]
    assert imputer.kinds_.tolist() == expected
    imputer.save(tmp_path / "model")
    assert load(tmp_path / "model").transform(plant[1]).equals(imputer.transform(plant[1]))


def test_states_and_meters_are_filled_well(imputer, plant):
    truth, frame = plant
    filled, gaps = imputer.transform(frame), frame.isna()
    assert (filled["state"] == truth["state"])[gaps["state"]].mean() > 0.9
    if not imputer.causal:
        line = frame["meter"].interpolate(limit_direction="both")
        assert (filled["meter"] - truth["meter"]).abs().sum() < 0.3 * (
            line - truth["meter"]
        ).abs().sum()


def test_a_stream_gives_the_same_values_and_words(imputer, plant):
    if imputer.causal:
        stream, frame = imputer.stream(), plant[1].iloc[:60]
        rows = pd.DataFrame([stream.update(row) for _, row in frame.iterrows()])
        expected = imputer.transform(frame)
        np.testing.assert_allclose(rows.iloc[:, :9].astype(float), expected.iloc[:, :9], atol=0.02)
        assert rows.iloc[:, 9:].to_numpy().tolist() == expected.iloc[:, 9:].to_numpy().tolist()


def test_rounding_keeps_the_total_of_counts(imputer, plant):
    model = imputer.fitted_.table_model
    fill = model.run(imputer._rows(plant[1])[1])[0]
    cars = model.finish(fill, np.full_like(fill.estimate, 1.3))[plant[1]["cars"].isna(), 2]
    assert set(cars) == {1, 2}
    assert cars.mean() == pytest.approx(1.3, abs=0.06)


def test_a_ceiling_gives_way_to_new_readings(imputer, plant):
    frame = plant[1].assign(humidity=plant[1]["humidity"] + 15)
    assert imputer.transform(frame)["humidity"][frame["humidity"].isna()].max() > 103


@pytest.mark.parametrize("period", [1000, 730, "daily"])
def test_a_counter_starts_again_where_it_did(period):
    index = pd.date_range("2024", periods=500, freq="h")
    total = np.arange(500) * 10.0
    truth = pd.Series(index.hour * 10.0 + 10 if period == "daily" else total % period, index)
    frame = truth.mask((np.arange(500) + 6) % 100 < 12).mask((np.arange(500) + 3) % 146 < 6)
    filled = Imputer("gaussian").fit_transform(frame)
    np.testing.assert_allclose(filled[6:], truth[6:], atol=1e-6)


def test_a_month_s_total_starts_again_on_the_first():
    index = pd.date_range("2024", "2024-06-15", freq="6h")
    rises = pd.Series(np.random.default_rng(0).uniform(0, 10, len(index)), index)
    truth = rises.groupby(index.month).cumsum()
    frame = truth.mask((index > "2024-03-25") & (index < "2024-04-09"))
    falls = Imputer("gaussian").fit_transform(frame).diff() < 0
    assert falls.equals(truth.diff() < 0)


def test_a_percentage_stays_at_a_hundred_or_below():
    wave = np.sin(np.arange(600) * 2 * np.pi / 50)
    truth = pd.DataFrame({"driver": wave, "humidity": 70 + 28 * wave})
    imputer = Imputer("gaussian").fit(truth + np.random.default_rng(0).normal(0, 0.02, (600, 2)))
    wetter = (truth * [1.3, 1]).assign(humidity=truth["humidity"].mask(wave > 0.3))
    assert 95 < imputer.intervals(wetter)[1]["humidity"].max() <= 100


def test_nights_stay_dark_through_months_without_readings():
    rng, index = np.random.default_rng(0), pd.date_range("2023", periods=365 * 12, freq="2h")
    tilt = -0.41 * np.cos(2 * np.pi * (index.day_of_year.to_numpy() + 10) / 365)
    height = 0.77 * np.sin(tilt) - 0.64 * np.cos(tilt) * np.cos(index.hour.to_numpy() * np.pi / 12)
    sun = 900 * height.clip(min=0) * rng.uniform(0.3, 1, len(index)) - rng.uniform(0, 2, len(index))
    frame = pd.Series(sun, index).mask(index.month >= 9)
    filled = Imputer("gaussian").fit_transform(frame)
    assert filled[height < -0.1].abs().max() <= 2
    assert filled[frame.isna() & (height > 0.3)].min() > 20


def test_text_that_is_no_state_is_refused():
    numbers = ["1.5", "2", "ERR", "2"] * 20
    for cells, shown in ((numbers, "ERR"), ([f"note {n}" for n in range(80)], "note 0")):
        with pytest.raises(ValueError, match=f"holds '{shown}'"):
            Imputer().fit(pd.DataFrame({"a": cells}))


@pytest.mark.parametrize("dtype", ["boolean", object, "string"])
def test_a_state_keeps_its_dtype(dtype):
    truth = pd.Series([True] * 5 + [False] * 5, dtype=dtype).repeat(3).tolist() * 3
    frame = pd.DataFrame({"open": pd.Series(truth, dtype=dtype)})
    filled = Imputer("gaussian").fit_transform(
        frame.mask(frame.index.to_frame().to_numpy() % 15 == 7)
    )
    pd.testing.assert_frame_equal(filled, frame)


@pytest.mark.parametrize("driver", ["power", "other meter"])
def test_a_meter_follows_the_column_that_drives_it(driver):
    rng = np.random.default_rng(0)
    power = rng.choice([0.1, 9], 60).repeat(7) + rng.random(420)
    meter = pd.Series(power.cumsum())
    frame = pd.DataFrame({"meter": meter, "x": power if driver == "power" else 3 * meter})
    frame.loc[frame.index % 60 // 20 == 1, "meter"] = np.nan
    filled = Imputer("gaussian").fit_transform(frame)
    np.testing.assert_allclose(filled["meter"], meter, atol=0.01)
