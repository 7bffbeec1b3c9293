"""The next rows come at the right times, and in the form that the table came in."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from torch_geometric.data import Batch

from pyg_imts import Forecaster
from pyg_imts.data import SensorData, SlidingWindows
from pyg_imts.data.columns import Columns
from pyg_imts.tables.pace import Pace
from pyg_imts.tables.stacked import StackedTable
from pyg_imts.tables.timed_rows import TimedRows
from pyg_imts.tables.timeline import Timeline

_HOURS = pd.date_range("2024-01-01", periods=1000, freq="h")
_BERLIN = {"tz": "Europe/Berlin", "periods": 60}


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range(end="2024-10-27 05:00", freq="h", **_BERLIN),
        pd.date_range(end="2024-04-02", freq="D", **_BERLIN),
        pd.date_range(end="2024-11-01", freq="MS", **_BERLIN),
        *(
            pd.date_range(end="2024-04-30", periods=60, freq=f)
            for f in ("ME", "QS", "YE", "W", "B")
        ),
        pd.date_range("2020-01-01", periods=60, freq="MS") + pd.Timedelta("14D 9h"),
        pd.date_range("2024", periods=60, freq="100ms"),
        _HOURS[(_HOURS.hour >= 9) & (_HOURS.hour < 13)],
        _HOURS.delete([5, 170, 171, 400]),
        pd.timedelta_range(0, periods=60, freq="90s"),
        pd.Index(np.arange(1950, 2010)),
        pd.Index(np.arange(60) / 10),
    ],
    ids=lambda index: str(index[-1]),
)
def test_the_next_times_are_the_calendars(index):
    table = StackedTable(pd.Series(0.0, index[:-7]))
    timeline = Timeline.fit(table)
    rows = TimedRows.of(table, Columns([0]), timeline)
    found = Pace.fit(rows, timeline).following(rows.clocks[-1:], 7, timeline.timezone)[0]
    times = table.as_times(found[:, 0])
    assert (times.tolist(), times.dtype) == (index[-7:].tolist(), index.dtype)
    np.testing.assert_allclose(found, timeline.clocks(index[-7:]), atol=1e-6, rtol=0)


@pytest.fixture(scope="module")
def fitted(make_table):
    """A forecaster, two records, and their forecasts."""
    table = make_table(rows=90, sensors=2)[1]
    records = [table[:50], table[50:]]
    forecaster = Forecaster(3).fit(records)
    return forecaster, records, [forecaster.predict(each) for each in records]


def long(records):
    return pd.concat(dict(zip("yx", records, strict=True)), names=["id"])


def events(records):
    return long(records).rename_axis(columns="name").stack(future_stack=True).reset_index(name="v")


@pytest.mark.parametrize(
    ("convert", "keys"),
    [
        (list, {}),
        (long, {}),
        (lambda r: long(r).swaplevel(), {"time": "time"}),
        (lambda r: long(r).reset_index("id"), {"record": "id"}),
        (
            lambda r: long(r).reset_index()[["s1", "time", "id", "s0"]],
            {"record": "id", "time": "time"},
        ),
        (events, {"record": "id", "time": "time", "sensor": "name"}),
        (lambda r: pl.from_pandas(long(r).reset_index()), {"record": "id"}),
        (lambda r: r[0].to_period(), {}),
        (lambda r: [SensorData.from_frame(e, edge_index=torch.tensor([[0], [1]])) for e in r], {}),
        (lambda r: Batch.from_data_list([SensorData.from_frame(r[1])] * 2), {}),
    ],
)
def test_each_form_gives_the_same_forecast_in_that_form(fitted, convert, keys):
    forecaster, records, forecasts = fitted
    forecaster.set_params(**dict.fromkeys(("record", "time", "sensor")) | keys)
    found, expected = forecaster.predict(convert(records)), convert(forecasts)
    forecaster.set_params(record=None, time=None, sensor=None)
    assert type(found) is type(expected)
    for own, other in zip(
        *(e if isinstance(e, list) else [e] for e in (found, expected)), strict=True
    ):
        if isinstance(own, SensorData):
            assert set(own.keys()) == set(other.keys())
            for key in ("x", "mask", "time"):
                torch.testing.assert_close(own[key], other[key])
        else:
            frames = (
                each.to_pandas() if isinstance(each, pl.DataFrame) else each
                for each in (own, other)
            )
            pd.testing.assert_frame_equal(*frames, rtol=1e-5)


def test_an_array_gives_an_array():
    array = np.arange(40)[:, None, None] * np.array([[1, -1], [2, -3], [0, 1.5]])
    array = array + np.random.default_rng(0).normal(0, 0.01, array.shape)
    np.testing.assert_allclose(
        Forecaster(2).fit(array[:38]).predict(array[:38]), array[38:], atol=0.2
    )


def test_times_can_be_asked_for_by_record(fitted):
    forecaster, records, forecasts = fitted
    between = forecasts[1].index[0] + pd.Timedelta("15min")
    at = pd.MultiIndex.from_tuples([("y", forecasts[0].index[2]), ("x", between)])
    found = forecaster.predict(long(records), at=at)
    assert found.index.equals(at)
    expected = [forecasts[0].iloc[2], [0.75, 0.25, 0] @ forecasts[1]]
    np.testing.assert_allclose(found, expected, rtol=1e-6)
    assert [len(each) for each in forecaster.predict(records, at=[[], [between]])] == [0, 1]
    pd.testing.assert_frame_equal(forecaster.predict(records[0], horizon="2h"), forecasts[0][:2])
    assert forecaster.backtest(long(records), stride=50).index.unique("record").tolist() == [
        "y",
        "x",
    ]


def test_a_windows_horizon_is_hidden():
    x = torch.arange(10.0).view(-1, 1, 1)
    x[8] = torch.nan
    windows = SlidingWindows(SensorData(x), 3, stride=4, horizon=2)
    batch = Batch.from_data_list(list(windows))
    assert batch.x.flatten(1).tolist() == [[0, 1, 2, 0, 0], [4, 5, 6, 0, 0], [5, 6, 7, 0, 0]]
    assert batch.target[batch.target_mask].tolist() == [3, 4, 7, 9]
    assert not batch.mask[:, 3:].any()
    with pytest.raises(ValueError, match="window of 1 to 8 rows"):
        SlidingWindows(SensorData(x), 9, horizon=2)
