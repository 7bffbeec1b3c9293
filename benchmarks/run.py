"""One run: fit, fill, and score with the same code for every method."""

import time
from typing import Any

import numpy as np
import pandas as pd
import torch

from benchmarks.methods import METHODS
from benchmarks.protocols import TASKS, Task
from pyg_imts import Imputer, metrics


def run(
    dataset: str, model: str, seed: int, max_time: float | None, params: dict[str, Any]
) -> dict[str, Any]:
    for name, known in ((dataset, TASKS), (model, METHODS)):
        if name not in known:
            raise ValueError(f"Expected one of {', '.join(known)}, got {name!r}")
    task, method = TASKS[dataset](), METHODS[model](seed, max_time, params)
    is_ours = isinstance(method, Imputer)
    started = time.perf_counter()
    method.fit(task.train, **({"positions": task.positions} if is_ours else {}))
    filled = method.transform(task.gappy)
    seconds = time.perf_counter() - started

    result = {"dataset": dataset, "model": model, "protocol": task.protocol, "seed": seed}
    result |= {"max_time": max_time, "params": params, "seconds": round(seconds, 2)}
    result |= score(task, filled)
    if is_ours:
        lower, upper = (_scored(task, end) for end in method.intervals(task.gappy))
        truth = _scored(task, task.truth)
        result["coverage"] = float(np.mean((lower <= truth) & (truth <= upper)))
        result["width"] = float(np.mean(upper - lower))
    return result


def score(task: Task, filled: pd.DataFrame) -> dict[str, Any]:
    estimate, truth = (torch.from_numpy(_scored(task, each)) for each in (filled, task.truth))
    every = torch.ones_like(truth, dtype=torch.bool)
    errors = {
        name: float(getattr(metrics, f"masked_{name}")(estimate, truth, every))
        for name in ("mae", "mse", "mre", "mape")
    }
    return {"cells": len(truth), **errors}


def _scored(task: Task, table: pd.DataFrame) -> np.ndarray:
    return (table / task.unit).to_numpy()[task.truth.notna().to_numpy()]
