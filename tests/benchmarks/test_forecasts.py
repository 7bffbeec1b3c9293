import numpy as np
import pandas as pd
import pytest

from benchmarks.protocols import TEST, VALIDATION
from benchmarks.tasks import forecast_icu, forecast_tables


def test_the_simple_forecasts_of_a_daily_wave(monkeypatch):
    index = pd.date_range("2024", periods=600, freq="h")
    wave = pd.DataFrame({"a": np.sin(np.arange(600) * np.pi / 12)}, index)
    monkeypatch.setitem(forecast_tables.TABLES, "wave", lambda: wave)
    monkeypatch.setattr(forecast_tables, "hide", lambda frame, _: frame)
    study = forecast_tables.TableForecast("wave", TEST)
    last, *others = (study.evaluate(m, 0, None, {})["mae"] for m in forecast_tables.SIMPLE)
    changes = [wave["a"].diff(step).abs().mean() for step in range(1, 13)]
    assert last == pytest.approx(np.mean(changes) / wave["a"].std(), rel=0.03)
    assert max(others) < 0.01


@pytest.mark.parametrize("part", [TEST, VALIDATION])
def test_icu_errors_are_averaged_within_each_variable_first(monkeypatch, part):
    hours = pd.to_timedelta([1, 24, 30], "h")
    stay = pd.DataFrame(
        {"often": [0.0, 2, 2], "once": [5, np.nan, 5], "static": [1, np.nan, np.nan]}, hours
    )
    stays = pd.concat(dict.fromkeys(range(10), stay), names=["stay", "time"])
    monkeypatch.setattr(forecast_icu, "stays", lambda: stays)
    scores = forecast_icu.StayForecast(part).evaluate("last-value", 0, None, {})
    assert (scores["mse"], scores["mae"]) == (500, 50)
