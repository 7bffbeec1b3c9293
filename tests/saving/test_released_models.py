"""Saved models and streams against the answers that the release gave. Never regenerate these.

The table has a gap longer than any cap, a shift, wild readings and a hole, and one record is longer
than any network's reach, so that a change to a constant moves an answer.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pyg_imts import Forecaster, Imputer, load
from pyg_imts.models import Corrector, DynIMTS, Pooler, SaD
from pyg_imts.models.window_corrector import WindowCorrector

FILES = Path(__file__).parent / "files"
STREAMS = [
    *("v1-auto-causal", "v1-dynimts"),
    *("v2-gaussian-causal", "v2-auto-causal", "v2-dynimts", "v2-dynimts-prior"),
]
IMPUTERS = [
    *STREAMS,
    *("v1-auto", "v1-gaussian", "v1-sad"),
    *("v2-auto", "v2-gaussian", "v2-sad", "v2-sad-printed", "v2-interpolation"),
    *("v2-variables-shared", "v2-variables-apart"),
]
CLASSIFIERS = ["v2-records-auto", "v2-records-dynimts"]


def table_for(imputer):
    table = pd.read_csv(FILES / "long-table.csv", index_col=0, parse_dates=True)
    columns = imputer.validation_.index
    return table[columns] if columns.nlevels == 1 else table.iloc[:, :4].set_axis(columns, axis=1)


def imputer_answers(imputer):
    table = table_for(imputer)
    gaps = table.isna().to_numpy()
    found = {
        "validation": imputer.validation_[["mae", "interpolation_mae", "fallback"]].to_numpy(),
        "graph": imputer.graph_.to_numpy(),
    }
    if imputer.model_ == "interpolation":
        return found | {"fill": imputer.transform(table).to_numpy()[gaps]}
    filled, _, upper = imputer.transform_with_intervals(table)
    return found | {
        "fill": filled.to_numpy()[gaps],
        "upper": upper.to_numpy()[gaps][::3],
        "sample": imputer.sample(table.iloc[:40], 1)[0].to_numpy()[gaps[:40]],
    }


def stream_answers(imputer, state):
    stream = imputer.stream(state)
    return np.array([stream.update(row) for _, row in table_for(imputer).iloc[150:170].iterrows()])


def classifier_answers(classifier):
    records = pd.read_csv(FILES / "long-records.csv")
    found = classifier.predict_parts(records) | {"embedding": classifier.transform(records)}
    return found | {"validation": classifier.validation_}


def assert_as_released(name, answers):
    with np.load(FILES / "answers.npz") as released:
        for key, found in answers.items():
            np.testing.assert_allclose(
                found, released[f"{name} {key}"], rtol=5e-4, atol=5e-4, err_msg=key
            )


@pytest.fixture(autouse=True)
def _other_constants(monkeypatch):
    """A file must carry the constants of its networks, whatever today's are."""
    for network, changes in {
        WindowCorrector: {"dilations": (3,)},
        Corrector: {"embedding_gain": 1.0, "farthest": 0.1},
        DynIMTS: {"longest_age": 5.0, "head_channels": 3, "adaptation": 0.9, "momentum": 0.9},
        Pooler: {"dilations": (3,), "max_graph_nodes": 1, "adaptation": 0.9, "threshold": 0.6},
        SaD: {"judge_channels": 3, "embedding_channels": 3},
    }.items():
        for name, value in changes.items():
            monkeypatch.setattr(network, name, value)


@pytest.fixture
def reopened(tmp_path):
    """A released model, migrated and then saved in today's format."""

    def reopen(name):
        load(FILES / f"{name}.safetensors").save(tmp_path / "model")
        return load(tmp_path / "model")

    return reopen


@pytest.mark.filterwarnings("ignore:No readings")
@pytest.mark.parametrize("name", IMPUTERS)
def test_an_imputer(name, reopened):
    assert_as_released(name, imputer_answers(reopened(name)))


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream(name, reopened):
    found = stream_answers(reopened(name), FILES / f"{name}-stream.safetensors")
    assert_as_released(name, {"stream": found})


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_classifier(name, reopened):
    assert_as_released(name, classifier_answers(reopened(name)))


def kinds_table():
    table = pd.read_csv(FILES / "long-table.csv", index_col=0, parse_dates=True).iloc[:, :3]
    rank = table.iloc[:, 0].rank(pct=True)
    return table.assign(
        meter=(10 * rank).cumsum(),
        rain=(20 * (rank.shift(2) - 0.6)).clip(0).round(1),
        valve=(rank > 0.5).map({True: "open", False: "shut"}).where(rank.notna()),
    )


def kinds_answers(imputer, state):
    table = kinds_table()
    tables = [*imputer.transform_with_intervals(table)[::2], imputer.sample(table, 1)[0]]
    if imputer.causal:
        stream = imputer.stream(state)
        tables.append(pd.DataFrame([stream.update(row) for _, row in table[150:170].iterrows()]))
    found = pd.concat(tables)
    return found.assign(valve=found["valve"] == "open").to_numpy(np.float32)[::2]


@pytest.mark.parametrize("name", ["v3-auto", "v3-gaussian-causal", "v3-cells", "v3-cells-causal"])
def test_an_imputer_with_kinds_and_a_long_memory(name, reopened):
    found = kinds_answers(reopened(name), FILES / f"{name}-stream.safetensors")
    with np.load(FILES / "v3-answers.npz") as released:
        # A draw or a fill that lies on the edge between two classes may round either way.
        assert np.isclose(found, released[name], rtol=2e-3, atol=2e-3).mean() > 0.999


def task_answers(estimator):
    if isinstance(estimator, Imputer):
        table = kinds_table()
        flags = estimator.flag(table).fillna("").map(len)
        found = [flags, estimator.anomaly_scores(table).fillna(0)]
    elif isinstance(estimator, Forecaster):
        found = estimator.predict_with_intervals(kinds_table().drop(columns="valve"))
    else:
        records = pd.read_csv(FILES / "long-records.csv")
        found = [estimator.predict_over_time(records), *estimator.intervals(records)]
    return np.concatenate([np.ravel(each.to_numpy(np.float32)) for each in found])


@pytest.mark.parametrize("name", ["v3-checks", "v3-checks-causal", "v3-forecaster", "v3-regressor"])
def test_checks_forecasts_and_regressions(name, reopened):
    with np.load(FILES / "v3-task-answers.npz") as released:
        np.testing.assert_allclose(task_answers(reopened(name)), released[name], 2e-3, 2e-3)
