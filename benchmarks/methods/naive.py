"""The fills that need no model, from pandas."""

import numpy as np
import pandas as pd

from benchmarks.adapters import ImputationMethod
from benchmarks.protocols import Layout


class Mean(ImputationMethod):
    def fit(self, train: pd.DataFrame, layout: Layout) -> None:
        self.mean = train.mean().fillna(train.mean().mean())

    def fill(self, gappy: pd.DataFrame, wanted: np.ndarray) -> pd.DataFrame:
        return gappy.fillna(self.mean)


class LastValue(Mean):
    def fill(self, gappy: pd.DataFrame, wanted: np.ndarray) -> pd.DataFrame:
        return gappy.ffill().fillna(self.mean)


class Linear(Mean):
    def fill(self, gappy: pd.DataFrame, wanted: np.ndarray) -> pd.DataFrame:
        return gappy.interpolate("index", limit_direction="both").fillna(self.mean)


IMPUTERS = {"mean": Mean, "last": LastValue, "linear": Linear}
