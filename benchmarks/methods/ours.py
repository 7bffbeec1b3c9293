"""Our estimators."""

import pkgutil
import time
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from benchmarks.adapters import ClassificationMethod, ImputationMethod
from benchmarks.protocols import RECORD, Labelled, Layout, has_records
from pyg_imts import Classifier, Imputer
from pyg_imts.training.budget import LEARNING_SHARE

_DYNIMTS_GRID = {
    "lr": (1e-3, 1e-4),
    "batch_size": (32, 64, 128),
    "hidden_channels": (8, 16, 32, 64),
}


def _ran_out(started: float, max_time: float | None) -> bool:
    return max_time is not None and time.monotonic() - started > LEARNING_SHARE * max_time


def _record(table: pd.DataFrame) -> str | None:
    return RECORD if has_records(table) else None


class OurImputer(ImputationMethod):
    """With the setting `known_graph`, it gets the physical graph. `trusted` is the Imputer's."""

    model: Any = "auto"
    causal, fills_records = False, True

    def fit(self, train: pd.DataFrame, layout: Layout) -> None:
        started, settings = time.monotonic(), dict(self.settings)
        # The papers' models know no graph, but a sensor with no readings needs its position.
        known = {"positions": layout.positions} if train.isna().all().any() else {}
        if settings.pop("known_graph", False):
            known = {"edges": layout.graph}
        trusted = settings.pop("trusted", layout.scores_codes)
        # Errors are plain differences for every method, so fills are medians and not angles.
        self.imputer = Imputer(
            self.model,
            self.causal,
            self.max_time,
            settings,
            random_state=self.seed,
            angles=(),
            record=_record(train),
            statistic="median",
            trusted=trusted,
        ).fit(train, **known)
        self.cut_short = _ran_out(started, self.max_time)

    def fill(self, gappy: pd.DataFrame, wanted: np.ndarray) -> pd.DataFrame:
        return self._for(gappy).transform(gappy)

    def intervals(self, gappy: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        return self._for(gappy).intervals(gappy, 0.9)

    def quantiles(self, gappy: pd.DataFrame, median: pd.DataFrame) -> list[pd.DataFrame]:
        """At 0.05, 0.10 ... 0.95: the ends of nine intervals, around the fill."""
        lower, upper = self._for(gappy).intervals(gappy, [tenths / 10 for tenths in range(1, 10)])
        return [*lower[::-1], median, *upper]

    def _for(self, table: pd.DataFrame) -> Imputer:
        return self.imputer.set_params(record=_record(table))


class Gaussian(OurImputer):
    model = "gaussian"


class CausalGaussian(Gaussian):
    causal = True


class CausalAuto(OurImputer):
    causal = True


class DynImts(OurImputer):
    model, grid = "dynimts", _DYNIMTS_GRID


class Sad(OurImputer):
    model = "sad"
    grid: ClassVar = {"structure_weight": (0.1, 1.0, 10.0)}


class OurClassifier(ClassificationMethod):
    """It holds out records of its own choice, so it ignores `validation`."""

    model: Any = "auto"

    def fit(self, train: Labelled, validation: pd.Index, static: Sequence[str]) -> None:
        started = time.monotonic()
        self.classifier = Classifier(
            self.model, static, "record", "time", self.max_time, self.settings, "auto", self.seed
        ).fit(*train)
        self.cut_short = _ran_out(started, self.max_time)

    def predict(self, frame: pd.DataFrame) -> dict[str, np.ndarray]:
        return {name: p.to_numpy() for name, p in self.classifier.predict_parts(frame).items()}


class DynImtsClassifier(OurClassifier):
    model, grid = "dynimts", _DYNIMTS_GRID


def around_module(name: str, estimator: type[OurImputer | OurClassifier]) -> type:
    """The method that trains the class `package.module:Class` through one of our estimators."""
    try:
        model = pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"Cannot import {name!r}: {error}") from None
    defaults = {"known_graph": True} if estimator is OurImputer else {}
    return type(model.__name__, (estimator,), {"model": model, "defaults": defaults})


IMPUTERS = {
    "auto": OurImputer,
    "gaussian": Gaussian,
    "auto-causal": CausalAuto,
    "gaussian-causal": CausalGaussian,
    "dynimts": DynImts,
    "sad": Sad,
}
CLASSIFIERS = {"auto": OurClassifier, "dynimts": DynImtsClassifier}


def is_ours(model: str) -> bool:
    return ":" in model or model in IMPUTERS or model in CLASSIFIERS
