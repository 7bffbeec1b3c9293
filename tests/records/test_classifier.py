"""What both models promise through `Classifier`."""

import random

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.numpy import load_file
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score

from pyg_imts import Classifier, load
from pyg_imts.datasets import UEA
from pyg_imts.models import Pooler

STATIC = ["age", "ward"]
LIGHT = {"thresholds": 168, "rounds": 10, "folds": 2}
LINEAR = {"parts": ["linear"]}
"""Enough to show how labels and tables are read."""
SETTINGS = {
    "auto": {"parts": ["kernels", "linear", "trees", "network"], "steps": 40, **LIGHT},
    "dynimts": {"steps": 60, "window": 6, "checks": 2},
}


def as_long(records):
    ids = [f"p{number:03}" for number in range(len(records))]
    return pd.concat(records, keys=ids, names=["id"]).reset_index(), ids


def quick(params=LIGHT, **settings):
    return Classifier(static=STATIC, model_params=params, **settings)


@pytest.fixture(scope="module")
def cohort(make_records):
    return make_records()


@pytest.fixture(scope="module", params=SETTINGS)
def classifier(request, cohort):
    return Classifier(request.param, STATIC, model_params=SETTINGS[request.param]).fit(*cohort)


def test_every_part_learns(classifier, make_records):
    records, labels = make_records(seed=1)
    assert classifier.classes_.tolist() == ["sick", "well"]
    for name, probabilities in classifier.predict_parts(records).items():
        np.testing.assert_allclose(probabilities.sum(1), 1)
        assert roc_auc_score(labels == "well", probabilities[:, 1]) > 0.8, name
    assert classifier.score(records, labels) == np.mean(classifier.predict(records) == labels) > 0.8
    assert classifier.transform(records).shape == (80, len(classifier.get_feature_names_out()))


def test_a_record_is_judged_alone(classifier, cohort):
    records = cohort[0][:6]
    giant = pd.concat([records[0].set_axis(records[0].index + 40 * n) for n in range(30)])
    padded = [pd.concat([r, r.iloc[:0].reindex([-5.0, 70.0, 99.0])]) for r in records]
    for answer in (classifier.predict_proba, classifier.transform):
        alone = np.vstack([answer([record]) for record in records])
        np.testing.assert_allclose(answer([giant, *records])[1:], alone, atol=2e-5)
        np.testing.assert_allclose(answer(padded), alone, atol=2e-5)


def test_order_and_the_clocks_origin_do_not_matter_but_elapsed_time_does(classifier, cohort):
    records = cohort[0][:6]
    expected = classifier.transform(records)
    moved = [
        r.set_axis(r.index + 1e6).sample(frac=1, random_state=0).iloc[:, ::-1] for r in records
    ]
    np.testing.assert_allclose(classifier.transform(moved), expected, atol=1e-5)
    slower = classifier.transform([r.set_axis(r.index * 3) for r in records])
    assert np.abs(slower - expected).max() > 1e-2


@pytest.mark.filterwarnings("ignore:No record has")
def test_absent_columns_and_empty_records_are_missing_data(classifier, cohort):
    record = cohort[0][0]
    same = [record.drop(columns=["lab", "age"]), record.assign(lab=np.nan, age=np.nan)]
    nothing = [record.iloc[:0], pd.DataFrame(), record.where(record == "?")]
    for group in (same, nothing, [record.assign(ward="new"), record.drop(columns="ward")]):
        probabilities = np.vstack([classifier.predict_proba([each]) for each in group])
        np.testing.assert_allclose(probabilities, probabilities[[0] * len(group)], equal_nan=False)
    with pytest.raises(ValueError, match="'stranger'"):
        classifier.predict([record.assign(stranger=1.0)])


def test_a_saved_classifier_gives_the_same_answers_and_holds_no_rows(classifier, cohort, tmp_path):
    classifier.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.get_params() == classifier.get_params()
    for method in ("predict", "predict_proba", "transform"):
        np.testing.assert_array_equal(
            *(getattr(c, method)(cohort[0]) for c in (loaded, classifier))
        )
    rates, encoder = pd.concat(cohort[0])["hr"].to_numpy(), classifier.fitted_.encoder
    rates = rates[rates % 1 > 0]
    for tensor in load_file(tmp_path / "model").values():
        assert not np.isin(tensor.astype("float32"), rates.astype("float32")).any()
        # A quantile of each record's first or last reading may well be one record's.
        scores = ((rates - encoder.center[0]) / encoder.spread[0]).astype("float32")
        assert np.isin(scores, tensor.astype("float32")).mean() < 0.05


@pytest.mark.parametrize("model", SETTINGS)
def test_a_seed_repeats_the_fit_and_spares_the_global_generators(model, cohort):
    def generators():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    records, labels, before = cohort[0][:24], cohort[1][:24], generators()
    estimator = Classifier(model, STATIC, model_params=SETTINGS[model] | {"steps": 4})
    first, second = (clone(estimator).fit(records, labels).predict_proba(records) for _ in "12")
    np.testing.assert_array_equal(first, second)
    assert generators() == before


def test_a_long_frame_is_matched_to_its_labels_by_id(cohort):
    frame, ids = as_long(cohort[0])
    labels = pd.Series(cohort[1], ids).sample(frac=1, random_state=0)
    expected = quick(LINEAR).fit(*cohort).predict_proba(cohort[0])
    dated = frame.assign(time=pd.Timestamp("2024") + pd.to_timedelta(frame["time"], unit="h"))
    for table, names in (
        (dated, {"record": "id", "time": "time"}),
        (frame.set_index(["id", "time"]), {}),
    ):
        fitted = quick(LINEAR, **names).fit(table, labels)
        found = fitted.predict_proba(table.iloc[::-1])
        assert found.index.tolist() == ids[::-1]
        np.testing.assert_allclose(found.loc[ids], expected, atol=1e-4)
        assert fitted.score(table, labels) == (fitted.predict(table)[labels.index] == labels).mean()


def test_an_array_is_a_list_of_evenly_spaced_frames():
    x, y = np.random.default_rng(0).standard_normal((30, 12, 2)), np.arange(30) % 3
    x[..., 0] += 2 * y[:, None]
    x[np.random.default_rng(1).random(x.shape) < 0.4] = np.nan
    fitted = Classifier(model_params=LIGHT).fit(x, y)
    frames = [pd.DataFrame(each) for each in x]
    padded = np.pad(x, ((0, 0), (3, 9), (0, 0)), constant_values=np.nan)
    for same in (
        Classifier(model_params=LIGHT).fit(frames, y).predict_proba(frames),
        fitted.predict_proba(padded),
    ):
        np.testing.assert_allclose(same, fitted.predict_proba(x), atol=1e-5)


def test_silence_at_the_end_counts_where_training_shows_that_it_is_no_padding(cohort):
    records, labels = cohort[0], np.arange(80) % 2
    waited = [
        pd.concat([r, r.iloc[:0].reindex([r.index[-1] + 1 + 9 * y])])
        for r, y in zip(records, labels, strict=True)
    ]
    assert quick(LINEAR).fit(waited, labels).validation_.loc["blend", "accuracy"] > 0.95


@pytest.mark.parametrize(
    "pair",
    [(False, True), (7, -2), (0.5, 1.5), ("a", 3), (("a", 1), ("b", 2)), ("é", "longer text")],
    ids=str,
)
def test_any_label_comes_back(pair, cohort, tmp_path):
    labels = [pair[int(label == "sick")] for label in cohort[1]]
    quick(LINEAR).fit(cohort[0], labels).save(tmp_path / "model")
    predicted = load(tmp_path / "model").predict(cohort[0]).tolist()
    assert (
        np.mean([a == b and type(a) is type(b) for a, b in zip(predicted, labels, strict=True)])
        > 0.85
    )


@pytest.mark.parametrize("column", STATIC)
def test_a_static_feature_alone_can_decide(column, make_records):
    records, _ = make_records(160, effect=0)
    labels = [
        r["age"].iloc[0] > 55 if column == "age" else r["ward"].iloc[0] == "A" for r in records
    ]
    fitted = quick(keep=[column]).fit(records[:120], labels[:120])
    assert fitted.score(records[120:], labels[120:]) > 0.85


@pytest.mark.parametrize(
    "params", [{"parts": ["trees"], "rounds": 80}, {"parts": ["network"], "steps": 60}]
)
def test_probabilities_stay_calibrated_under_imbalance(params):
    rng = np.random.default_rng(0)
    level = rng.standard_normal(4000)
    truth = 1 / (1 + np.exp(3.8 - 1.5 * level))
    x, y = level[:, None, None] + 0.01 * rng.standard_normal((4000, 3, 1)), rng.random(4000) < truth
    fitted = Classifier(model_params=params | {"folds": 2}).fit(x[:3000], y[:3000])
    found = fitted.predict_proba(x[3000:])[:, 1]
    assert found.mean() == pytest.approx(truth[3000:].mean(), rel=0.2)
    assert np.abs(found - truth[3000:]).mean() < 0.025


def test_groups_keep_one_patients_records_from_validating_each_other(make_records):
    records, labels = make_records(40, seed=1, effect=0)
    groups, labels, rng = np.tile(np.arange(40), 3), np.tile(labels, 3), np.random.default_rng(0)
    alike = [r.assign(hr=r["hr"] + rng.normal(0, 0.3, len(r))) for r in records * 3]
    assert quick().fit(alike, labels).validation_.loc["blend", "auroc"] > 0.95
    assert quick().fit(alike, labels, groups=groups).validation_["auroc"].max() < 0.8


def test_model_selection(cohort):
    assert cross_val_score(quick(LINEAR), *cohort, cv=2, scoring="roc_auc").min() > 0.85
    grid = {"model_params": [LINEAR, LIGHT | {"parts": ["trees"]}]}
    assert GridSearchCV(quick(), grid, cv=2).fit(*cohort).best_score_ > 0.8


@pytest.mark.parametrize("model", SETTINGS)
@pytest.mark.parametrize("labels", ["ab", "aab", "aaaaabbbbbc"])
def test_tiny_cohorts_and_classes_of_one(model, labels, cohort):
    records, params = cohort[0][: len(labels)], SETTINGS[model] | {"steps": 2}
    fitted = Classifier(model, STATIC, model_params=params).fit(records, list(labels))
    assert np.isfinite(fitted.predict_proba(records)).all()
    assert fitted.classes_.tolist() == sorted(set(labels))


def change(records, position, **columns):
    return [r.assign(**columns) if n == position else r for n, r in enumerate(records)]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda x, y: (x, ["sick"] * len(x)), "'sick': one class"),
        (lambda x, y: (x, [*y[:3], None, *y[4:]]), "Record 3 has no label"),
        (lambda x, y: (x, [*y[:3].tolist(), np.nan, *y[4:].tolist()]), "Record 3 has no label"),
        (lambda x, y: (x, y[:-1]), "each of 80 records, got 79"),
        (lambda x, y: (change(x, 5, hr="high"), y), "'hr' holds 'high' at record 5"),
        (lambda x, y: (change(x, 5, hr=np.inf), y), "'hr' holds infinity at record 5"),
        (lambda x, y: (change(x, 2, age=x[2].index), y), "'age' is static, but varies in record 2"),
        (lambda x, y: ([r.drop(columns="age") for r in x], y), "column 'age'"),
        (
            lambda x, y: ([r.assign(hr=np.nan, temp=np.nan, lab=np.nan) for r in x], y),
            "no readings",
        ),
        (
            lambda x, y: ([x[0], x[1].set_axis(pd.to_datetime(x[1].index))], y[:2]),
            "Record 1 has dates",
        ),
        (lambda x, y: (as_long(x)[0], y), "'record'"),
        (lambda x, y: (as_long(x)[0].set_index(["id", "time"]), y), "Series indexed by record"),
        (
            lambda x, y: (as_long(x)[0].set_index(["id", "time"]), pd.Series(y, as_long(x)[1])[1:]),
            "Record 'p000' has no label",
        ),
    ],
)
def test_bad_input_is_named(spoil, cause, cohort):
    with pytest.raises(ValueError, match=cause):
        quick().fit(*spoil(*cohort))


@pytest.mark.parametrize("params", [{"depth": 3}, {"parts": ["forest"]}, {"folds": 1}, {"lr": 0}])
def test_bad_settings_are_refused(params, cohort):
    with pytest.raises(ValueError, match=next(iter(params))):
        Classifier(static=STATIC, model_params=params).fit(*cohort)


def test_real_speakers_with_half_of_the_readings_hidden(real_data):
    (train, y), (test, truth) = (
        UEA(real_data / "uea", "JapaneseVowels", split).to_frame() for split in ("train", "test")
    )
    for frame in (train, test):
        frame.iloc[:, 2:] = frame.iloc[:, 2:].mask(
            np.random.default_rng(0).random((len(frame), 12)) < 0.5
        )
    assert Classifier(record="record", time="time").fit(train, y).score(test, truth) > 0.95


def test_a_list_that_carries_its_ids_is_matched_by_them(cohort):
    frame, ids = as_long(cohort[0])
    records, labels = [rows for _, rows in frame.groupby("id")], pd.Series(cohort[1], ids)[::-1]
    assert quick(LINEAR, record="id", time="time").fit(records, labels).score(records, labels) > 0.9


def test_an_unnamed_index_is_time_unless_it_counts_the_rows(cohort):
    records = [r.set_axis(r.index.astype(int).rename(None)) for r in cohort[0]]
    fitted = quick(LINEAR, record="id").fit(records, cohort[1])
    frame = pd.concat(r.assign(id=number) for number, r in enumerate(records))
    np.testing.assert_allclose(fitted.predict_proba(frame), fitted.predict_proba(records))
    with pytest.raises(ValueError, match="only counts rows"):
        fitted.predict(frame.reset_index(drop=True))


def test_sensors_stamped_a_moment_apart_keep_the_grid_small(cohort):
    apart = [pd.concat([r[["hr"]], r[["temp"]].set_axis(r.index + 1e-4)]) for r in cohort[0]]
    assert Classifier(model_params=LINEAR).fit(apart, cohort[1]).fitted_.encoder.duration < 300


def test_labels_of_pure_noise_validate_as_chance(make_records):
    scores = [
        quick().fit(*make_records(40, seed=seed, effect=0)).validation_["auroc"]
        for seed in range(4)
    ]
    assert 0.35 < np.mean(scores) < 0.7
    assert np.min(scores) > 0.15


def test_other_ways_to_spell_the_same_records(cohort):
    records, labels = cohort[0][:30], cohort[1][:30]
    expected = quick(LINEAR).fit(records, labels).predict_proba(records)
    codes = {"A": 1, "B": 2}
    for respell in (
        lambda r: r.assign(ward=pd.Categorical(r["ward"].map(codes))),
        lambda r: r.assign(lab=r["lab"].astype("Float64").astype(object)),
        lambda r: r.set_axis(
            pd.MultiIndex.from_arrays([r.columns, ["x", "x", "x", "", ""]]), axis=1
        ),
        lambda r: r.set_axis(pd.to_timedelta(r.index, "h").astype(str)),
        lambda r: r.set_axis((r.index + 1000).astype(int).astype(str)),
    ):
        same = list(map(respell, records))
        np.testing.assert_allclose(
            quick(LINEAR).fit(same, labels).predict_proba(same), expected, atol=1e-4
        )


def test_an_interrupted_fit_keeps_its_finished_networks(cohort, tmp_path, monkeypatch):
    params, steps = {"parts": ["network"], "steps": 10, "folds": 2}, []
    estimator = Classifier(static=STATIC, model_params=params, checkpoint=tmp_path / "progress")
    loss = Pooler.loss

    def failing_once(self, batch):
        steps.append(self)
        if len(steps) == 15:
            raise MemoryError
        return loss(self, batch)

    monkeypatch.setattr(Pooler, "loss", failing_once)
    with pytest.raises(MemoryError):
        estimator.fit(*cohort)
    first = estimator.fit(*cohort).fitted_.ensemble.network.members[0]
    assert len(steps) == 25
    torch.testing.assert_close(first.state_dict(), steps[0].state_dict())
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("model", SETTINGS)
def test_training_on_a_gpu(model, cohort):
    fitted = Classifier(model, STATIC, model_params=SETTINGS[model], device="cuda").fit(*cohort)
    assert fitted.score(*cohort) > 0.8
