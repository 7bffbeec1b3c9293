"""The speed suites. Each yields one result a case."""

from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.speed import jobs, layers, models
from benchmarks.speed.timing import Case

SUITES: dict[str, Callable[[], Iterator[Case]]] = {
    "layers": layers.cases,
    "step": models.dynimts_steps,
    "models": models.cases,
    "estimators": partial(jobs.each_apart, jobs.SMALL),
    "scale": partial(jobs.each_apart, jobs.LARGE),
}
