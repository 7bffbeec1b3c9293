import json
import os
import pkgutil
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import metrics
from typer.testing import CliRunner

from benchmarks import execute, figures, report, results, speed
from benchmarks.__main__ import app
from benchmarks.adapters import ImputationMethod
from benchmarks.graph_by_epoch import draw_graphs
from benchmarks.methods import CLASSIFIERS, IMPUTERS
from benchmarks.protocols import Imputation, Layout, Study
from benchmarks.run import Job, evaluate, load_task, run
from benchmarks.scoring import score_classes
from benchmarks.speed import jobs, layers, models, timing
from benchmarks.suites import SUITES, Suite
from benchmarks.tasks import STUDIED, TASKS
from benchmarks.tune import tune, validation_task
from benchmarks.windowed import WindowedPeer
from pyg_imts import Imputer
from pyg_imts.data import SensorData
from pyg_imts.transforms import CompleteGraph

ABSENT = (
    "aqi437",
    "pam-",
    "p12",
    "p19",
    *("etth1", "italy-air"),  # These have tests of their own.
    *(f"{s}-{p}" for s in ("metr-la", "pems-bay") for p in ("3", "f", "p", "b")),
)
OURS = ("auto", "gaussian", "dynimts", "sad")


@pytest.fixture
def _public_data(real_data, monkeypatch):
    monkeypatch.setenv("PYG_IMTS_DATA", str(real_data))


@pytest.mark.usefixtures("_public_data")
class TestOnPublicData:
    def test_the_naive_rows_are_the_known_ones(self, tmp_path):
        out = tmp_path / "results.jsonl"
        for model in ("linear", "last"):
            CliRunner().invoke(app, f"run --dataset aqi36 --model {model} --out {out}")
        linear, last = map(json.loads, out.read_text().splitlines())
        assert (linear["cells"], round(linear["mae"], 2), round(last["mae"], 2)) == (
            20434,
            14.68,
            21.09,
        )

    def test_the_gaussian_model_keeps_its_accuracy(self):
        result = scored("gaussian", replace(load_task("aqi36", 0), with_crps=False), None)
        assert result["mae"] < 10.05
        assert 0.86 < result["coverage"] < 0.93

    @pytest.mark.parametrize("name", [name for name in TASKS if not name.startswith(ABSENT)])
    def test_no_method_can_see_what_is_scored(self, name):
        if isinstance(task := load_task(name, 0), Study):
            pytest.skip("A study has its own tests")
        for each in (task, validation_task(task)):
            if isinstance(each, Imputation):
                scored = each.truth.notna()
                assert scored.to_numpy().sum() > 50
                for table in (each.gappy, each.train.reindex_like(each.gappy)):
                    assert not (table.notna() & scored).any(axis=None)
            else:
                assert set(each.validation) < set(each.train.frame["record"])
                assert not set(each.train.frame["record"]) & set(each.test.labels.index)
                assert (
                    each.test.frame["record"].unique().tolist() == each.test.labels.index.tolist()
                )

    def test_one_fit_serves_only_tasks_with_its_training_data(self):
        assert len(run(Job(SUITES["aqi36"].jobs[0].datasets, "mean"))) == 6
        with pytest.raises(ValueError, match="differ in their training data"):
            run(Job(("aqi36", "aqi36-in-sample"), "mean"))

    def test_real_weather_stays_plausible(self):
        gappy = TASKS["nyc-weather-blocks"]().gappy.iloc[:1500]  # With its wind of 1,048 mph.
        fills = Imputer("gaussian").fit_transform(gappy).where(gappy.isna())
        assert fills.xs("wind_speed", axis=1, level=1).stack().dropna().between(0, 45).all()
        rain = (each.xs("precip", axis=1, level=1).stack().dropna() for each in (fills, gappy))
        assert abs(np.subtract(*((each == 0).mean() for each in rain))) < 0.06


def scored(model, task, seconds, **params):
    try:
        return evaluate(Job(("",), model, 0, seconds), {"": task}, params)[""]
    except ImportError:
        pytest.skip("needs the extras 'bench' and 'sparse'")


@pytest.mark.parametrize("name", [n for n in IMPUTERS if not n.startswith((*OURS, "mean"))])
def test_peers_fill_every_cell_and_the_quick_ones_beat_the_mean(name, make_table):
    truth, gappy = (frame.iloc[:120] for frame in make_table())
    positions = pd.DataFrame({"latitude": [0, 0.1, 0.2, 0.4], "longitude": 0.0})
    layout = Layout(positions, CompleteGraph()(SensorData.from_frame(gappy)), window=4)
    task = Imputation("", gappy, gappy, truth.where(gappy.isna()), layout=layout)
    mean = scored("mean", task, None)["mae"]
    assert mean == pytest.approx(np.nanmean(abs(task.truth - gappy.mean())))
    if name in ("last", "linear", "knn", "mice", "mf", "st-mvl"):
        assert scored(name, task, None)["mae"] < 0.9 * mean
    else:
        result = scored(name, task, 0.05)
        assert (result["cut_short"], result["cells"]) == (True, task.truth.count().sum())


@pytest.mark.parametrize(
    ("causal", "expected"), [(True, [0, 1, 2, 3, 2, 3, 3]), (False, [0, 1, 1, 4 / 3, 1.5, 2.5, 3])]
)
def test_a_causal_peer_fills_each_row_from_its_longest_past(causal, expected):
    class Position(WindowedPeer):
        is_causal, window, mean, std, build, learn = causal, 4, 0, 1, None, None

        def impute(self, windows):
            return np.zeros_like(windows) + np.arange(4)[:, None]

    filled = Position(0, None, {}).fill(pd.DataFrame(np.full(7, np.nan)), np.ones(7, dtype=bool))
    assert filled[0].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("name", ["lightgbm", "rits", "raindrop", "grin-forward-ones"])
def test_classifying_peers_give_probabilities(name):
    result = scored(name, load_task("synthetic-records", 0), 0.3)
    assert result["records"] == 40
    assert result["accuracy"] > 0.9 if name == "lightgbm" else result["cut_short"]


def test_class_scores_equal_scikit_learns():
    rng = np.random.default_rng(0)
    p = rng.dirichlet([1, 1, 1], 300)
    y = (p.cumsum(1) < rng.random((300, 1))).sum(1)
    found, pair = (
        score_classes(p, y),
        score_classes(np.stack([1 - p[:, 0], p[:, 0]], 1), (y == 0) * 1),
    )
    assert found["auroc"] == pytest.approx(metrics.roc_auc_score(y, p, multi_class="ovr"))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(y, p))
    assert pair["brier"] == pytest.approx(metrics.brier_score_loss(y == 0, p[:, 0]))
    assert pair["auprc"] == pytest.approx(metrics.average_precision_score(y == 0, p[:, 0]))
    error = 1.96 * np.sqrt(found["accuracy"] * (1 - found["accuracy"]) / 300)
    assert found["intervals"]["accuracy"] == pytest.approx(
        found["accuracy"] + np.array([-error, error]), abs=0.02
    )


def test_the_quick_suite_runs_and_resumes(tmp_path):
    out = tmp_path / "results.jsonl"
    for model in ("linear", "auto"):  # A lone job needs no process of its own.
        assert CliRunner().invoke(app, f"suite quick --model {model} --out {out}").exit_code == 0
    out.write_text(out.read_text() + '{"dataset": "cut short by a k')
    done = CliRunner().invoke(app, f"suite quick --out {out}")
    assert (done.exit_code, len(out.read_text().splitlines())) == (0, 3)
    linear, auto, gaussian = results.read(out).values()
    assert gaussian["mae"] < linear["mae"]
    assert auto["accuracy"] > 0.9
    assert {
        "protocol",
        "seed",
        "settings",
        "versions",
        "commit",
        "code",
        "processor",
        "vectors",
        "threads",
        "seconds",
        "peak_mib",
    } < auto.keys() & gaussian.keys()
    assert f"| synthetic | gaussian | {gaussian['mae']:#.4g} |" in done.output


def test_failures_are_recorded_and_shown(tmp_path, monkeypatch):
    class Absent(ImputationMethod):
        def fill(self, gappy, wanted):
            import no_such_library  # noqa: F401

    class Lazy(ImputationMethod):
        def fill(self, gappy, wanted):
            return gappy

    out, tried = tmp_path / "results.jsonl", []
    for name, method in {"absent": Absent, "lazy": Lazy}.items():
        monkeypatch.setitem(IMPUTERS, name, method)
        tried.append(Job(("synthetic",), name))
        assert not execute.execute_all(tried[-1:], partial(results.merge, path=out))
    suite = Suite("", [*tried, Job(("synthetic",), "mean")], ("mae",))
    table = report.suite_table(suite, results.read(out), None)
    assert [line.split(" | ")[1] for line in table.splitlines()[2:]] == [
        "not installed",
        "failed",
        "not run",
    ]
    with pytest.raises(execute.BrokenProcessPool):
        execute.in_own_process(os._exit, 1)


def test_tuning_picks_the_best_of_the_grid(monkeypatch):
    pytest.importorskip("optuna", reason="needs the extra 'bench'")
    monkeypatch.setattr(IMPUTERS["knn"], "grid", {"n_neighbors": (1, 30, 2)})
    found = tune(Job(("synthetic",), "knn"))
    assert (found["chosen"], len(found["trials"])) == ({"n_neighbors": 30}, 3)


def test_every_suite_names_known_things():
    for job in (job for suite in SUITES.values() for job in suite.jobs):
        assert set(job.datasets) <= TASKS.keys()
        assert job.model in IMPUTERS | CLASSIFIERS | STUDIED or pkgutil.resolve_name(job.model)


def test_a_users_module_is_named_by_its_import_path():
    job = Job(("synthetic",), "examples.own_imputer:RoadFill", params={"steps": 5, "width": 4})
    (own,), (linear,) = (execute.execute(each) for each in (job, replace(job, model="linear")))
    assert own["mae"] < linear["mae"]
    assert (
        "Cannot import" in execute.execute(replace(job, model="examples.own_imputer:X"))[0]["error"]
    )


def test_figures_are_drawn(tmp_path):
    job = SUITES["dynimts-figures-3-4"].jobs[0]
    (result,) = execute.execute(replace(job, datasets=("synthetic",)))
    both = (job, SUITES["time"].jobs[0])
    runs = [result | each.describe(each.datasets[0]) for each in both]
    figures.draw_all({results.key(each): each for each in runs}, None, tmp_path, tmp_path)
    draw_graphs(load_task("synthetic-records", 0).train, tmp_path / "graphs.png", (0, 1, 2))
    assert {path.stem for path in tmp_path.iterdir()} == {
        "error-against-time",
        "exchange-errors",
        "graphs",
    }


def test_speed_suites_time_both_sides():
    found = [*layers.cases(50, (4,)), next(models.dynimts_steps(((3, 2),)))]
    assert len(found) == 13
    assert all(case["seconds"] > 0 < case["peer_seconds"] for case in found)


def test_a_training_step_counts_more_arithmetic_than_inference(monkeypatch):
    monkeypatch.setattr(models, "_ROWS", 3)
    monkeypatch.setattr(timing, "peak_tensor_mib", lambda call: 0)  # Slow, and tested below.
    found = list(models.cases((3,)))
    assert len(found) == 10
    for training, inference in zip(found[::2], found[1::2], strict=True):
        assert training["gflop"] > 1.5 * inference["gflop"] > 0


def test_arithmetic_and_memory_are_those_worked_out_by_hand():
    matrix, lstm = torch.randn(512, 512), torch.nn.LSTM(8, 16)
    case = timing.measured("", lambda: (matrix @ matrix @ matrix).sum(), repeats=1)
    assert case["gflop"] == pytest.approx(2 * 2 * 512**3 / 1e9)
    assert case["peak_mib"] == pytest.approx(2, abs=0.01)
    assert timing.product_gflop(lambda: lstm(torch.randn(5, 1, 8))) == 5 * 2 * 64 * (8 + 16) / 1e9


def test_whole_jobs_are_timed():
    assert jobs.fill_beside_mice(300, 4)["peer_seconds"] > 0
    for case in (jobs.fill_sparse_records(9, 40, 3), jobs.classify(20, 8, 2), jobs.command_help()):
        assert case["seconds"] > 0
    assert "2 windows of 12 rows" in jobs.fill_windows("gaussian", 60, 3, 2, 12)["case"]
    assert jobs.fit_then_fill("gaussian", 60, 3, 20)["note"].startswith("filling 20 more")


def test_a_single_speed_case_takes_its_place_and_a_whole_suite_takes_all(tmp_path, monkeypatch):
    cases = {name: (lambda name=name: {"case": name, "seconds": 2.0},) for name in "ab"}
    monkeypatch.setitem(speed.WHOLE_JOBS, "scale", cases)
    monkeypatch.setattr(speed, "in_own_process", lambda job: job())
    monkeypatch.setattr("benchmarks.__main__.matmul_gflops", lambda: 1)
    out = tmp_path / "scale.jsonl"
    results.write([{"case": name, "seconds": 1.0} for name in ("a", "b", "gone")], out)
    for options, expected in (("--case a", [2, 1, 1]), ("", [2, 2])):
        assert CliRunner().invoke(app, f"speed scale {options} --out {out}").exit_code == 0
        assert [case["seconds"] for case in results.lines(out)] == expected
