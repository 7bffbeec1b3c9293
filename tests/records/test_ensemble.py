"""The classifier's parts, against scikit-learn and the plain equations."""

import itertools

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge as SklearnRidge

from pyg_imts import Classifier
from pyg_imts.data import SensorRecord
from pyg_imts.records import fit_ensemble, kernels, ridge
from pyg_imts.records.blend import fit_blends
from pyg_imts.records.folds import Folds
from pyg_imts.records.tasks import Classification
from pyg_imts.records.trees import Growth, Trees, to_levels


@pytest.mark.parametrize("width", [5, 60])
@pytest.mark.parametrize("grouped", [False, True])
def test_ridge_scores_held_out_records_as_a_refit_does(width, grouped, monkeypatch):
    monkeypatch.setattr(ridge, "_PENALTIES", torch.tensor([0.5], dtype=torch.float64))
    x, y = torch.randn(24, width), np.arange(24) % 3
    x = (x - x.mean(0)) / x.std(0, correction=0)
    folds = Folds.stratified(y, np.arange(24) // 2 if grouped else None, 3, 0)
    model, held_out = ridge.Ridge.fit(x, torch.eye(3)[y], folds)

    z, target = x.numpy() / 1.05, np.eye(3)[y] - 1 / 3
    plain = SklearnRidge(0.5 * width)
    np.testing.assert_allclose(model.scores(x), plain.fit(z, target).predict(z), atol=1e-4)
    held = folds.splits[0][1].numpy() if grouped else np.array([7])
    plain.fit(np.delete(z, held, 0), np.delete(target, held, 0))
    np.testing.assert_allclose(
        held_out[held], plain.predict(z[held]) - np.delete(target, held, 0).mean(0), atol=1e-4
    )


def test_a_kernel_feature_is_the_share_of_outputs_above_its_threshold():
    x = torch.randn(44, 2, 1)
    record = SensorRecord(x)
    fitted = kernels.Kernels.fit(record, 44, 3 * 84)
    series = np.concatenate([x[..., 0], np.diff(x[..., 0], axis=0, prepend=x[:1, :, 0])], axis=1)
    taps = np.zeros(8 * int(fitted.dilations[2]) + 1)
    features = fitted.features(record).view(3, 84)
    for kernel in range(0, 84, 9):
        taps[:: fitted.dilations[2]] = kernels._PATTERNS[kernel]
        output = np.correlate(series @ fitted.mixes[2, kernel].numpy(), taps, "same")
        share = (output - float(fitted.thresholds[2, kernel])).clip(0, 1).mean()
        assert features[2, kernel] == pytest.approx(share, abs=1e-4)


@pytest.mark.parametrize(("count", "classes"), [(1000, 3), (6000, 2)])
def test_trees_learn_an_interaction_and_what_is_missing(count, classes):
    x = torch.randn(count + 500, 4)
    y = (x[:, 0] * x[:, 1] > 0).long().masked_fill(x[:, 2] > 1, classes - 1)
    levels = to_levels(
        torch.cat([x[:, :2], x[:, 3:]], 1), (x[:, 2:3] > 1) & torch.tensor([0, 0, 1]).bool()
    )
    task = Classification(y[:count], torch.ones(count), np.arange(classes))
    trees = Trees.fit(levels[:count], torch.ones(3), task, Growth(4, 60), np.random.default_rng(0))
    assert (trees.scores(levels[count:], classes).argmax(1) == y[count:]).float().mean() > 0.95


def test_trees_score_as_a_walk_from_each_root_does():
    feature, wrap = torch.randint(5, (40, 15)), torch.randint(2, (40, 15), dtype=torch.uint8)
    threshold, leaf = torch.randint(256, (40, 15), dtype=torch.uint8), torch.randn(40, 16, 3)
    levels = torch.randint(256, (11, 5), dtype=torch.uint8) * (torch.rand(11, 5) < 0.7)
    expected = torch.zeros(11, 3)
    for (record, row), tree in itertools.product(enumerate(levels.tolist()), range(40)):
        node = 0
        while node < 15:
            level = (row[feature[tree, node]] - int(wrap[tree, node])) % 256
            node = 2 * node + 1 + (level > int(threshold[tree, node]))
        expected[record] += leaf[tree, node - 15]
    torch.testing.assert_close(Trees(feature, threshold, wrap, leaf).scores(levels, 3), expected)


def test_ridge_is_not_fooled_by_copies_within_a_fold():
    x, y = torch.randn(60, 200).repeat(5, 1), torch.randn(60, 1).repeat(5, 1)
    folds = Folds.stratified(np.zeros(300, int), np.arange(300) % 60, 4, 0)
    assert ridge.Ridge.fit(x, y, folds)[0].scores(x).std() < 0.8 * y.std()


@pytest.mark.parametrize("seed", [3, 8])
def test_ridge_looks_past_a_shallow_dip_among_slight_penalties(seed):
    torch.manual_seed(seed)
    groups = np.arange(120) % 40
    x, y = torch.randn(40, 500)[groups] + 0.2 * torch.randn(120, 500), torch.randn(40, 1)[groups]
    folds = Folds.stratified(np.zeros(120, int), groups, 4, 0)
    assert ridge.Ridge.fit(x, y, folds)[0].scores(x).std() < 0.5 * y.std()


def test_threads_change_no_fit(make_records):
    records, labels = make_records(30)
    params = {"parts": ["linear", "trees", "network"], "rounds": 10, "steps": 5, "folds": 2}
    found, threads = [], torch.get_num_threads()
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            fitted = Classifier(static=["age", "ward"], model_params=params).fit(records, labels)
            found.append(fitted.predict_proba(records))
    finally:
        torch.set_num_threads(threads)
    np.testing.assert_allclose(*found, atol=1e-6)


def test_the_blend_recovers_the_true_logits_and_ignores_noise():
    first, second, noise = torch.randn(3, 8000, 3)
    truth = (2 * first + 0.5 * second + torch.tensor([1.0, 0, -1])).softmax(1)
    y = truth.multinomial(1)[:, 0]
    scores = {"a": 10 * first + 3, "b": second, "c": noise}
    blend = fit_blends(scores, y, torch.ones(8000).double())["blend"]
    assert (blend.logits(scores).softmax(1) - truth).abs().mean() < 0.02
    assert list(blend.weights.values()) == pytest.approx([0.2, 0.5, 0], abs=0.1)


@pytest.mark.parametrize("weight", [0.0, 0.4])
def test_a_parts_share_beside_the_trees_is_the_one_that_made_the_labels(weight):
    boosted, other = torch.randn(2, 20_000, 1)
    y = torch.bernoulli((boosted + weight * other).sigmoid()[:, 0]).long()
    task = Classification(y, torch.ones(len(y)), np.arange(2))
    share, error = task.share_of(*(torch.cat([-each, each], 1) / 2 for each in (other, boosted)))
    assert share == pytest.approx(weight, abs=0.06)
    assert error == pytest.approx(0.0155, abs=0.002)  # One over the root of the summed p (1 - p).


def test_a_needless_network_leaves_the_blend_and_keeps_its_embedding(make_records, monkeypatch):
    records, labels = make_records(60)
    for name, value in {"_FEW_RECORDS": 0, "_MANY_RECORDS": 0, "_WORTHY_SHARE": np.inf}.items():
        monkeypatch.setattr(fit_ensemble, name, value)
    settings = {"steps": 2, "rounds": 5, "thresholds": 84}
    classifier = Classifier(static=["age", "ward"], model_params=settings).fit(records, labels)
    assert "network" not in classifier.predict_parts(records)
    assert len(classifier.fitted_.ensemble.network.members) == 1
    assert classifier.graph_.any(axis=None)
