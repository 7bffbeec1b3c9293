"""Opening a saved estimator of either kind."""

from pathlib import Path
from typing import Any

from pyg_imts.estimators import archive
from pyg_imts.estimators.classifier import Classifier, FittedClassifier
from pyg_imts.estimators.fit_pipeline import Fitted
from pyg_imts.estimators.imputer import Imputer

_KINDS = {"model": (Imputer, Fitted), "classifier": (Classifier, FittedClassifier)}


def load(path: str | Path) -> Any:
    """Open the `Imputer` or `Classifier` that its `save` wrote."""
    kind, content = archive.load(path, *_KINDS)
    estimator_class, fitted_class = _KINDS[kind]
    try:
        estimator = estimator_class(**content.pop("params"))
        estimator.fitted_ = fitted_class(**content)
    except (KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {type(error).__name__} in its content") from error
    return estimator


def load_as(path: str | Path, expected: type) -> Any:
    estimator = load(path)
    if not isinstance(estimator, expected):
        found = type(estimator).__name__
        raise ValueError(
            f"{path} holds a saved {found}, and this needs a saved {expected.__name__}"
        )
    return estimator
