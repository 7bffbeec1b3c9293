"""Validation's intervals, thresholds, importances, and what drove a result."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, norm
from sklearn.metrics import average_precision_score, precision_score, recall_score, roc_auc_score

from pyg_imts import Classifier, Regressor, load
from pyg_imts.metrics import class_scores
from pyg_imts.records.confidence import Sample, auroc_interval, wilson
from pyg_imts.records.tallies import ClassCounts

LIGHT = {"parts": ["linear", "trees"], "rounds": 20, "folds": 2}


def cohort(count, seed=0):
    """A long frame in which only `hr` and, less so, `age` bear on the log odds of death."""
    rng = np.random.default_rng(seed)
    level, age = rng.standard_normal((2, count))
    owner = np.arange(count).repeat(rng.integers(3, 8, count))
    frame = pd.DataFrame(rng.standard_normal((len(owner), 2)), columns=["hr", "temp"])
    frame = frame.assign(hr=frame["hr"] / 2 + level[owner], age=age[owner])
    frame["ward"] = rng.choice(["A", "B", "C"], count)[owner]
    frame.index = pd.MultiIndex.from_arrays([owner, frame.groupby(owner).cumcount()])
    odds = pd.Series(2 * level + age - 2)
    return frame, (odds + rng.logistic(size=count) > 0).map({True: "died", False: "lived"}), odds


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model"
    Classifier(static=["age", "ward"], model_params=LIGHT).fit(*cohort(1000)[:2]).save(path)
    return load(path)


def test_validation_and_thresholds_hold_on_new_records(classifier):
    frame, labels, _ = cohort(3000, seed=1)
    scores, died = classifier.validation_.loc["blend"], labels == "died"
    auroc = roc_auc_score(died, classifier.predict_proba(frame)["died"])
    assert auroc - 0.05 < scores["auroc_low"] < auroc < scores["auroc_high"] < auroc + 0.05
    assert classifier.positive_ == "died"
    assert scores["auprc"] < 0.85  # That of "lived" is over 0.95.
    flagged, row = (
        classifier.predict(frame, threshold=0.2) == "died",
        classifier.thresholds().loc[0.2],
    )
    assert row["sensitivity_low"] < recall_score(died, flagged) < row["sensitivity_high"]
    assert row["precision_low"] < precision_score(died, flagged) < row["precision_high"]
    assert (classifier.predict(frame, 0.8001, "lived") == "died").mean() == pytest.approx(
        flagged.mean(), abs=1e-3
    )
    table = classifier.calibration()
    assert (table["predicted"] - table["observed"]).abs().max() < 0.1
    for arguments, cause in (((20,), "between 0 and 1"), ((0.2, "dead"), "none of the classes")):
        with pytest.raises(ValueError, match=cause):
            classifier.predict(frame.loc[:9], *arguments)


def test_the_counts_give_the_rates_of_the_records_themselves():
    rng = np.random.default_rng(0)
    p = rng.random(500)
    y = rng.random(500) < p
    table = ClassCounts.of(np.column_stack([1 - p, p]), y * 1, np.ones(500)).at_thresholds(1)
    for threshold in (0.0, 0.123, 0.7):
        found = table.loc[threshold, ["sensitivity", "precision", "specificity"]]
        is_flagged = p >= threshold
        expected = [is_flagged[y].mean(), y[is_flagged].mean(), 1 - is_flagged[~y].mean()]
        np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("pair", [("Died", "Survived"), ("sick", "well"), (1, 0)])
def test_the_bad_outcome_is_the_positive_class_even_if_it_is_common(pair):
    frame, labels, _ = cohort(30)
    fitted = Classifier(static=["age", "ward"], model_params={"parts": ["linear"]})
    labels = pd.Series(np.where(labels.index % 3, *pair))
    assert fitted.fit(frame, labels).positive_ == pair[0]


def test_areas_with_ties_and_weights_equal_scikit_learns():
    rng = np.random.default_rng(0)
    p, weight = rng.random(200).round(1), rng.integers(3, size=200) * rng.random(200)
    y = (rng.random(200) < p) * 1
    found = class_scores(np.column_stack([1 - p, p]), y, weight)
    for name, area in (("auroc", roc_auc_score), ("auprc", average_precision_score)):
        assert found[name] == pytest.approx(area(y, p, sample_weight=weight))


def test_intervals_against_independent_ones():
    np.testing.assert_allclose(
        wilson(7 / 20, 20), binomtest(7, 20).proportion_ci(method="wilson"), atol=1e-4
    )
    rng, true = np.random.default_rng(0), norm.cdf(1.5 / 2**0.5)
    areas = (rng.normal(1.5, 1, (400, 15, 1)) > rng.normal(0, 1, (400, 1, 45))).mean((1, 2))
    low, high = np.array([auroc_interval(area, 15, 45) for area in areas]).T
    assert 0.94 < np.mean((low < true) & (true < high)) < 0.999
    assert auroc_interval(1.0, 3, 3)[0] < 0.6
    terms = rng.random(50)
    thrice = Sample(np.ones(150), np.tile(np.arange(50), 3)).interval(np.tile(terms, 3))
    np.testing.assert_allclose(thrice, Sample(np.ones(50), np.arange(50)).interval(terms))


def test_what_length_alone_predicts(classifier):
    assert classifier.length_validation_["auroc_low"] < 0.5
    frame = cohort(100)[0]
    length = frame.groupby(level=0).size()
    settings = {"static": ["age", "ward"], "model_params": {"parts": ["linear"]}}
    assert Classifier(**settings).fit(frame, length > 5).length_validation_["auroc"] > 0.99
    assert Regressor(**settings).fit(frame, length * 0.5).length_validation_["r2"] > 0.95


@pytest.mark.parametrize(("kind", "is_online"), [(Classifier, True), (Regressor, False)])
def test_importances_find_the_variables_that_matter(kind, is_online, classifier):
    frame, labels, odds = cohort(300, seed=2)
    y = labels if kind is Classifier else odds
    fitted = kind(static=["age", "ward"], model_params={"parts": ["linear"]}, online=is_online)
    new = cohort(1500, seed=3)
    for found in (
        fitted.fit(frame, y).importances(new[0], new[1 if kind is Classifier else 2]),
        classifier.importances(frame, labels),
    ):
        assert found.index[:2].tolist() == ["hr", "age"]
        assert found[["temp", "ward"]].abs().max() < found["age"] / 3


def test_an_explanation_is_the_change_from_a_usual_value(classifier):
    frame, usual = cohort(20, seed=4)[0], cohort(1000)[0]
    found, risk = classifier.explain(frame), classifier.predict_proba(frame)["died"]
    medians = {"hr": usual["hr"].median(), "age": usual["age"].groupby(level=0).first().median()}
    for name, median in medians.items():
        without = classifier.predict_proba(frame.assign(**{name: median}))["died"]
        np.testing.assert_allclose(found[name], risk - without, atol=1e-3)
    np.testing.assert_allclose(classifier.explain(frame.loc[[7]]), found.loc[[7]], atol=1e-6)
    np.testing.assert_allclose(classifier.explain(frame, "lived"), -found, atol=1e-6)
