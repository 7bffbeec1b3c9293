"""Predictions for records as they stood at each moment."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from pyg_imts import Classifier, Regressor, load

STATIC = ["age", "ward"]
LIGHT = {"rounds": 20, "folds": 2}
SETTINGS = {
    "auto": LIGHT | {"parts": ["linear", "trees", "network"], "steps": 20},
    "dynimts": {"steps": 10, "window": 6, "checks": 1},
}


@pytest.fixture(scope="module")
def cohort(make_records):
    return make_records(40)


@pytest.fixture(scope="module", params=SETTINGS)
def classifier(request, cohort):
    params = SETTINGS[request.param]
    return Classifier(request.param, STATIC, model_params=params, online=True).fit(*cohort)


def test_a_curve_holds_what_each_beginning_gets_alone(classifier, cohort, tmp_path):
    record = cohort[0][0].copy()
    record.loc[record.index[:3], STATIC] = np.nan  # Not known yet.
    record.loc[record.index[[0, 5]], ["hr", "temp", "lab"]] = np.nan
    classifier.save(tmp_path / "model")
    curves = load(tmp_path / "model").predict_proba_over_time([record[:0], record[::-1]])
    assert curves[0].empty
    assert curves[1].index.equals(record.index)
    assert curves[1].columns.tolist() == ["sick", "well"]
    alone = classifier.predict_proba([record.iloc[: n + 1] for n in range(len(record))])
    np.testing.assert_allclose(curves[1], alone, atol=1e-6)


def test_later_rows_move_no_earlier_risk(classifier, cohort):
    records, others = cohort[0][:5], [r.copy() for r in cohort[0][:5]]
    for record in others:
        record.iloc[6:, :3] += 2
    curves = (classifier.predict_proba_over_time(each) for each in (records, others))
    for curve, other in zip(*curves, strict=True):
        np.testing.assert_array_equal(curve.iloc[:6], other.iloc[:6])
        assert not curve.iloc[6:].equals(other.iloc[6:])


def test_a_model_of_whole_records_gives_no_curve_and_takes_no_labels_by_time(cohort):
    whole = Classifier(static=STATIC, model_params={"parts": ["linear"]})
    with pytest.raises(ValueError, match="online=True"):
        whole.fit(*cohort).predict_proba_over_time(cohort[0])
    with pytest.raises(ValueError, match="online=True"):
        whole.fit(cohort[0], [r["hr"] > 81 for r in cohort[0]])


def test_every_form_of_labels_by_time_gives_the_same_model(cohort):
    records = [r.drop(columns=STATIC) for r in cohort[0]]
    labels = [(r["hr"] > 81).astype(float).where(r.index > 2).rename("y") for r in records]
    settings = {"model_params": {"parts": ["linear"]}, "online": True}
    curves = Classifier(**settings).fit(records, labels).predict_proba_over_time(records)
    expected, truth = pd.concat(curves), pd.concat(labels)
    assert roc_auc_score(truth.dropna(), expected[1][truth.notna().to_numpy()]) > 0.95

    long, keyed = (pd.concat(each, keys=range(40), names=["id"]) for each in (records, labels))
    flat, names = long.reset_index(), {"record": "id", "time": "time"}
    events = flat.melt(["id", "time"], var_name="name").dropna()
    for table, y, columns in (
        (records, [each.to_numpy() for each in labels], {}),
        (long, keyed.sample(frac=1, random_state=0), {}),
        (flat, keyed.reset_index(drop=True), names),
        (flat, keyed.reset_index().dropna(), names),
        (events, keyed, names | {"sensor": "name"}),
    ):
        found = Classifier(**settings, **columns).fit(table, y).predict_proba_over_time(table)
        if not isinstance(found, list):
            assert found.index.equals(long.index)
        np.testing.assert_allclose(
            np.vstack(found) if isinstance(found, list) else found, expected, atol=1e-4
        )


def test_the_moments_of_a_record_do_not_validate_each_other(make_records):
    records, labels = make_records(120, effect=0)
    fitted = Classifier(static=STATIC, model_params=LIGHT, online=True).fit(records, labels)
    assert fitted.validation_["auroc"].max() < 0.65
    assert pd.concat(fitted.predict_proba_over_time(make_records(20, seed=1)[0])).std().max() < 0.1


def test_the_risk_is_the_true_posterior_at_every_step():
    rng = np.random.default_rng(0)
    y = rng.random(3000) < 0.15
    x = rng.standard_normal((3000, 8, 1)) + 0.8 * y[:, None, None]
    truth = expit(logit(0.15) + (0.8 * (x[2500:, :, 0] - 0.4)).cumsum(1))
    params = {"parts": ["trees"], "rounds": 80, "folds": 2}
    fitted = Classifier(model_params=params, online=True).fit(x[:2500], y[:2500])
    found = np.stack(fitted.predict_proba_over_time(x[2500:]))[..., 1]
    np.testing.assert_allclose(found.mean(0), truth.mean(0), rtol=0.15)
    assert np.abs(found - truth).mean(0).max() < 0.05


def test_a_regressor_follows_a_running_mean():
    x = np.random.default_rng(0).standard_normal((60, 8, 1))
    y = x.cumsum(1)[..., 0] / np.arange(1, 9)
    fitted = Regressor(model_params=LIGHT, online=True).fit(x[:50], y[:50])
    assert fitted.score(x[50:], y[50:]) > 0.95
    found = np.hstack(fitted.predict_over_time(x[50:])).T
    assert np.abs(found - y[50:]).mean() < 0.1
