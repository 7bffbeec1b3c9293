"""The Skoltech Anomaly Benchmark: a water circuit, with one labelled anomaly in each run."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import confusion_matrix

from benchmarks import tables
from benchmarks.protocols import Study
from pyg_imts import Imputer

_TRAINING_ROWS = 400


@dataclass
class Skab(Study):
    """A row is an alarm if any of its readings scores one or more. All runs' rows are pooled."""

    protocol = "each run's first 400 rows train, and the rest are scored"

    def evaluate(
        self, model: str, seed: int, max_time: float | None, params: dict[str, Any]
    ) -> dict[str, Any]:
        paths = sorted((tables.folder("skab") / "data").glob("*/[0-9]*.csv"))
        if not paths:
            raise FileNotFoundError(f"No runs in {tables.folder('skab') / 'data'}")
        labels, alarms, started = [], [], time.perf_counter()
        for path in paths:
            run = pd.read_csv(path, sep=";", index_col="datetime", parse_dates=True)
            readings = run.drop(columns=["anomaly", "changepoint"])
            alarm = np.ones(len(run), dtype=bool)
            if model != "always":
                imputer = Imputer(causal=model.endswith("-causal"), **params).fit_checks(
                    readings.iloc[:_TRAINING_ROWS]
                )
                alarm = imputer.anomaly_scores(readings).max(axis=1).to_numpy() >= 1
            labels.append(run["anomaly"].to_numpy()[_TRAINING_ROWS:] > 0)
            alarms.append(alarm[_TRAINING_ROWS:])
        counts = confusion_matrix(np.concatenate(labels), np.concatenate(alarms))
        quiet, false, missed, found = counts.ravel().tolist()
        return {
            "seconds": round(time.perf_counter() - started, 2),
            "f1": 2 * found / (2 * found + false + missed),
            "false": false / (false + quiet),
            "missed": missed / (missed + found),
        }


TASKS = {"skab": Skab}
METHODS = {"always": "Raises an alarm at every row"}
