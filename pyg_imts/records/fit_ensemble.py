"""Fitting the parts that suit a cohort."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from pyg_imts.data import SensorRecord
from pyg_imts.data.normal_scores import NormalScores
from pyg_imts.data.summaries import STATISTICS, Memories
from pyg_imts.limits import check_dense
from pyg_imts.models.blueprint import EdgeList
from pyg_imts.parallel import in_background, map_tasks, run_tasks
from pyg_imts.records.ensemble import Ensemble, Judgement
from pyg_imts.records.examples import Examples
from pyg_imts.records.folds import Folds
from pyg_imts.records.kernels import Kernels
from pyg_imts.records.networks import Networks
from pyg_imts.records.ridge import Ridge
from pyg_imts.records.settings import PARTS, RecordSettings
from pyg_imts.records.tasks import Regression, Task
from pyg_imts.records.trees import Growth, Trees, to_levels
from pyg_imts.training.budget import LEARNING_SHARE, Budget

TaskT = TypeVar("TaskT", bound=Task)
FitPart = Callable[[], tuple[Any, Tensor]]
"""Gives a fitted part, and its held-out scores."""
FittedParts = dict[str, tuple[Any, Tensor]]
_WORTHY_SHARE = 0.25  # Of a blend. Under it, further networks would double the time for nothing.
_FEW_RECORDS, _MANY_RECORDS = 500, 4000
_DENSE_SHARE, _DENSE_READINGS = 0.2, 16
_TREES_SHARE = 0.5  # Of a time limit.
_FEW_CUES = 128
_MAX_LINEAR, _MAX_LINEAR_CELLS = 4000, 50_000_000
_WHOLE_RECORD_CHANCE = 8.0  # A sensor has many summaries to be drawn by, a static feature one.


@dataclass
class HeldOut(Generic[TaskT]):
    """The examples that every part judged without training on them or on their records.

    Attributes:
        task: Their labels and weights.
        owner: The position of each one's record.
    """

    judgement: Judgement
    task: TaskT
    owner: Tensor

    @property
    def scores(self) -> dict[str, Tensor]:
        return self.judgement.scores


def fit_ensemble(
    examples: Examples,
    duration: float,
    task: TaskT,
    folds: Folds,
    settings: RecordSettings,
    known: EdgeList | None,
    budget: Budget,
) -> tuple[Ensemble, HeldOut[TaskT]]:
    records, is_blended = examples.records, settings.blueprint.network.is_blended
    if settings.blueprint.network.is_dense:
        check_dense(records.x.size(1), "use model='auto'")
    summarized = duration if is_blended or isinstance(task, Regression) else None
    table = examples.describe(summarized, Memories())
    ensemble = Ensemble(task.outputs, summarized, NormalScores.fit(table))
    parts = settings.parts or (
        _suitable_parts(records, table, settings.is_online) if is_blended else ["network"]
    )
    may_stop = settings.parts is None and not records.static.numel()
    is_missing, table = table.isnan(), ensemble.scaler.transform(table)

    scores: dict[str, Tensor] = {}
    if "kernels" in parts:
        thresholds = settings.thresholds or (10_752 if len(table) <= _MANY_RECORDS else 2688)
        kernels = Kernels.fit(records, duration, thresholds)
        ridge, scores["kernels"] = Ridge.fit(kernels.features(records), task.target, folds)
        ensemble.kernels = (kernels, ridge)
        if may_stop and task.is_solved(scores["kernels"]):
            parts = []
    tasks: dict[str, FitPart] = {}
    # With one thread, the networks wait for the trees.
    is_in_turn = "network" in parts and torch.get_num_threads() == 1
    if "linear" in parts:
        tasks["linear"] = partial(Ridge.fit, table, task.target, folds)
    if "trees" in parts:
        chances = torch.full((table.size(1),), _WHOLE_RECORD_CHANCE)
        chances[: records.x.size(1) * len(STATISTICS)] = 1
        growth = Growth.suiting(len(records.length), len(table), task.outputs, settings.rounds)
        deadline = budget.deadline(_TREES_SHARE if is_in_turn else LEARNING_SHARE)
        rng = np.random.default_rng(int(torch.randint(2**31, ())))
        levels = to_levels(table, is_missing)
        tasks["trees"] = partial(_fit_trees, levels, chances, task, folds, growth, rng, deadline)
    del is_missing
    used = folds if is_blended else replace(folds, splits=folds.splits[:1])
    train = partial(Networks.fit, examples, table, duration, task, used, settings, known, budget)
    is_large = len(records.length) > _MANY_RECORDS and not settings.is_online
    may_drop = is_large and settings.parts is None and "trees" in parts and task.outputs <= 2

    def is_needless(others: Callable[[], FittedParts], held: Tensor, own: Tensor) -> bool:
        if not may_drop:
            return False
        share, error = task.take(held).share_of(own, others()["trees"][1][held])
        return share + error < _WORTHY_SHARE

    def network(others: Callable[[], FittedParts]) -> tuple[Any, Any]:
        return train(partial(is_needless, others))

    fitted = _fit_parts(tasks, network if "network" in parts else None, is_in_turn)
    for name, (part, own) in fitted.items():
        setattr(ensemble, name, part)
        scores |= {} if own is None else {name: own}

    held = torch.stack(list(scores.values())).isfinite().all(2).all(0)
    scores, task, doubt = {name: part[held] for name, part in scores.items()}, task.take(held), None
    if (errors := task.errors(scores)) is not None:
        if not held.all():  # One fold was held out, and is now split again.
            folds = _alternating(examples.owner[held]) if settings.is_online else Folds([])
        cues = table if _suits_ridge(table, settings.is_online) else table[:, -_FEW_CUES:]
        ensemble.doubt, doubt = Ridge.fit(cues[held], errors, folds)
    judgement = Judgement(scores, torch.empty(len(task.y), 0), doubt)
    return ensemble, HeldOut(judgement, task, examples.owner[held])


def _suitable_parts(records: SensorRecord, table: Tensor, is_online: bool) -> list[str]:
    count = len(records.length)
    readings = records.mask.sum(0).median() / count
    steps = (records.time[records.last_row] + 1).median()
    is_dense = readings >= (_DENSE_SHARE * steps).clamp(max=_DENSE_READINGS)
    wanted = {
        "kernels": not is_online and (is_dense or count < _FEW_RECORDS),
        "linear": _suits_ridge(table, is_online),
        "network": count >= _FEW_RECORDS,
    }
    return [name for name in PARTS if wanted.get(name, True)]


def _suits_ridge(table: Tensor, is_online: bool) -> bool:
    return min(table.shape) <= _MAX_LINEAR and (not is_online or table.numel() <= _MAX_LINEAR_CELLS)


def _alternating(owner: Tensor) -> Folds:
    """Two folds of moments, between which their records take turns."""
    first, second = (owner.unique()[start::2] for start in range(2))
    return Folds([(first, second), (second, first)]).of_moments(owner)


def _fit_parts(
    tasks: dict[str, FitPart],
    network: Callable[[Callable[[], FittedParts]], tuple[Any, Any]] | None,
    is_in_turn: bool,
) -> FittedParts:
    """The `network` stays in this thread, whose generators it draws from, beside the `tasks`.

    It gets a function that waits for their results.
    """

    def others() -> FittedParts:
        return dict(zip(tasks, run_tasks(*tasks.values()), strict=True))

    if network is None:
        return others()
    if is_in_turn or not tasks:
        fitted = others()
        return fitted | {"network": network(lambda: fitted)}
    with in_background(others) as finished:
        trained = network(finished)
        return finished() | {"network": trained}


def _fit_trees(
    levels: Tensor,
    chances: Tensor,
    task: Task,
    folds: Folds,
    growth: Growth,
    rng: np.random.Generator,
    deadline: float,
) -> tuple[Trees, Tensor]:
    """A forest for each fold, joined with one that saw all records and has twice the rounds."""
    count = len(folds.splits)
    scores, generators = torch.full((len(levels), task.outputs), torch.nan), rng.spawn(count + 1)
    shares = iter([2 / (count + 2), *(1 / left for left in range(count, 0, -1))])

    def grow(number: int) -> Trees:
        rows = folds.splits[number][0] if number < count else slice(None)
        own = growth if number < count else growth._replace(rounds=2 * growth.rounds)
        until = time.monotonic() + (deadline - time.monotonic()) * next(shares)
        forest = Trees.fit(levels[rows], chances, task.take(rows), own, generators[number], until)
        if number < count:
            held = folds.splits[number][1]
            scores[held] = forest.scores(levels[held], task.outputs)
        return forest

    whole, *forests = map_tasks(grow, [count, *range(count)])
    return Trees.mean_of([Trees.mean_of(forests), whole]), scores
