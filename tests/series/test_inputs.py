"""Odd tables give a right result, and bad ones an error that names the cause."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pyg_imts import Imputer

NAN = np.nan
MODELS = ["auto", "gaussian", "dynimts", "sad"]


@pytest.mark.parametrize("model", MODELS)
def test_one_row(model):
    with pytest.warns(UserWarning, match="No readings in 'b'"):
        filled = Imputer(model).fit_transform(pd.DataFrame({"a": [1.5], "b": [NAN]}))
    np.testing.assert_array_equal(filled, [[1.5, NAN]])


@pytest.mark.parametrize(("model", "sensors"), [*((model, 3) for model in MODELS), ("auto", 1)])
def test_constant_empty_and_nearly_empty_columns(model, sensors, make_table):
    frame = make_table(rows=1400 // sensors, sensors=sensors)[1].assign(
        flat=0.1, empty=NAN, once=NAN, twice=NAN
    )
    frame.iloc[::3, sensors] = NAN
    frame.iloc[7, -2:], frame.iloc[90, -1] = 4.0, 5.0
    params = None if model == "gaussian" else {"steps": 2, "hidden_channels": 4}
    with pytest.warns(UserWarning, match="No readings in 'empty': left empty"):
        filled = Imputer(model, model_params=params).fit_transform(frame)
    assert (filled["flat"] == 0.1).all()
    assert (filled["once"] == 4).all()
    assert filled["twice"].between(3, 6).all()
    assert filled.columns[filled.isna().any()].tolist() == ["empty"]


@pytest.mark.parametrize(
    ("rows", "model"), [(8, "interpolation"), (25, "gaussian"), (150, "gaussian")]
)
def test_a_short_table_gets_a_simpler_model(rows, model, make_table):
    gappy = make_table(rows=rows)[1]
    imputer = Imputer().fit(gappy)
    assert imputer.model_ == model
    assert imputer.transform(gappy).notna().all(axis=None)
    if model == "interpolation":
        pd.testing.assert_frame_equal(
            imputer.transform(gappy), gappy.interpolate(limit_direction="both")
        )
        with pytest.raises(ValueError, match="too few readings"):
            imputer.intervals(gappy)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([0, 1, 4]),
        pd.Index([0.5, 0.75, 1.5]),
        pd.Index(["2024-01-01", "2024-01-02", "2024-01-05"]),
        pd.Index(pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-05"]).date),
        pd.PeriodIndex(["2024-01-01", "2024-01-02", "2024-01-05"], freq="D"),
        pd.to_timedelta([0, 1, 4], "ms"),
        pd.Index(["2024-03-31T00:00+01:00", "2024-03-31T01:00+01:00", "2024-03-31T05:00+02:00"]),
        pd.to_datetime([0, 1, 4], unit="h").astype("timestamp[us][pyarrow]"),
        pd.DatetimeIndex(
            ["2024-03-31 00:00", "2024-03-31 01:00", "2024-03-31 05:00"], tz="Europe/Rome"
        ),
    ],
)
def test_any_index_is_elapsed_time(index):
    filled = Imputer().fit_transform(pd.DataFrame({"a": pd.array([0, None, 8], "Int64")}, index))
    assert filled["a"].tolist() == pytest.approx([0, 2, 8])
    assert filled.index.equals(index)


@pytest.mark.parametrize("shape", [(-1, 4), (-1, 2, 2)])
def test_arrays_come_back_as_arrays(shape, make_table):
    frame = make_table()[1].reset_index(drop=True)
    array = frame.to_numpy().reshape(shape)
    np.testing.assert_allclose(
        Imputer("gaussian").fit_transform(array),
        Imputer("gaussian").fit_transform(frame).to_numpy().reshape(shape),
    )


def test_what_lies_under_a_mask_changes_no_fill(make_table):
    truth, gappy = make_table(rows=400)
    tables = [
        np.ma.array(truth.mask(gappy.isna(), value).to_numpy(), mask=gappy.isna())
        for value in (0, 1e6)
    ]
    first, second = (Imputer(model_params={"steps": 5}).fit_transform(table) for table in tables)
    np.testing.assert_array_equal(first, second)
    assert 20 < first.min() < first.max() < 80


def test_in_a_pipeline(make_table):
    scaled = make_pipeline(Imputer("gaussian"), StandardScaler()).fit_transform(make_table()[1])
    np.testing.assert_allclose(scaled.std(0), 1)


@pytest.mark.parametrize(
    ("causal", "max_gap", "filled"),
    [(False, "2h", [0, 2, 3]), (False, 1, [0]), (True, "2h", [2, 3, 5, 6])],
)
def test_max_gap(causal, max_gap, filled):
    frame = pd.DataFrame(
        {"a": [NAN, 1, NAN, NAN, 4, NAN, NAN, NAN, 8]}, pd.date_range("2024", periods=9, freq="h")
    )
    out = Imputer(causal=causal, max_gap=max_gap).fit_transform(frame)
    assert np.flatnonzero(out["a"].notna() & frame["a"].isna()).tolist() == filled


def test_bounds_hold_fills_but_not_readings(make_table):
    gappy = make_table()[1]
    filled = Imputer("gaussian", bounds={"s0": (49, 51), "s1": (None, 50)}).fit_transform(gappy)
    fills = filled.where(gappy.isna())
    assert (fills["s0"].min(), fills["s0"].max(), fills["s1"].max()) == (49, 51, 50)
    assert filled["s0"].max() > 51 < fills["s2"].max()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame(), "empty"),
        (pd.DataFrame(columns=["a"]), "empty"),
        (pd.DataFrame({"a": [NAN, NAN]}), "no readings"),
        (pd.DataFrame({"a": [1, "ERR"]}), "'a' holds 'ERR' at 1"),
        (pd.DataFrame({"a": [1, -np.inf]}), "'a' holds infinity at 1"),
        (pd.DataFrame({"a": [1e300, -1e300]}), "too large"),
        (pd.DataFrame({"a": pd.date_range("2024", periods=2)}), "times go in the index"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "'a' appears more than once"),
        (pd.DataFrame({"a": [1, 2]}, pd.to_datetime(["2024", None])), "Row 1 has no time"),
        (pd.DataFrame({"a": [1, 2, 3, 4]}, [0, 1, 0, 1]), "list of frames"),
        (pd.DataFrame({"a": [1]}, pd.MultiIndex.from_tuples([("p", 0, 0)])), "record, time"),
        (np.ones(3), "Expected 2D array"),
    ],
)
def test_bad_tables(table, message):
    with pytest.raises(ValueError, match=message):
        Imputer().fit(table)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "best"}, "auto, gaussian, dynimts, sad"),
        ({"model": "sad", "causal": True}, "cannot be causal"),
        ({"model_params": {"hiden": 3}}, "no setting 'hiden'.*hidden_channels"),
        ({"model_params": {"steps": 0}}, "positive"),
        ({"model": "dynimts", "model_params": {"pool": "batch"}}, "later rows"),
        ({"max_time": 0}, "max_time"),
        ({"max_gap": "3"}, "with a unit"),
        ({"max_gap": "soon"}, "duration"),
        ({"bounds": {"s9": (0, 1)}}, "'s9'"),
        ({"bounds": (1, 0)}, r"\(low, high\)"),
        ({"device": "cuda:99"}, "not available"),
    ],
)
def test_bad_settings(settings, message, make_table):
    with pytest.raises(ValueError, match=message):
        Imputer(**settings).fit(make_table()[1])


def test_misuse_after_fit(make_table):
    gappy = make_table()[1]
    with pytest.raises(NotFittedError):
        Imputer().transform(gappy)
    imputer = Imputer("gaussian").fit(gappy)
    with pytest.raises(ValueError, match="Expected dates"):
        imputer.transform(gappy.reset_index(drop=True))
    with pytest.raises(ValueError, match="causal=True"):
        imputer.stream()


def test_a_refused_row_leaves_the_stream_as_it_was(make_table, tmp_path):
    gappy = make_table()[1]
    imputer = Imputer("gaussian", causal=True).fit(gappy)
    stream = imputer.stream()
    stream.update(gappy.iloc[5])
    for row, message in [
        (gappy.iloc[4], "2024-01-01 04:00:00 is out of order"),
        (gappy.iloc[6].fillna(0) + np.inf, "infinity"),
        (gappy.iloc[6].rename({"s0": "new"}), "'new'"),
    ]:
        with pytest.raises(ValueError, match=message):
            stream.update(row)
    gappy.iloc[6, 0] = NAN
    np.testing.assert_allclose(
        stream.update(gappy.iloc[6]), imputer.transform(gappy.iloc[5:7]).iloc[1]
    )
    stream.save(tmp_path / "state")
    with pytest.raises(ValueError, match="another model"):
        Imputer("gaussian", causal=True).fit(gappy + 1).stream(tmp_path / "state")
