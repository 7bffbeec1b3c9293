"""Our estimators."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import pandas as pd

from benchmarks.adapters import ClassificationMethod, ImputationMethod
from benchmarks.protocols import Labelled, Layout
from pyg_imts import Classifier, Imputer

_DYNIMTS_GRID = {
    "lr": (1e-3, 1e-4),
    "batch_size": (32, 64, 128),
    "hidden_channels": (8, 16, 32, 64),
}


class OurImputer(ImputationMethod):
    model, causal = "auto", False

    def fit(self, train: pd.DataFrame, layout: Layout) -> None:
        self.imputer = Imputer(
            self.model, self.causal, self.max_time, self.settings, random_state=self.seed
        ).fit(train, positions=layout.positions)

    def fill(self, gappy: pd.DataFrame, wanted: np.ndarray) -> pd.DataFrame:
        return self.imputer.transform(gappy)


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

    model = "auto"

    def fit(self, train: Labelled, validation: pd.Index, static: Sequence[str]) -> None:
        self.classifier = Classifier(
            self.model, static, "record", "time", self.max_time, self.settings, "auto", self.seed
        ).fit(*train)

    def predict(self, frame: pd.DataFrame) -> dict[str, np.ndarray]:
        return {name: p.to_numpy() for name, p in self.classifier.predict_parts(frame).items()}


class DynImtsClassifier(OurClassifier):
    model, grid = "dynimts", _DYNIMTS_GRID


IMPUTERS = {
    "auto": OurImputer,
    "gaussian": Gaussian,
    "auto-causal": CausalAuto,
    "gaussian-causal": CausalGaussian,
    "dynimts": DynImts,
    "sad": Sad,
}
CLASSIFIERS = {"auto": OurClassifier, "dynimts": DynImtsClassifier}
