"""Forecasts and their intervals are values that each kind of column could hold."""

import numpy as np
import pandas as pd
import pytest

from pyg_imts import Forecaster

HORIZON, SPLIT = 12, 900


@pytest.fixture(scope="module")
def station():
    """The truth at each forecast's time, the forecasts, their two ends, and the forecaster."""
    rng, index = np.random.default_rng(1), pd.date_range("2024-03-01", periods=1500, freq="h")
    hour, rows = index.hour.to_numpy(), len(index)
    use = rng.gamma(4, 0.25, rows) * (1.2 + np.sin(hour * np.pi / 12)) * np.linspace(1, 3, rows)
    table = pd.DataFrame(
        {
            "meter": 5e5 + use.cumsum(),
            "today": pd.Series(use).groupby(index.date).cumsum().to_numpy(),
            "wind": (40 * np.sin(hour * np.pi / 12) + rng.normal(0, 8, rows)) % 360,
            "rain": rng.exponential(2, rows) * (rng.random(rows) < 0.15),
            "sun": np.sin((hour - 6) * np.pi / 12).clip(0).round(9) * rng.uniform(300, 900, rows),
            "people": rng.poisson(120 + 10 * np.cos(hour * np.pi / 12), rows).astype(float),
            "pump": np.where(hour < 8, "off", np.where(hour < 18, "fast", "slow")),
            "height": 7.5,
            "broken": np.nan,
        },
        index,
    )
    gappy = table.mask(rng.random(table.shape) < 0.1)
    forecaster = Forecaster(HORIZON, "gaussian", angles=["wind"], bounds={"people": (None, 135)})
    forecaster.fit(gappy[:SPLIT])
    results = forecaster.backtest(gappy, index[SPLIT], 5, 0.9)
    truth = table.loc[results[0].index.get_level_values("time")].set_axis(results[0].index)
    return truth, *results, forecaster, gappy


def test_a_meter_keeps_rising_at_its_growing_pace(station):
    truth, *results, _, gappy = station
    last = gappy["meter"].ffill()[truth.index.get_level_values("origin")].to_numpy()
    for each in results:
        assert (each["meter"] >= last).all()
        assert (each["meter"].groupby("origin").diff().dropna() >= 0).all()
    forecast, actual = ((each["meter"] - last).sum() for each in (results[0], truth))
    assert forecast == pytest.approx(actual, rel=0.15)  # The pace seen in fit is 38% lower.


def test_a_daily_total_starts_again_at_midnight(station):
    truth, found, lower, *_ = station
    is_midnight = found.index.get_level_values("time").hour == 0
    assert found["today"][is_midnight].max() < 6
    assert (found["today"] - truth["today"]).abs().mean() < 0.12 * truth["today"].mean()
    assert lower["today"].min() >= 0


def test_a_direction_wraps(station):
    truth, found, lower, upper, *_ = station
    apart = (truth["wind"] - found["wind"] + 180) % 360 - 180
    assert found["wind"].between(0, 360).all()
    assert apart.abs().mean() < 7.5  # The noise alone gives 6.4.
    assert 0.85 < (found["wind"] + apart).between(lower["wind"], upper["wind"]).mean() < 0.97


def test_rain_adds_up_and_may_always_stay_away(station):
    _, found, lower, *_ = station
    assert found["rain"].mean() == pytest.approx(2 * 0.15, rel=0.25)
    assert (lower["rain"] == 0).all()


def test_nights_stay_dark_and_noon_does_not(station):
    _, found, lower, upper, *_ = station
    hour = found.index.get_level_values("time").hour
    assert (upper["sun"][(hour < 5) | (hour > 19)] == 0).all()
    assert (lower["sun"][hour == 12] > 100).all()


def test_whole_numbers_states_and_constants_stay_legal(station):
    truth, *results, forecaster, gappy = station
    for each in results:
        assert (each["people"] % 1 == 0).all()
        assert each["people"].max() <= 135
        assert set(each["pump"]) == {"off", "fast", "slow"}
        assert (each["height"] == 7.5).all()
        assert each["broken"].isna().all()
    assert (results[0]["pump"] == truth["pump"]).mean() > 0.97
    assert forecaster.predict(gappy).dtypes.equals(gappy.dtypes)


def test_a_table_that_never_moved_stays():
    table = pd.DataFrame({"a": [3.0] * 20})
    found = Forecaster(2).fit(table).predict(table)
    pd.testing.assert_frame_equal(found, pd.DataFrame({"a": 3.0}, [20, 21]))
