"""The papers' grids of settings, searched through Optuna on validation data."""

from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.protocols import Classification, Imputation, Study, Task, hide
from benchmarks.run import Job, evaluate, load_task, method_class
from pyg_imts.transforms import PointMissing

_VALIDATION_SHARE = 0.2


def tune(job: Job, trials: int | None = None) -> dict[str, Any]:
    """The best settings under `chosen`, and each trial. By default the whole grid is tried."""
    import optuna

    task = validation_task(load_task(job.datasets[0], job.seed))
    grid = method_class(task, job.model).grid
    if not grid:
        raise ValueError(f"{job.model} has no grid of settings")
    metric = "mae" if isinstance(task, Imputation) else "log_loss"

    def objective(trial: Any) -> float:
        params = {name: trial.suggest_categorical(name, values) for name, values in grid.items()}
        return evaluate(replace(job, fills=None), {"": task}, job.params | params)[""][metric]

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.GridSampler(grid, job.seed))
    study.optimize(objective, trials)
    tried = [trial.params | {metric: trial.value} for trial in study.trials]
    return {"chosen": study.best_params, "trials": tried}


def validation_task(task: Task) -> Task:
    """A task made of the training data alone."""
    if isinstance(task, Study):
        raise ValueError("A study is tuned on its own -dev task")
    if isinstance(task, Classification):
        rest = task.train.only(task.train.labels.index.difference(task.validation))
        ids = rest.labels.sample(frac=_VALIDATION_SHARE, random_state=0).index
        return replace(task, train=rest, validation=ids, test=task.train.only(task.validation))
    is_held = np.arange(len(task.train)) >= (1 - _VALIDATION_SHARE) * len(task.train)
    gappy = hide(task.train, PointMissing(0.3, seed=1))
    truth = task.train.where(gappy.isna() & is_held[:, None])
    return replace(task, train=task.train[~is_held], gappy=gappy, truth=truth, with_crps=False)
