"""The estimator that classifies records."""

from typing import Any, cast

import numpy as np
import pandas as pd
import torch
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import column_or_1d

from pyg_imts.data.columns import fold
from pyg_imts.io.names import listed, word_set
from pyg_imts.records.ensemble import Judgement
from pyg_imts.records.examples import Examples
from pyg_imts.records.fitted import Classes, Validation
from pyg_imts.records.guards.labels import are_quantities
from pyg_imts.records.record_estimator import RecordEstimator
from pyg_imts.records.tallies import ClassCounts
from pyg_imts.records.tasks import Classification
from pyg_imts.records.validation import CrossValidation, blends_of, validate_classes
from pyg_imts.tables.per_record import by_record
from pyg_imts.training.devices import own_torch_modes

_NO = word_set("0 -1 false no n negative alive lived survived healthy well normal control")
_YES = word_set("1 true yes y positive dead died death deceased expired sick ill abnormal case")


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
        ignore: Columns to leave out.
        keep: Columns to use though they look like serial numbers, give the label away, or lie far
            outside their training range.

    Attributes:
        classes_: The labels, in the order of `predict_proba`'s columns.
        positive_: The outcome of interest: `1`, `"yes"` or `"died"` of a pair, or the rarest class.
        validation_: The scores on held-out records, with 95% intervals, of each part alone and
            of their blend.
        length_validation_: The same scores for a model that sees only how long each record is.
        ignored_: The columns that were left out, on request or as serial numbers.
        num_copies_: How many training records repeated another.
        graph_: How much each sensor, in a row, relies on each other. Zero if none was learned.
    """

    _kind = "classifier"

    def predict(self, X: Any, threshold: float | None = None, positive: Any = None) -> Any:
        """Each record's most probable label, or `positive` if that reaches the `threshold`."""
        table, found = self._judge(X)
        return by_record(
            table, self.decide(self._probabilities(found), threshold, positive), "label"
        )

    def decide(
        self, probabilities: Any, threshold: float | None = None, positive: Any = None
    ) -> np.ndarray:
        """As `predict`, from `[rows, classes]` such as those of `predict_proba_over_time`."""
        probabilities = np.array(probabilities, dtype=float)
        if threshold is not None:
            if not 0 <= threshold <= 1:
                raise ValueError(f"Expected a threshold between 0 and 1, got {threshold}")
            own = probabilities[:, self._code(positive)]
            own[:] = np.where(own >= threshold, np.inf, -np.inf)
        return self.classes_[probabilities.argmax(1)]

    def thresholds(self, positive: Any = None) -> pd.DataFrame:
        """For each threshold in thousandths, how flagging `positive` did on held-out records.

        The columns are `sensitivity`, `precision` and `specificity`, each with the ends of its 95%
        interval, and the share of the records that was `flagged`.
        """
        return self._counts.at_thresholds(self._code(positive))

    def calibration(self, positive: Any = None) -> pd.DataFrame:
        """For tenths of the held-out records, a class's `predicted` and `observed` share."""
        return self._counts.calibration(self._code(positive))

    def explain(self, X: Any, positive: Any = None) -> pd.DataFrame:
        """`[records, variables]`: how much lower the probability would be with a usual variable.

        It is that of `positive` or, among several classes, by default of the record's likeliest.
        """
        is_open = positive is None and len(self.classes_) > 2
        return self._explained(X, None if is_open else self._code(positive))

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
        predicted = self.decide(self._probabilities(found))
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

    @property
    def positive_(self) -> Any:
        return self.classes_.tolist()[self._code(None)]

    @property
    def _counts(self) -> ClassCounts:
        return cast(ClassCounts, self._since_format_3(self._fitted.tally))

    def _code(self, label: Any) -> int:
        if label is not None:
            return int(self._targets(np.fromiter([label], object))[0])
        if (code := self._fitted.outcome.positive) is None:
            raise ValueError("This model was saved without a positive class; name one")
        return code

    def _targets(self, labels: np.ndarray) -> np.ndarray:
        codes = pd.Index(self.classes_, object, tupleize_cols=False).get_indexer(
            labels.astype(object)
        )
        for label in labels[codes < 0][:1].tolist():
            raise ValueError(f"{label!r} is none of the classes, {listed(self.classes_.tolist())}")
        return codes

    def _answer(self, examples: Examples) -> np.ndarray:
        return self._probabilities(self._judgement(examples))

    def _losses(self, answers: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return -np.log(answers[np.arange(len(targets)), targets].clip(1e-15))

    def _task(self, labels: np.ndarray) -> Classification:
        codes, classes = _encode_labels(labels)
        return Classification(torch.tensor(codes), torch.ones(len(codes)).double(), classes)

    def _conclude(
        self, trial: CrossValidation[Classification]
    ) -> tuple[Classes, Validation, ClassCounts]:
        task = trial.held.task
        blends = blends_of(trial, torch.arange(len(task.y)))
        positive = _positive(task.classes, task.y.bincount(task.weight, task.outputs).numpy())
        classes = Classes(list(task.classes), str(task.classes.dtype), blends, positive)
        return classes, *validate_classes(trial, positive)

    @own_torch_modes()
    def _probabilities(self, found: Judgement, part: str = "blend") -> np.ndarray:
        return self._fitted.outcome.blends[part].logits(found.scores).softmax(1).numpy()


def _positive(classes: np.ndarray, sizes: np.ndarray) -> int:
    names = [fold(str(label)).removesuffix(".0") for label in classes]
    if len(names) == 2 and set(names) & _NO and set(names) & _YES:
        return int(names[1] in _YES)
    return len(sizes) - 1 - int(sizes[::-1].argmin())


def _encode_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    labels = column_or_1d(labels, warn=True)
    codes, classes = pd.factorize(labels, sort=True)
    if len(classes) < 2:
        raise ValueError(
            f"All records have the label {classes.tolist()[0]!r}: one class is too few"
        )
    if classes.dtype.kind == "f" and not np.isfinite(classes).all():
        raise ValueError("A label is infinite")
    if are_quantities(labels):
        raise ValueError(
            f"Unknown label type: continuous. The labels are {len(classes):,} different numbers, "
            "as measurements are; use a Regressor or, if they are classes, give them as text"
        )
    return codes, classes
