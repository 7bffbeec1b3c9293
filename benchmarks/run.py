"""One job: fit a method once, and score it on each task that shares the training data."""

import inspect
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from benchmarks.adapters import ClassificationMethod, ImputationMethod
from benchmarks.methods import CLASSIFIERS, IMPUTERS
from benchmarks.methods.ours import OurClassifier, OurImputer, around_module
from benchmarks.protocols import Classification, Imputation, Study, Task, has_records
from benchmarks.registry import pick
from benchmarks.scoring import score_classes, score_fill, score_intervals, score_quantiles
from benchmarks.tasks import TASKS
from pyg_imts.metrics import class_scores


@dataclass(frozen=True)
class Job:
    """
    Attributes:
        datasets: Tasks with the same training data.
        tuned: Choose the settings in the method's grid on validation data first.
        fills: Where to keep the filled tables, for the figures.
    """

    datasets: tuple[str, ...]
    model: str
    seed: int = 0
    max_time: float | None = None
    params: dict[str, Any] = field(default_factory=dict)
    tuned: bool = False
    fills: Path | None = None

    def describe(self, dataset: str) -> dict[str, Any]:
        """The fields that tell one run from another."""
        names = ("model", "seed", "max_time", "params", "tuned")
        return {"dataset": dataset} | {name: getattr(self, name) for name in names}


def load_task(name: str, seed: int) -> Task:
    make = pick(TASKS, name)
    return make(split=seed) if "split" in inspect.signature(make).parameters else make()


def method_class(task: Task, model: str) -> Any:
    known, ours = (
        (IMPUTERS, OurImputer) if isinstance(task, Imputation) else (CLASSIFIERS, OurClassifier)
    )
    return around_module(model, ours) if ":" in model else pick(known, model)


def run(job: Job, chosen: dict[str, Any] | None = None) -> list[dict[str, Any]]:
    """One result for each of the job's data sets. `chosen` are the tuned settings."""
    tasks = {name: load_task(name, job.seed) for name in job.datasets}
    results = evaluate(job, tasks, job.params | (chosen or {}))
    return [job.describe(n) | {"protocol": tasks[n].protocol} | results[n] for n in tasks]


def evaluate(job: Job, tasks: dict[str, Any], params: dict[str, Any]) -> dict[str, dict[str, Any]]:
    first = next(iter(tasks.values()))
    if isinstance(first, Study):
        return {n: t.evaluate(job.model, job.seed, job.max_time, params) for n, t in tasks.items()}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(job.seed)
        np.random.seed(job.seed)  # PyPOTS draws its masks from this one.
        method = method_class(first, job.model)(job.seed, job.max_time, params)
        if isinstance(first, Imputation):
            results = dict(_impute(method, tasks, job))
        else:
            results = {name: _classify(method, task) for name, task in tasks.items()}
    common = {"settings": method.settings, "cut_short": method.cut_short}
    return {name: common | result for name, result in results.items()}


def _impute(
    method: ImputationMethod, tasks: dict[str, Imputation], job: Job
) -> Iterator[tuple[str, dict[str, Any]]]:
    def timed_fill(task: Imputation) -> tuple[pd.DataFrame, float]:
        started = time.perf_counter()
        filled = method.fill(task.gappy, task.truth.notna().any(axis=1).to_numpy())
        return filled, time.perf_counter() - started

    first = next(iter(tasks.values()))
    if not all(task.train.equals(first.train) for task in tasks.values()):
        raise ValueError(f"{', '.join(tasks)} differ in their training data")
    if not method.fills_records and any(has_records(task.gappy) for task in tasks.values()):
        raise ValueError(f"{job.model} takes one series, not windows or stays that lie apart")
    curve, started = [], time.perf_counter()
    for _ in method.fit(first.train, first.layout) or ():
        paused = time.perf_counter()
        curve.append([round(paused - started, 1), score_fill(first, timed_fill(first)[0])["mae"]])
        started += time.perf_counter() - paused
    fitting = time.perf_counter() - started

    for name, task in tasks.items():
        filled, filling = timed_fill(task)
        result: dict[str, Any] = {
            "seconds": round(fitting + filling, 2),
            "fit_seconds": round(fitting, 2),
        }
        result |= score_fill(task, filled) | ({"curve": curve} if curve and task is first else {})
        if isinstance(method, OurImputer):
            result |= score_intervals(task, *method.intervals(task.gappy))
            if task.with_crps:
                result |= score_quantiles(task, method.quantiles(task.gappy, filled))
        if job.fills is not None:
            job.fills.mkdir(exist_ok=True)
            filled.rename(columns=str).to_parquet(job.fills / f"{name}.{job.model}.parquet")
        yield name, result


def _classify(method: ClassificationMethod, task: Classification) -> dict[str, Any]:
    started = time.perf_counter()
    method.fit(task.train, task.validation, task.static)
    fitting = time.perf_counter() - started
    predicted = method.predict(task.test.frame)
    result = {"seconds": round(time.perf_counter() - started, 2), "fit_seconds": round(fitting, 2)}
    parts, y = predicted if isinstance(predicted, dict) else {"blend": predicted}, task.test.labels
    scores = score_classes(parts.pop("blend"), y.to_numpy())
    alone = {name: class_scores(part, y.to_numpy()) for name, part in parts.items()}
    return result | scores | ({"parts": alone} if len(alone) > 1 else {})
