"""Scores on held-out records that no fit has seen: neither a part's, nor the blend's."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, Self

import numpy as np
import torch
from sklearn.tree import DecisionTreeRegressor

from pyg_imts.metrics import class_scores, regression_scores
from pyg_imts.records.blend import Blend, fit_blends, log_shares
from pyg_imts.records.confidence import Sample, auroc_interval, wilson
from pyg_imts.records.ensemble import Judgement
from pyg_imts.records.examples import Examples
from pyg_imts.records.fit_ensemble import HeldOut, TaskT
from pyg_imts.records.fitted import Validation
from pyg_imts.records.folds import Folds
from pyg_imts.records.measure import Measure
from pyg_imts.records.tallies import ClassCounts, TargetBands
from pyg_imts.records.tasks import Classification, Regression

_FOLDS, _LENGTH_BANDS, _FEWEST_A_BAND = 4, 8, 5


@dataclass
class CrossValidation(Generic[TaskT]):
    """The held-out examples, split once more for whatever is fitted to their scores.

    Attributes:
        unit: Each example's group or, without groups, its record.
        lengths: `[examples, 2]`, the time that each spans, and its rows.
        is_fair: Whether there were enough to hold some out and still learn from two labels.
    """

    held: HeldOut[TaskT]
    unit: np.ndarray
    lengths: np.ndarray
    folds: Folds
    is_fair: bool

    @classmethod
    def of(
        cls, held: HeldOut[TaskT], examples: Examples, folds: Folds, groups: np.ndarray | None
    ) -> Self:
        records, owner = held.owner.unique(return_inverse=True)
        own = None if groups is None else np.unique(groups[records.numpy()], return_inverse=True)[1]
        strata = held.task.strata(owner, len(records))
        again = Folds.stratified(strata, own if own is not None and own.any() else None, _FOLDS, 0)
        row = examples.row[torch.isin(examples.owner, records)]
        lengths = [examples.records.time[row], row - examples.records.first_row[held.owner]]
        unit = owner.numpy() if own is None else own[owner.numpy()]
        again = again.of_moments(owner)
        varies = any(len(held.task.y[training].unique()) > 1 for training, _ in again.splits)
        return cls(held, unit, np.column_stack(lengths), again, folds.holds_any_out and varies)

    @property
    def sample(self) -> Sample:
        return Sample(self.held.task.weight.numpy(), self.unit)

    def take(self, index: torch.Tensor) -> HeldOut[TaskT]:
        found = self.held.judgement
        scores = {name: part[index] for name, part in found.scores.items()}
        doubt = None if found.doubt is None else found.doubt[index]
        judgement = Judgement(scores, found.embedding[index], doubt)
        task, owner = self.held.task.take(index), self.held.owner[index]
        return replace(self.held, judgement=judgement, task=task, owner=owner)

    def cross_fitted(
        self, answer: Callable[[torch.Tensor, torch.Tensor], dict[str, np.ndarray]]
    ) -> dict[str, np.ndarray]:
        """What `answer` learns from the first positions and says of the second, for all."""
        answers = [answer(training, held) for training, held in self.folds.splits]
        back = torch.cat([held for _, held in self.folds.splits]).argsort().numpy()
        return {name: np.concatenate([each[name] for each in answers])[back] for name in answers[0]}

    def by_length(self, target: np.ndarray) -> np.ndarray:
        """`target` `[examples, outputs]` as their lengths alone predict it."""
        weight = self.sample.weight

        def answer(training: Any, held: Any) -> dict[str, np.ndarray]:
            training, held = training.numpy(), held.numpy()
            fewest = max(len(training) // (4 * _LENGTH_BANDS), _FEWEST_A_BAND)
            tree = DecisionTreeRegressor(
                max_leaf_nodes=_LENGTH_BANDS, min_samples_leaf=fewest, random_state=0
            )
            # About each fold's own mean, whose shift against the held-out records is no evidence.
            centered = target[training] - np.average(target[training], 0, weight[training])
            tree.fit(self.lengths[training], centered / (target.std() or 1), weight[training])
            return {"": tree.predict(self.lengths[held]).reshape(len(held), -1).round(9)}

        return self.sample.mean(target) + 0.98 * target.std() * self.cross_fitted(answer)[""]


def blends_of(trial: CrossValidation[Classification], index: torch.Tensor) -> dict[str, Blend]:
    """Fitted to the examples at `index`, and only as bold as those bear out."""
    held = trial.take(index)
    y, weight = held.task.y, held.task.weight
    sample = Sample(weight.numpy(), trial.unit[index.numpy()]) if trial.is_fair else None
    blends = fit_blends(held.scores, y, weight)
    return {name: blend.tempered(held.scores, y, weight, sample) for name, blend in blends.items()}


def validate_classes(
    trial: CrossValidation[Classification], positive: int
) -> tuple[Validation, ClassCounts]:
    """With two classes, the AUPRC is that of the class `positive`."""
    task = trial.held.task

    def shares_of(index: torch.Tensor | slice) -> torch.Tensor:
        return log_shares(task.y[index], task.weight[index], task.outputs)

    def answer(training: torch.Tensor, held: torch.Tensor) -> dict[str, np.ndarray]:
        scores, blends = trial.take(held).scores, blends_of(trial, training)
        # A fold's shares lean against its held-out records, which is no fault of the model.
        shift = shares_of(slice(None)) - shares_of(training)
        return {n: (blend.logits(scores) + shift).softmax(1).numpy() for n, blend in blends.items()}

    y, truth, sample = task.y.numpy(), task.target.numpy(), trial.sample
    by_length = trial.by_length(truth.astype(float)).clip(1e-3)
    found = {"length": by_length / by_length.sum(1, keepdims=True)} | trial.cross_fitted(answer)
    order = np.array([1 - positive, positive]) if task.outputs == 2 else np.arange(task.outputs)
    validation = {name: _class_row(p[:, order], order[y], sample) for name, p in found.items()}
    weight = sample.weight * sample.size(truth - found["blend"]) / sample.weight.sum()
    counts = ClassCounts.of(found["blend"], y, weight * trial.is_fair)
    return validation if trial.is_fair else _unknown(validation), counts


def validate_measure(trial: CrossValidation[Regression]) -> tuple[Validation, TargetBands]:
    """The coverage and the width are those of 90% intervals."""

    def answer(training: torch.Tensor, held: torch.Tensor) -> dict[str, np.ndarray]:
        known, judgement, answers = trial.take(training), trial.take(held).judgement, {}
        for name in [*known.scores, "blend"]:
            measure = Measure.fit(known, None if name == "blend" else [name])
            ends = (measure.quantile(judgement, level) for level in (0.05, 0.95))
            answers[name] = np.column_stack([measure.mean(judgement), *ends])
        return answers

    values, sample = trial.held.task.values, trial.sample
    by_length = trial.by_length(values[:, None]) * [1, np.nan, np.nan]
    found = {"length": by_length} | trial.cross_fitted(answer)
    validation = {name: _measure_row(each, values, sample) for name, each in found.items()}
    bands = TargetBands.of(found["blend"], values, sample.weight)
    return validation if trial.is_fair else _unknown(validation), bands


def _class_row(probabilities: np.ndarray, y: np.ndarray, sample: Sample) -> dict[str, float]:
    scores = class_scores(probabilities, y, sample.weight)
    truth = y[:, None] == np.arange(probabilities.shape[1])
    errors, is_binary = probabilities - truth, truth.shape[1] == 2
    count = sample.size(errors)
    # With more classes, every record is the positive of one area, and of their mean.
    inside = count * (float(sample.mean(y)) if is_binary else 1 / 2)
    return _with_ends(
        scores,
        auroc=auroc_interval(scores["auroc"], inside, count - inside),
        auprc=wilson(scores["auprc"], inside),
        brier=sample.interval(np.square(errors[:, int(is_binary) :]).sum(1)),
        log_loss=sample.interval(-np.log(probabilities[truth].clip(1e-15))),
        accuracy=wilson(scores["accuracy"], count),
    )


def _measure_row(found: np.ndarray, values: np.ndarray, sample: Sample) -> dict[str, float]:
    mean, lower, upper = found.T
    scores = regression_scores(mean, values, sample.weight)
    is_inside = np.where(np.isnan(lower), np.nan, (lower <= values) & (values <= upper))
    scores |= {
        "coverage": float(sample.mean(is_inside)),
        "width": float(sample.mean(upper - lower)),
    }
    squares, spread = (mean - values) ** 2, (values - sample.mean(values)) ** 2
    # Of a ratio of two means, by its linear part.
    share = (squares - (1 - scores["r2"]) * spread) / (sample.mean(spread) or np.nan)
    return _with_ends(
        scores,
        rmse=np.sqrt(sample.interval(squares)),
        mae=sample.interval(np.abs(mean - values)),
        r2=1 - sample.interval(share + 1 - scores["r2"])[::-1],
        coverage=wilson(scores["coverage"], sample.size(is_inside)),
    )


def _with_ends(scores: dict[str, float], **intervals: np.ndarray) -> dict[str, float]:
    return scores | {
        f"{name}_{side}": float(end)
        for name, ends in intervals.items()
        for side, end in zip(("low", "high"), ends, strict=True)
    }


def _unknown(validation: Validation) -> Validation:
    return {name: dict.fromkeys(row, np.nan) for name, row in validation.items()}
