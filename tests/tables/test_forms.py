"""Every form of the same records gives the same answers from both estimators, in its own form."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from torch.utils.data import Subset
from torch_geometric.data import Batch, InMemoryDataset

from pyg_imts import Classifier, Imputer, load
from pyg_imts.data import SensorData, SensorRecord
from pyg_imts.datasets import UEA, SyntheticNetwork
from pyg_imts.tables.stacked import StackedTable
from pyg_imts.transforms import HideSensors, PointMissing

pl = pytest.importorskip("polars")

NAMES, KEYS, LINEAR = ["a", "b", "c"], {"record": "id", "time": "t"}, {"parts": ["linear"]}
rng = np.random.default_rng(0)
LABELS = np.arange(16) % 2
# Quarters are exact in float32 too.
PANEL = (4 * rng.standard_normal((16, 10, 3)).cumsum(1)).round() / 4 + 3 * LABELS[:, None, None]
PANEL[:, 1:][rng.random((16, 9, 3)) < 0.25] = np.nan
FRAMES = [pd.DataFrame(each, columns=NAMES).rename_axis("t") for each in PANEL]
LONG = pd.concat(FRAMES, keys=range(16), names=["id"]).reset_index()
# Rows in any order, but the records' first rows in theirs, on which the validation split depends.
MIXED = pd.concat([LONG[::10], LONG.drop(LONG.index[::10]).sample(frac=1, random_state=0)])
EVENTS = MIXED.melt(["id", "t"], var_name="name")


def records(**extra):
    return [
        SensorRecord(torch.tensor(x[..., None]).float(), y=torch.tensor([y]), **extra)
        for x, y in zip(PANEL, LABELS, strict=True)
    ]


class Stays(InMemoryDataset):
    sensors, static_names, classes = NAMES, ["age"], ["well", "sick"]

    def __init__(self, items, transform=None):
        super().__init__(transform=transform)
        self.data, self.slices = self.collate(items)


def from_long(frame):
    frame = frame.reset_index() if "id" not in frame else frame
    return frame.sort_values(["id", "t"])[NAMES].to_numpy()


def from_events(frame):
    return frame.pivot(index=["id", "t"], columns="name", values="value").to_numpy()


def from_items(items):
    return torch.cat([item.x.masked_fill(~item.mask, torch.nan) for item in items]).numpy()


BY_EVENT = KEYS | {"sensor": "name"}
FORMS = {
    "frames": (FRAMES, {}, np.stack),
    "arrays": (list(PANEL), {}, np.stack),
    "frames with ids": (
        [r for _, r in MIXED.groupby("id")],
        KEYS,
        lambda r: from_long(pd.concat(r)),
    ),
    "long": (MIXED[["a", "t", "b", "id", "c"]], KEYS, from_long),
    "index": (MIXED.set_index(["id", "t"]), {}, from_long),
    "index by time": (MIXED.set_index(["t", "id"]), {"time": "t"}, from_long),
    "events": (EVENTS, BY_EVENT, from_events),
    "events index": (
        EVENTS.set_index(["id", "name", "t"]),
        {"sensor": "name"},
        lambda frame: from_events(frame.reset_index()),
    ),
    "event lists": (
        [rows for _, rows in EVENTS.groupby("id")],
        BY_EVENT,
        lambda frames: from_events(pd.concat(frames)),
    ),
    "polars": (pl.from_pandas(MIXED), KEYS, lambda frame: from_long(frame.to_pandas())),
    "polars events": (pl.from_pandas(EVENTS), BY_EVENT, lambda f: from_events(f.to_pandas())),
    "polars list": ([pl.from_pandas(frame) for frame in FRAMES], {}, np.stack),
    "arrow": (pa.table(pl.from_pandas(MIXED)), KEYS, lambda frame: from_long(frame.to_pandas())),
    "records": (records(), {}, from_items),
    "series": ([SensorData.from_frame(frame) for frame in FRAMES], {}, from_items),
    "batch": (Batch.from_data_list(records(columns=NAMES)), {}, lambda b: from_items([b])),
    "padded": (Batch.from_data_list(records()).padded(), {}, lambda b: from_items([b])),
    "dataset": (Stays(records()), {}, from_items),
}


@pytest.fixture(scope="module")
def expected():
    filled = np.stack(Imputer("gaussian").fit_transform(list(PANEL)))
    np.testing.assert_array_equal(np.where(np.isnan(PANEL), np.nan, filled), PANEL)
    assert np.isfinite(filled).all()
    return filled, Classifier(model_params=LINEAR).fit(PANEL, LABELS).predict_proba(PANEL)


@pytest.mark.parametrize("form", FORMS)
def test_the_imputer(form, expected):
    given, keys, to_array = FORMS[form]
    filled = Imputer("gaussian", **keys).fit_transform(given)
    assert type(filled) is (list if form == "dataset" else type(given))
    values = to_array(filled).reshape(PANEL.shape)
    np.testing.assert_allclose(values, expected[0], atol=1e-5)
    np.testing.assert_array_equal(np.where(np.isnan(PANEL), np.nan, values), PANEL)
    assert np.isnan(to_array(given)).sum() == np.isnan(PANEL).sum()
    if isinstance(given, pl.DataFrame | pa.Table):
        given, filled = given.to_pandas(), filled.to_pandas()
    if isinstance(given, pd.DataFrame):
        pd.testing.assert_frame_equal(filled.mask(given.isna()), given, check_exact=True)


@pytest.mark.parametrize("form", FORMS)
def test_the_classifier(form, expected):
    given, keys, _ = FORMS[form]
    is_long = isinstance(given, pd.DataFrame | pl.DataFrame | pa.Table)
    labels = pd.Series(LABELS)[::-1] if is_long else LABELS
    classifier = Classifier(model_params=LINEAR, **keys).fit(given, labels)
    found = classifier.predict_proba(given)
    assert type(found) is (type(given) if is_long else np.ndarray)
    if is_long:
        found = found if isinstance(found, pd.DataFrame) else found.to_pandas().set_index("id")
        assert found.index.tolist() == list(range(16))
    np.testing.assert_allclose(found, expected[1], atol=1e-5)
    assert classifier.score(given, labels) == np.mean(expected[1].argmax(1) == LABELS)


def test_one_wide_frame_is_one_record(expected):
    classifier = Classifier(model_params=LINEAR).fit(FRAMES, LABELS)
    for given in (FRAMES[3], pl.from_pandas(FRAMES[3])[:, ::-1], records()[3]):
        np.testing.assert_allclose(classifier.predict_proba(given), expected[1][[3]], atol=1e-5)


def test_polars_columns_go_by_name_and_its_dates_are_the_time(make_table):
    frame = make_table(rows=80)[1].drop(pd.date_range("2024-01-02", periods=9, freq="h"))
    imputer = Imputer("gaussian", max_gap=1).fit(frame)
    given = pl.from_pandas(frame.reset_index())[::-1, ::-1]
    filled, wanted = imputer.transform(given), imputer.transform(frame)
    assert filled.schema == given.schema
    assert filled["s0"].null_count() == wanted["s0"].isna().sum() > 0
    pd.testing.assert_frame_equal(filled[::-1, ::-1].to_pandas().set_index("time"), wanted)


def test_polars_labels_are_matched_by_id():
    given = pl.from_pandas(MIXED).with_columns(pl.format("p{}", "id").alias("id"))
    labels = pl.DataFrame({"y": LABELS == 1, "id": [f"p{n}" for n in range(16)]})
    classifier = Classifier(model_params=LINEAR, **KEYS).fit(given, labels[::-1])
    predicted = classifier.predict(given[::-1]).join(labels, on="id")
    assert (predicted["label"] == predicted["y"]).mean() == classifier.score(given, labels) > 0.7


def test_events_of_several_variables_with_a_static_column(tmp_path):
    events = EVENTS.assign(twice=2 * EVENTS["value"], ward=np.array(["x", "y"])[EVENTS["id"] % 2])
    table = StackedTable(events, **BY_EVENT, static=["ward"], as_records=True)
    assert list(table.frame) == [*((n, v) for n in NAMES for v in ("value", "twice")), "ward"]
    np.testing.assert_array_equal(table.frame.iloc[:, 1:6:2], 2 * PANEL.reshape(-1, 3))
    labels = pd.Series(LABELS)
    classifier = Classifier(static="ward", keep="ward", model_params=LINEAR, **BY_EVENT)
    classifier.fit(events, labels).save(tmp_path / "m")
    assert load(tmp_path / "m").score(events, labels) == 1


def test_repeated_events_are_kept_by_the_imputer_and_averaged_for_records():
    events = pd.DataFrame({"t": [1, 0, 1, 2, 3], "name": "a", "value": [2, 0, 4, np.nan, 8]})
    filled = Imputer(time="t", sensor="name").fit_transform(events)
    assert filled["value"].tolist() == pytest.approx([2, 0, 4, 6, 8])
    table = StackedTable(events, None, "t", "name", as_records=True)
    np.testing.assert_array_equal(table.frame["a"], [0, 3, np.nan, 8])


def test_each_record_keeps_its_own_local_clock():
    hours = pd.date_range("2024", periods=2, freq="h")
    frames = [pd.DataFrame({"a": 1.0}, hours.tz_localize(zone)) for zone in ("Asia/Tokyo", "UTC")]
    assert StackedTable(frames).map_times(lambda index: index.hour).tolist() == [0, 1, 0, 1]


def test_sensor_data_is_read_through_its_mask_columns_and_timezone(make_table):
    truth, gappy = (each.tz_localize("Asia/Tokyo").astype("float32") for each in make_table(80))
    imputer = Imputer("gaussian").fit(gappy)
    data = SensorData.from_frame(truth.iloc[:, ::-1], note="kept")
    data.mask = torch.tensor(gappy.notna().to_numpy()[:, ::-1, None].copy())
    filled = imputer.transform(data)
    np.testing.assert_allclose(filled.to_frame()[list(gappy)], imputer.transform(gappy), rtol=1e-6)
    assert (filled.note, filled.timezone, filled.x.dtype) == ("kept", "Asia/Tokyo", torch.float32)


def test_padding_is_neither_read_nor_filled():
    items = [SensorRecord(r.x[: 4 + n % 5], r.mask[: 4 + n % 5]) for n, r in enumerate(records())]
    imputer = Imputer("gaussian").fit(items)
    filled = imputer.transform(Batch.from_data_list(items).padded())
    wanted = Batch.from_data_list(imputer.transform(items)).padded()
    assert torch.equal(filled.x, wanted.x)
    assert torch.equal(filled.mask, wanted.mask)


def test_a_series_data_set_gives_its_graph_and_is_read_through_its_transform():
    dataset = SyntheticNetwork(transform=PointMissing(0.3))
    edge_index, edge_weight = StackedTable(dataset).edges
    assert torch.equal(edge_index, dataset[0].edge_index)
    assert edge_weight.tolist() == [1] * edge_index.size(1)
    assert StackedTable(dataset).frame.isna().mean(axis=None) == pytest.approx(0.3, abs=0.05)


def test_a_graph_counts_only_if_all_records_share_it():
    graph = {"edge_index": torch.tensor([[0], [2]]), "edge_weight": torch.tensor([0.5])}
    items = records(**graph, pos=torch.eye(3))
    for given in (items, Batch.from_data_list(items)):
        table = StackedTable(given)
        torch.testing.assert_close((*table.edges, table.positions), (*graph.values(), torch.eye(3)))
    items[5].edge_index = torch.tensor([[1], [2]])
    assert StackedTable(items).edges is None
    assert StackedTable(FRAMES).edges is StackedTable(FRAMES).positions is None


def test_a_data_set_brings_its_labels_and_static_features():
    items = [records()[0] for _ in LABELS]
    for number, item in enumerate(items):
        item.y = torch.tensor([number // 2 % 2])
        item.static = 50 + 20.0 * item.y[None]
    dataset = Stays(items, transform=HideSensors([0]))
    classifier = Classifier(model_params=LINEAR).fit(dataset[:12])
    assert classifier.predict(dataset[12:]).tolist() == ["well", "well", "sick", "sick"]
    assert classifier.score(Subset(dataset, [15, 12])) == 1
    assert classifier.score(dataset[12:], ["sick"] * 4) == 0.5
    probabilities = classifier.predict_proba(dataset)
    np.testing.assert_array_equal(classifier.predict_proba(list(dataset)), probabilities)
    np.testing.assert_array_equal(classifier.predict_proba(items), probabilities)
    with pytest.raises(ValueError, match="pass their data set"):
        classifier.score(items)


def test_a_real_data_set_equals_its_long_frame(real_data):
    dataset = UEA(real_data / "uea", "JapaneseVowels", "train")[::5]
    frame, labels = dataset.to_frame()
    direct = Classifier(model_params=LINEAR).fit(dataset)
    long = Classifier(record="record", time="time", model_params=LINEAR).fit(frame, labels)
    np.testing.assert_allclose(direct.predict_proba(dataset), long.predict_proba(frame))
    assert direct.score(dataset) == long.score(dataset, labels[::-1]) == long.score(frame, labels)


DAYS = pd.date_range("2024", periods=2)


@pytest.mark.parametrize("estimator", [Imputer, Classifier])
@pytest.mark.parametrize(
    ("given", "keys", "cause"),
    [
        (LONG, {"record": "stay"}, "no column 'stay', which 'record' names"),
        (LONG, KEYS | {"sensor": "name"}, "no column 'name', which 'sensor' names"),
        (LONG.assign(id=LONG["id"].where(LONG.index != 7)), KEYS, "Row 7 has no record id"),
        (LONG.assign(t="soon"), KEYS, "Cannot read the times, such as 'soon' of record 0"),
        (LONG.assign(b="high"), KEYS, "'b' holds 'high' at record 0"),
        ([LONG], KEYS, "Record 0 holds several ids"),
        (EVENTS.drop(columns="t"), {"record": "id", "sensor": "name"}, "needs its times"),
        (EVENTS.assign(name=None), BY_EVENT, "Row 0 has no 'name'"),
        (pl.DataFrame({"x": DAYS, "y": DAYS, "a": 1.0}), {}, "name one with 'time'"),
        (pl.from_pandas(LONG).lazy(), KEYS, "collect"),
        ([records()[0], FRAMES[0]], {}, "Record 1 is no SensorData"),
        (records(columns=["a", "b"]), {}, "'columns' names"),
        (dict(enumerate(FRAMES)), {}, "not a dict"),
        ([], {}, "no records"),
    ],
)
def test_bad_input_is_named(estimator, given, keys, cause):
    with pytest.raises(ValueError, match=cause):
        estimator(**keys).fit(given, pd.Series(LABELS))
