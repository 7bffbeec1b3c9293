"""The estimator that classifies records."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import column_or_1d

from pyg_imts.metrics import class_scores
from pyg_imts.records.blend import fit_blends
from pyg_imts.records.ensemble import Judgement
from pyg_imts.records.fit_ensemble import HeldOut
from pyg_imts.records.fitted import Classes, Validation
from pyg_imts.records.record_estimator import RecordEstimator
from pyg_imts.records.tasks import Classification
from pyg_imts.tables.per_record import by_record
from pyg_imts.training.devices import own_torch_modes


class Classifier(ClassifierMixin, RecordEstimator[Classes]):
    """Classifies records of irregular multivariate time series, with calibrated probabilities.

    Records are a list of frames, each with its own times, length and columns; a long frame or an
    event table, with labels by record; an array `[records, T, N]`; or `SensorRecord`s or a data
    set of them. NaN means missing. For a long frame, results come with the records' ids.

    Args:
        model: `"auto"` (a blend of a network, trees, random kernels and a linear model, as far as
            they suit the records), `"dynimts"`, or the class of your own `torch.nn.Module`.
        static: Columns that are constant within a record: numbers or categories.
        record: The id column of a long frame.
        time: The time column. By default, the index.
        max_time: Seconds that `fit` may take. By default training ends by itself, repeatably.
        model_params: Settings of the model and of its training.
        device: Where networks train and predict. `"auto"` takes a CUDA device if there is one.
        random_state: Seeds the fit.
        verbose: Show progress bars. By default, only in a terminal.
        checkpoint: A file for the progress of training. The same fit, run again, resumes from it.
        callbacks: Lightning callbacks, for the training of each network.
        logger: A Lightning logger, or a list of them.
        sensor: For one row a reading, the column that names the variable.
        online: Learn from the records as they stood at each moment, for `predict_proba_over_time`.

    Attributes:
        classes_: The labels, in the order of `predict_proba`'s columns.
        validation_: The scores on held-out records, of each part alone and of their blend.
    """

    _kind = "classifier"

    def predict(self, X: Any) -> Any:
        """The most probable label of each record."""
        table, found = self._judge(X)
        return by_record(table, self._labels(found), "label")

    def predict_proba(self, X: Any) -> Any:
        """`[records, classes]`."""
        return self.predict_parts(X)["blend"]

    def predict_parts(self, X: Any) -> dict[str, Any]:
        """As `predict_proba`, for each part alone and for the `"blend"`."""
        table, found = self._judge(X)
        return {
            name: by_record(table, self._probabilities(found, name), self.classes_)
            for name in self._fitted.outcome.blends
        }

    def predict_proba_over_time(self, X: Any) -> Any:
        """For each record, a frame of its times by the classes. Each row reads no later one.

        For a long frame, these come as one frame, indexed by record and time. A classifier that
        was not fitted with `online=True` raises `ValueError`.
        """
        return self._over_time(X, self._probabilities, self.classes_)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy, against `y` or else the labels that the records carry."""
        found, labels = self._judge_labelled(X, y)
        predicted = self._labels(found)
        if y is None and (labels.dtype.kind in "OU") != (predicted.dtype.kind in "OU"):
            raise ValueError(
                f"The records carry labels such as {labels.tolist()[0]!r}, and the classes are "
                f"{self.classes_.tolist()}; pass their data set, or the labels as 'y'"
            )
        is_right = labels == predicted
        return accuracy_score(is_right, np.ones_like(is_right), sample_weight=sample_weight)

    @property
    def classes_(self) -> np.ndarray:
        classes = self._fitted.outcome
        return np.fromiter(classes.labels, classes.label_type, len(classes.labels))

    def _task(self, labels: np.ndarray) -> Classification:
        codes, classes = _encode_labels(labels)
        return Classification(torch.tensor(codes), torch.ones(len(codes)).double(), classes)

    def _conclude(self, held: HeldOut[Classification]) -> tuple[Classes, Validation]:
        task = held.task
        blends = fit_blends(held.scores, task.y, task.weight)
        validation = {
            name: class_scores(
                blend.logits(held.scores).softmax(1).numpy(), task.y.numpy(), task.weight.numpy()
            )
            for name, blend in blends.items()
        }
        return Classes(list(task.classes), str(task.classes.dtype), blends), validation

    @own_torch_modes()
    def _probabilities(self, found: Judgement, part: str = "blend") -> np.ndarray:
        return self._fitted.outcome.blends[part].logits(found.scores).softmax(1).numpy()

    def _labels(self, found: Judgement) -> np.ndarray:
        return self.classes_[self._probabilities(found).argmax(1)]


def _encode_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    labels = column_or_1d(labels, warn=True)
    codes, classes = pd.factorize(labels, sort=True)
    if len(classes) < 2:
        raise ValueError(
            f"All records have the label {classes.tolist()[0]!r}: one class is too few"
        )
    if classes.dtype.kind == "f" and not np.isfinite(classes).all():
        raise ValueError("A label is infinite")
    if classes.dtype.kind == "f" and (classes % 1).any() and len(classes) > len(labels) / 2:
        raise ValueError("Unknown label type: continuous. The labels look like measurements")
    return codes, classes
