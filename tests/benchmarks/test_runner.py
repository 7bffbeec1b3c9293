import json

import numpy as np
import pytest
from typer.testing import CliRunner

from benchmarks import protocols, speed
from benchmarks.__main__ import app
from benchmarks.methods import METHODS
from benchmarks.run import run, score
from pyg_imts import Imputer


@pytest.fixture
def _public_data(real_data, monkeypatch):
    monkeypatch.setenv("PYG_IMTS_DATA", str(real_data))


@pytest.mark.usefixtures("_public_data")
class TestOnPublicData:
    def test_the_naive_rows_are_the_known_ones(self, tmp_path):
        out = tmp_path / "results.jsonl"
        CliRunner().invoke(app, f"run --dataset aqi36 --model linear --model last --out {out}")
        linear, last = map(json.loads, out.read_text().splitlines())
        assert (linear["cells"], round(linear["mae"], 2), round(last["mae"], 2)) == (
            20434,
            14.68,
            21.09,
        )

    def test_the_gaussian_model_keeps_its_accuracy(self):
        result = run("aqi36", "gaussian", 0, None, {})
        assert result["mae"] < 10.05
        assert 0.86 < result["coverage"] < 0.93

    @pytest.mark.parametrize("name", protocols.TASKS)
    def test_no_method_can_see_a_scored_cell(self, name):
        task = protocols.TASKS[name]()
        scored = task.truth.notna()
        assert scored.sum(axis=None) > 1000
        for table in (task.gappy, task.train.reindex_like(task.gappy)):
            assert not (table.notna() & scored).any(axis=None)

    def test_real_weather_stays_plausible(self):
        task = protocols.TASKS["nyc-weather-blocks"]()
        fills = Imputer("gaussian").fit_transform(task.gappy).where(task.gappy.isna())
        assert fills.xs("wind_speed", axis=1, level=1).stack().dropna().between(0, 45).all()
        assert (fills.xs("precip", axis=1, level=1).stack().dropna() == 0).mean() > 0.9


@pytest.mark.parametrize("name", ["mice", "brits", "saits"])
def test_peers_beat_the_mean(name, make_table):
    if name != "mice":
        pytest.importorskip("pypots", reason="needs the extra 'bench'")
    truth, gappy = make_table()
    task, errors = protocols.Task("", gappy, gappy, truth.where(gappy.isna())), []
    for method in (METHODS[name](0, 8, {}), METHODS["mean"](0, None, {})):
        method.fit(gappy)
        errors.append(score(task, method.transform(gappy))["mae"])
    assert errors[0] < 0.7 * errors[1]
    assert errors[1] == pytest.approx(np.nanmean(abs(task.truth - gappy.mean())))


def test_speed_suites_time_both_sides():
    results = [*speed.layers(50, (4,)), *speed.training_steps(((3, 2),))]
    assert len(results) == 7
    assert all(result["seconds"] > 0 < result["peer_seconds"] for result in results)
