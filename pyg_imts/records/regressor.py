"""The estimator that predicts a number for each record."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import column_or_1d

from pyg_imts.records.examples import Examples
from pyg_imts.records.fitted import Validation
from pyg_imts.records.measure import Measure
from pyg_imts.records.record_estimator import RecordEstimator
from pyg_imts.records.tallies import TargetBands
from pyg_imts.records.tasks import Regression
from pyg_imts.records.validation import CrossValidation, validate_measure
from pyg_imts.tables.per_record import by_record


class Regressor(RegressorMixin, RecordEstimator[Measure]):
    """Predicts a number for each record of irregular multivariate time series, with intervals.

    It takes the records and the arguments of :class:`Classifier`, and fits the same parts.

    Attributes:
        validation_: The errors on held-out records, of each part alone and of their blend, with
            the coverage and the mean width of the 90% intervals.
    """

    _kind = "regressor"

    def predict(self, X: Any) -> Any:
        """The expected value for each record."""
        table, found = self._judge(X)
        return by_record(table, self._fitted.outcome.mean(found), "prediction")

    def intervals(self, X: Any, coverage: float | Sequence[float] = 0.9) -> tuple[Any, Any]:
        """Lower and upper ends that hold a record's value with probability `coverage`.

        For several probabilities, each of the two is a list.
        """
        shares = np.atleast_1d(coverage).tolist()
        if not shares or not all(0 < share < 1 for share in shares):
            raise ValueError(f"Expected 'coverage' between 0 and 1, got {coverage}")
        table, found = self._judge(X)
        measure = self._fitted.outcome
        lower, upper = (
            [by_record(table, measure.quantile(found, 0.5 + side * s), name) for s in shares]
            for name, side in (("lower", -0.5), ("upper", 0.5))
        )
        return (lower, upper) if np.ndim(coverage) else (lower[0], upper[0])

    def predict_over_time(self, X: Any) -> Any:
        """As `Classifier.predict_proba_over_time`, with the one column `"prediction"`."""
        measure = self._fitted.outcome
        return self._over_time(X, lambda found: measure.mean(found)[:, None], ["prediction"])

    def explain(self, X: Any) -> pd.DataFrame:
        """`[records, variables]`: how much lower the prediction would be with a usual variable."""
        return self._explained(X, 0)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R², against `y` or else the labels that the records carry."""
        found, labels = self._judge_labelled(X, y)
        predicted = self._fitted.outcome.mean(found)
        return r2_score(_as_numbers(labels), predicted, sample_weight=sample_weight)

    def _task(self, labels: np.ndarray) -> Regression:
        values = _as_numbers(column_or_1d(labels, warn=True))
        if len(values) < 2:
            raise ValueError("Expected at least two records, got 1 sample")
        return Regression.of(values)

    def _conclude(
        self, trial: CrossValidation[Regression]
    ) -> tuple[Measure, Validation, TargetBands]:
        return Measure.fit(trial.held), *validate_measure(trial)

    def _targets(self, labels: np.ndarray) -> np.ndarray:
        return _as_numbers(labels)

    def _answer(self, examples: Examples) -> np.ndarray:
        return self._fitted.outcome.mean(self._judgement(examples))[:, None]

    def _losses(self, answers: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return (answers[:, 0] - targets) ** 2


def _as_numbers(labels: np.ndarray) -> np.ndarray:
    if labels.dtype.kind in "mM":
        raise ValueError("The labels are times; give them as numbers, such as days")
    try:
        values = labels.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Expected numbers as labels ({error}); classes need a Classifier"
        ) from None
    if not np.isfinite(values).all():
        raise ValueError("A label is infinite or NaN")
    return values
