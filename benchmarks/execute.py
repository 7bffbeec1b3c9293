"""Running jobs apart from one another, so that each has its own peak memory and its own crashes."""

import multiprocessing
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

from benchmarks import results
from benchmarks.run import Job, run
from benchmarks.tune import tune


def in_own_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def execute(job: Job) -> list[dict[str, Any]]:
    """The job's results. Whatever goes wrong is a result too."""
    try:
        search = tune(job) if job.tuned else {}
        found = [result | search | {"status": "ok"} for result in run(job, search.get("chosen"))]
    except Exception as error:
        found = _failure(job, error)
    return [result | results.setup() for result in found]


def execute_all(jobs: Iterable[Job], out: Path | None, resume: bool, seconds: float) -> bool:
    """Record each job, and start none after `seconds`. Says whether all that ran succeeded."""
    deadline, succeeded = time.monotonic() + seconds, True
    jobs = list(jobs)
    for job in jobs:
        recorded = results.read(out) if resume and out else {}
        keys = (results.key(job.describe(name)) for name in job.datasets)
        if all(recorded.get(key, {}).get("status") == "ok" for key in keys):
            continue
        if time.monotonic() > deadline:
            break
        try:
            found = in_own_process(execute, job) if len(jobs) > 1 else execute(job)
        except BrokenProcessPool as error:
            found = _failure(job, error)
        for result in found:
            succeeded &= result["status"] == "ok"
            results.append(result, out)
    return succeeded


def _failure(job: Job, error: Exception) -> list[dict[str, Any]]:
    status = "not installed" if isinstance(error, ImportError) else "failed"
    outcome = {"status": status, "error": f"{type(error).__name__}: {error}"}
    return [job.describe(name) | outcome for name in job.datasets]
