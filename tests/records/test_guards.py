"""Noise is refused or validates as chance, and honest records pass."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from pyg_imts import Classifier, Regressor, load
from pyg_imts.datasets import UEA
from pyg_imts.records import record_estimator
from pyg_imts.records.folds import Folds
from pyg_imts.records.guards.labels import are_quantities

STATIC, COUNT = ["age", "ward"], 60
LIGHT = {"parts": ["linear", "trees"], "rounds": 10, "folds": 2}
SICK = np.arange(COUNT) >= COUNT // 2
"""As in a file that is sorted by its label."""
LABELS = {Classifier: np.where(SICK, "died", "lived"), Regressor: np.linspace(1, 5, COUNT) ** 2}
RANDOM = np.random.default_rng(0).random(COUNT)


class PassedError(Exception):
    """The guards let a fit begin."""


@pytest.fixture(scope="module")
def noise(make_records):
    """A long frame."""
    records = make_records(COUNT, seed=3, effect=0)[0]
    return pd.concat(records, keys=range(COUNT), names=["id"]).reset_index()


def estimator(kind=Classifier, static=(), **settings):
    settings = {"record": "id", "time": "time", "model_params": LIGHT} | settings
    return kind(static=[*STATIC, *static], **settings)


@pytest.fixture
def screen(monkeypatch):
    """Run only the guards, and give the encoder and the number of each record's copies."""

    def stop(self, *arguments):
        encoder, _, copies = screened(self, *arguments)
        raise PassedError(encoder, copies)

    def run(model, *arguments, **keywords):
        with pytest.raises(PassedError) as passed, warnings.catch_warnings(action="ignore"):
            model.fit(*arguments, **keywords)
        return passed.value.args

    screened = record_estimator.RecordEstimator._screened
    monkeypatch.setattr(record_estimator.RecordEstimator, "_screened", stop)
    return run


def assert_within_chance(fitted):
    scores = fitted.validation_.loc["blend"]
    if isinstance(fitted, Classifier):
        assert scores["auroc_low"] < 0.5 < scores["auroc_high"]
    else:
        assert scores["r2"] < 0.1


def by_record(values):
    return lambda frame: np.asarray(values)[frame["id"]]


def is_last(frame):
    return frame["id"] != frame["id"].shift(-1)


@pytest.mark.parametrize(
    ("column", "is_static"),
    [
        (by_record(SICK * 1), False),
        (by_record(1 - SICK), True),
        (by_record(np.where(SICK, "morgue", np.where(RANDOM < 0.5, "home", "ward"))), True),
        (by_record(np.where(SICK, 2, np.where(RANDOM < 0.5, 1, 3))), True),
        (by_record(SICK ^ (np.arange(COUNT) == 7)), False),
        (by_record(np.where(RANDOM < 0.7, SICK, np.nan)), True),
        (by_record(np.where(SICK, RANDOM, np.nan)), True),
        (by_record(np.where(RANDOM < 0.3, 9, SICK)), False),
        (by_record([f"{n // 2 + 1} May" for n in range(COUNT)]), True),
        (by_record(45_000.25 + 1.5 * np.arange(COUNT)), True),
        (lambda f: (is_last(f) & SICK[f["id"]]) * 1, False),
        (lambda f: f["hr"].where(is_last(f) & SICK[f["id"]]), False),
        (lambda f: SICK[f["id"]] + 0.01 * f["hr"], False),
    ],
    ids=[
        "code",
        "inverse",
        "text",
        "middle",
        "nearly",
        "partly",
        "present",
        "code-for-unknown",
        "date-in-text",
        "date",
        "at-the-end",
        "read-once",
        "blurred",
    ],
)
def test_the_label_in_any_coding_stops_the_fit(column, is_static, noise):
    model = estimator(static=["extra"] * is_static)
    with pytest.raises(ValueError, match=r"'extra' alone .* ignore=\['extra'\].* keep=") as refusal:
        model.fit(noise.assign(extra=column), pd.Series(LABELS[Classifier]))
    assert str(pickle.loads(pickle.dumps(refusal.value))) == str(refusal.value)


@pytest.mark.parametrize(
    "column",
    [
        by_record(np.log(LABELS[Regressor])),
        by_record(-LABELS[Regressor].round()),
        lambda f: 24 * LABELS[Regressor][f["id"]] - f["time"] / 100,
        by_record(np.where(RANDOM < 0.2, -1, LABELS[Regressor])),
        by_record(LABELS[Regressor] * np.where(np.isin(range(COUNT), [3, 17]), 10, 1)),
        by_record(np.random.default_rng(0).random(COUNT)[np.arange(COUNT) // 3]),
    ],
    ids=["logarithm", "rounded", "countdown", "code-for-unknown", "mistyped", "batch"],
)
def test_a_transform_of_a_numeric_label_stops_the_fit(column, noise):
    order = np.random.default_rng(0).permutation(COUNT)
    shuffled = noise.assign(extra=column).set_index("id").loc[order].reset_index()
    with pytest.raises(ValueError, match="'extra' alone"):
        estimator(Regressor).fit(shuffled, pd.Series(LABELS[Regressor]))


def test_one_class_of_several_and_labels_by_time_are_guarded_too(noise):
    labels = pd.Series(np.where(SICK, "died", np.where(RANDOM < 0.5, "home", "ward")))
    with pytest.raises(ValueError, match="'extra' alone"):
        estimator().fit(noise.assign(extra=by_record(SICK)), labels)
    septic = SICK[noise["id"]] & noise["time"].between(10, 30)
    with pytest.raises(ValueError, match="'extra' alone"):
        estimator(online=True).fit(noise.assign(extra=1 - septic), septic)
    since_onset = (noise["time"] - 10).clip(lower=0) * SICK[noise["id"]]
    with pytest.raises(ValueError, match="'extra' alone"):
        estimator(online=True).fit(noise.assign(extra=since_onset), since_onset > 0)


def test_the_user_keeps_or_ignores_it(noise, tmp_path):
    frame, labels = noise.assign(extra=by_record(SICK)), pd.Series(LABELS[Classifier])
    assert estimator(keep="extra").fit(frame, labels).score(frame, labels) == 1
    estimator(ignore=["extra"]).fit(frame, labels).save(tmp_path / "model")
    without = estimator().fit(noise, labels).predict_proba(noise)
    for new in (frame, noise, frame.assign(extra="text")):
        pd.testing.assert_frame_equal(load(tmp_path / "model").predict_proba(new), without)
    with pytest.raises(ValueError, match="'ignore' names 'typo'"):
        estimator(ignore=["typo"]).fit(frame, labels)


@pytest.mark.parametrize("kind", LABELS)
def test_serial_numbers_in_a_sorted_file_validate_as_chance(kind, noise):
    serials = {
        "a": noise["id"],
        "b": by_record(10**6 + (900 * RANDOM + 1).astype(int).cumsum()),
        "c": by_record([f"P{n}" for n in range(COUNT)]),
        "d": by_record([f"P{n}" for n in range(COUNT)]),
        "e": np.arange(len(noise)),
        "f": 1.7e9 + 86_400 * 3 * noise["id"] + 3600 * noise["time"],
        "g": noise["id"] % (COUNT // 2),
        "patient_id": noise["id"] // 3,
    }
    with pytest.warns(UserWarning, match="Serial numbers"):
        fitted = estimator(kind, ["b", "c"]).fit(noise.assign(**serials), pd.Series(LABELS[kind]))
    assert fitted.ignored_ == list(serials)
    assert_within_chance(fitted)


def test_ids_are_known_after_a_shuffle_and_in_an_array(noise, screen):
    labels = pd.Series(LABELS[Classifier])
    shuffled = noise.assign(a=noise["id"] + 500, e=range(len(noise))).sample(frac=1, random_state=0)
    assert screen(estimator(), shuffled, labels)[0].ignored == ["a", "e"]
    assert screen(estimator(keep=["a", "e"]), shuffled, labels)[0].ignored == []
    x = np.random.default_rng(0).random((COUNT, 5, 3))
    x[..., 1] = np.arange(COUNT)[:, None]
    assert screen(Classifier(), x, labels.to_numpy())[0].ignored == [1]


def repeated(noise, change):
    return pd.concat([noise, *(change(noise.assign(id=noise["id"] + n * COUNT)) for n in (1, 2))])


@pytest.mark.parametrize(
    "change",
    [
        lambda f: f.assign(time=f["time"] + 1000).iloc[::-1, ::-1],
        lambda f: f.assign(age=f["age"] + 1, ward="C"),
        lambda f: f.round(2),
        lambda f: f[~is_last(f)],
    ],
    ids=["shifted", "other-static", "rounded", "cut-short"],
)
def test_copies_are_found(change, noise, screen):
    long = noise[noise.groupby("id")["hr"].transform("size") > 16]
    frame = repeated(long, change)
    copies = screen(estimator(), frame, pd.Series(np.tile(SICK, 3)))[1]
    originals = pd.unique(frame["id"]) % COUNT
    np.testing.assert_array_equal(pd.factorize(copies)[0], pd.factorize(originals)[0])


@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize("is_static", [False, True])
def test_short_copies_are_found_under_new_numbers(rows, is_static, noise, screen):
    frame = repeated(noise.groupby("id").head(rows), lambda f: f)
    frame["chart"] = np.random.default_rng(0).integers(10**7, size=3 * COUNT)[frame["id"]]
    model = estimator(static=["chart"] * is_static)
    copies = screen(model, frame, pd.Series(np.tile(SICK, 3)))[1]
    np.testing.assert_array_equal(pd.factorize(copies)[0], np.tile(range(COUNT), 3))


@pytest.mark.parametrize("kind", LABELS)
@pytest.mark.parametrize("is_grouped", [False, True])
def test_repeated_noise_validates_as_chance(kind, is_grouped, noise):
    labels = pd.Series(np.tile(LABELS[kind], 3))
    groups = pd.Series(labels.index) if is_grouped else None
    fitted = estimator(kind).fit(repeated(noise, lambda f: f), labels, groups=groups)
    assert fitted.num_copies_ == 2 * COUNT
    assert_within_chance(fitted)


def test_many_groups_stay_whole_and_share_the_rare_class_evenly():
    groups = np.arange(3000) // 2
    y = (groups % 50 == 0) * 1
    for training, held in Folds.stratified(y, groups, 3, 0).splits:
        assert not set(groups[training]) & set(groups[held])
        assert (y[held].sum(), len(held)) == (20, 1000)


def test_easy_signals_blank_records_and_chance_are_not_refused(screen):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((COUNT, 30, 3))
    for easy in (x + 20 * SICK[:, None, None], x * np.where(SICK[:, None, None], [20, 1, 1], 1)):
        assert screen(Classifier(), easy, SICK)[0].ignored == []
    x[::2] = 0
    assert len(set(screen(Classifier(), x, SICK)[1])) == COUNT
    tiny = [pd.DataFrame({"hr": rng.random(5), "sex": n % 2, "age": 30 + n**2}) for n in range(7)]
    assert screen(Classifier(static=["sex"]), tiny, np.arange(7) % 2)[0].ignored == []


@pytest.mark.parametrize(
    "signal",
    [
        lambda rng, is_sick: rng.poisson(0.3 + 2 * is_sick, 30),
        lambda rng, is_sick: rng.normal(2 + 2 * is_sick, 0.7, 30).round().clip(1, 5),
    ],
    ids=["count", "scale"],
)
def test_counts_and_scales_may_tell_by_their_course(signal, screen):
    rng = np.random.default_rng(0)
    x = np.array([np.column_stack([signal(rng, each), rng.random(30)]) for each in SICK])
    assert screen(Classifier(), x, SICK)[0].ignored == []


def test_the_only_signal_is_not_refused_for_the_static_columns_beside_it(noise, screen):
    easy = noise.drop(columns=["temp", "lab"]).assign(hr=noise["hr"] + 20 * SICK[noise["id"]])
    assert screen(estimator(), easy, pd.Series(SICK))[0].ignored == []


@pytest.mark.parametrize("name", ["BasicMotions", "JapaneseVowels"])
def test_real_easy_records_pass(name, real_data, screen):
    frame, labels = UEA(real_data / "uea", name, "train").to_frame()
    encoder, copies = screen(Classifier(record="record", time="time"), frame, labels)
    assert (encoder.ignored, len(set(copies))) == ([], len(labels))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("count", "times"), [(2, 1), (2, 20), (4, 1), (8, 1)])
def test_few_records_give_probabilities_near_the_shares(count, times, noise):
    few = [rows.drop(columns="id") for _, rows in noise.groupby("id")][:count]
    model = estimator(model_params={"thresholds": 168, "rounds": 10})
    fitted = model.fit(few * times, np.arange(count * times) % 2)
    assert np.abs(fitted.predict_proba(noise) - 0.5).max(axis=None) < 0.15
    assert not fitted.validation_.loc["blend", "auroc_low"] > 0.5
    assert len(fitted.calibration()) <= 1


def test_few_records_give_wide_intervals():
    rng, held = np.random.default_rng(0), []
    for _ in range(8):
        x, y = rng.standard_normal((208, 4, 2)), rng.standard_normal(208)
        lower, upper = Regressor(model_params=LIGHT).fit(x[:8], y[:8]).intervals(x[8:])
        held.append(np.mean((lower < y[8:]) & (y[8:] < upper)))
    assert 0.83 < np.mean(held) < 0.99


def test_a_quantity_is_no_class(noise):
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="use a Regressor"):
        estimator().fit(noise, pd.Series(rng.geometric(0.1, COUNT)))
    assert are_quantities(rng.geometric(0.1, 4000))
    for classes in (np.arange(300) % 25, rng.integers(5, size=30), rng.geometric(0.5, 300)):
        assert not are_quantities(classes)


@pytest.fixture(scope="module", params=LABELS)
def fitted(request, noise):
    rare = noise.assign(lab=noise["lab"].where(noise["id"] % 5 == 0))
    return estimator(request.param).fit(rare, pd.Series(LABELS[request.param]))


@pytest.mark.parametrize(
    ("name", "convert"),
    [("temp", lambda c: 1.8 * c + 32), ("hr", lambda r: r / 60), ("age", lambda y: y / 100)],
)
def test_other_units_are_named(name, convert, fitted, noise):
    other = noise.assign(**{name: convert(noise[name])})
    with pytest.raises(ValueError, match=f"'{name}' lie far outside"):
        fitted.predict(other)
    for count in (1, 3):
        with pytest.warns(UserWarning, match=f"'{name}' lie far outside"):
            fitted.predict(other[other["id"] < count])
    kept = clone(fitted).set_params(keep=[name])
    kept.fitted_ = fitted.fitted_
    assert len(kept.predict(other)) == COUNT
    with pytest.warns(UserWarning, match=f"No record has '{name}'"):
        kept.set_params(keep=[], ignore=[name]).predict(other)


def test_what_is_absent_throughout_is_named(fitted, noise):
    for new, cause in (
        (noise.drop(columns="hr"), "No record has 'hr'"),
        (noise[noise["id"] == noise["id"].mode()[0]].drop(columns="hr"), "No record has 'hr'"),
        (noise.assign(lab=np.nan), "No record has 'lab'"),
        (noise.assign(ward="North"), "'ward', or only levels that are new"),
        (noise.assign(time=60 * noise["time"]), "times in another unit"),
        (noise.assign(time=noise["time"] / 24), "rows 24 times as often"),
    ):
        with pytest.warns(UserWarning, match=cause):
            fitted.predict(new)
    with pytest.raises(ValueError, match="No record has a reading"):
        fitted.predict(noise.assign(hr=np.nan, temp=np.nan, lab=np.nan))


def test_another_coding_of_two_kinds_is_named(noise):
    coded = noise.assign(sex=by_record(1 * (RANDOM < 0.4)))
    fitted = estimator(static=["sex"], model_params={"parts": ["linear"]})
    with pytest.warns(UserWarning, match="'sex' lie far outside"):
        fitted.fit(coded, pd.Series(SICK)).predict(coded.assign(sex=coded["sex"] + 1))


@pytest.mark.filterwarnings("error")
def test_a_very_ill_patient_and_a_missing_rare_test_raise_nothing(fitted, noise):
    ill = noise.assign(hr=noise["hr"] + 100 * (noise["id"] == 0))
    for new in (ill, ill[ill["id"] < 2], noise[noise["id"] < 4].drop(columns="lab")):
        assert len(fitted.predict(new)) == new["id"].nunique()
