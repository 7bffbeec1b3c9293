import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from torch_geometric.data import Batch
from torch_geometric.loader import DataLoader

from pyg_imts.data import LengthSampler, SensorRecord, insert_absent_rows, resample
from pyg_imts.data.normal_scores import NormalScores
from pyg_imts.data.runs import GrowingRuns, Runs
from pyg_imts.data.summaries import STATISTICS, Memories, Summaries


@pytest.fixture
def records():
    def record(number, length):
        x = torch.randn(length, 3, 1).masked_fill(torch.rand(length, 3, 1) < 0.4, torch.nan)
        time = (torch.rand(length) * 3).cumsum(0)
        return SensorRecord(x, time=time, y=torch.tensor([number]), static=torch.randn(2))

    return [record(n, length) for n, length in enumerate(torch.randint(1, 30, (40,)).tolist())]


def test_the_stock_loader_batches_unequal_lengths(records):
    sampler, seen, padding = LengthSampler([r.num_steps for r in records], 4), [], 0
    for batch in DataLoader(records, batch_sampler=sampler):
        padded = batch.padded()
        padding += padded.time.numel() - len(batch.time)
        for row, (number, length) in enumerate(zip(batch.y.tolist(), batch.length, strict=True)):
            seen.append(number)
            assert torch.equal(padded.static[row], records[number].static)
            assert not padded.mask[row, length:].any()
            for key in ("x", "mask", "time"):
                assert torch.equal(padded[key][row, :length], records[number][key])
    assert sorted(seen) == list(range(40))
    assert padding < 0.25 * sum(record.num_steps for record in records)


def test_bins_are_means_counted_back_from_the_end(records):
    binned = Batch.from_data_list(records).binned(4.0)
    for number, record in enumerate(records):
        frame = record.to_frame()
        means = frame.groupby(-((frame.index[-1] - frame.index) / 4 + 1e-3).astype(int)).mean()
        own = binned.take(torch.tensor([number])).to_frame()
        np.testing.assert_allclose(own, means, atol=1e-5)
        np.testing.assert_array_equal(own.index, means.index - means.index[0])


def test_summaries_equal_those_of_pandas(records):
    batch = Batch.from_data_list(records)
    summaries = Summaries(batch, Runs(batch), 40.0, Memories()).at(batch.last_row)
    for record, summary in zip(records, summaries, strict=True):
        frame = record.to_frame()
        for column, found in zip(frame, summary.tolist(), strict=True):
            found, readings = dict(zip(STATISTICS, found, strict=True)), frame[column].dropna()
            expected = {"count": len(readings), "median": readings.median(), "max": readings.max()}
            if len(readings) > 1:
                age, time = (
                    frame.index[-1] - readings.index,
                    readings.index - np.mean(readings.index),
                )
                expected |= {
                    "first": readings.iloc[0],
                    "min": readings.min(),
                    "spread": readings.std(ddof=0),
                    "mean_change": readings.diff().abs().mean(),
                    "slope": (time @ readings) / (np.dot(time, time) + 1),
                    "age": age[-1],
                    "late_mean": np.average(readings, weights=np.exp(-age / 10)),
                    "late_max": (readings - age * 6 / 40).max(),
                }
            assert {name: found[name] for name in expected} == pytest.approx(
                expected, abs=1e-4, nan_ok=True
            )


def test_growing_summaries_equal_those_of_each_beginning(records):
    batch = Batch.from_data_list(records[:8])
    found = Summaries(batch, GrowingRuns(batch), 40.0, Memories()).at(torch.arange(len(batch.x)))
    beginnings = Batch.from_data_list(
        [
            SensorRecord(r.x[:n], r.mask[:n], r.time[:n])
            for r in records[:8]
            for n in range(1, len(r.x) + 1)
        ]
    )
    expected = Summaries(beginnings, Runs(beginnings), 40.0, Memories()).at(beginnings.last_row)
    expected[..., STATISTICS.index("median")] = torch.nan
    torch.testing.assert_close(found, expected, equal_nan=True)


def test_normal_scores_undo_a_skew_and_keep_ties_together():
    normal = torch.randn(20_000)
    values = torch.stack([normal.exp(), (normal > 1).float(), normal * torch.nan], dim=1)
    scores = NormalScores.fit(values).transform(values)
    assert (scores[:, 0] - normal.clamp(-2.8, 2.8)).abs().mean() < 0.03
    assert scores[:, 1].unique().tolist() == pytest.approx(stats.norm.ppf([0.42, 0.93]), abs=0.2)
    assert not scores[:, 2].any()


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2024-03-29", periods=90, freq="h", tz="Europe/Paris"),
        pd.date_range("2020", periods=90, freq="MS"),
        pd.date_range("2020", periods=90, freq="ME"),
        pd.timedelta_range(0, periods=90, freq="250ms"),
        pd.Index(np.arange(90) * 5),
        pd.Index((np.arange(90) * 0.1).round(1)),
    ],
    ids=["clock change", "month starts", "month ends", "durations", "integers", "tenths"],
)
def test_absent_rows_come_back_empty(index):
    frame, absent = pd.DataFrame({"a": np.arange(90.0)}, index), [3, 40, 41, 42, 50, 51, 88]
    restored = insert_absent_rows(frame.drop(index[absent]).iloc[::-1])
    assert restored.index.tolist() == index.tolist()
    assert np.flatnonzero(restored["a"].isna()).tolist() == absent


def test_resampling_equals_that_of_pandas_but_for_angles():
    rng = np.random.default_rng(0)
    times = pd.Timestamp("2024-01-01 00:07") + pd.to_timedelta(rng.integers(9000, size=200), "min")
    frame = pd.DataFrame({"a": rng.random(200)}, times)
    expected = frame.resample("45min").mean()
    pd.testing.assert_frame_equal(
        resample(frame, "45min"), expected, check_freq=False, check_index_type=False
    )
    assert resample(pd.DataFrame({"v": [350.0, 30]}), 2, ["v"])["v"].tolist() == [10]
    for step in (0, "soon", 5, "-1h"):
        with pytest.raises(ValueError, match="a duration"):
            resample(frame, step)
