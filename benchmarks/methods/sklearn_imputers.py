"""Methods that take each row by itself, from scikit-learn."""

import warnings
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.decomposition import TruncatedSVD
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.preprocessing import StandardScaler

from benchmarks.adapters import ImputationMethod
from benchmarks.protocols import Layout


class _ByRow(ImputationMethod):
    @abstractmethod
    def build(self) -> Any: ...

    def fit(self, train: pd.DataFrame, layout: Layout) -> None:
        self.scaler = StandardScaler()
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.model = self.build().fit(self.scaler.fit_transform(train.to_numpy()))

    def fill(self, gappy: pd.DataFrame, wanted: np.ndarray) -> pd.DataFrame:
        rows = self.model.transform(self.scaler.transform(gappy[wanted].to_numpy()))
        filled = gappy.copy()
        filled.loc[wanted] = self.scaler.inverse_transform(rows)
        return filled


class Knn(_ByRow):
    """The mean of the most similar training rows."""

    defaults: ClassVar = {"n_neighbors": 10}

    def build(self) -> Any:
        return KNNImputer(**self.settings)


class Mice(_ByRow):
    defaults: ClassVar = {"n_nearest_features": 40}

    def build(self) -> Any:
        return IterativeImputer(random_state=self.seed, **self.settings)


class MatrixFactorization(_ByRow):
    defaults: ClassVar = {"rank": 10, "rounds": 50}

    def build(self) -> Any:
        return _LowRank(seed=self.seed, **self.settings)


class _LowRank:
    """Alternates a truncated SVD with filling the gaps from it."""

    def __init__(self, rank: int, rounds: int, seed: int) -> None:
        self.rank, self.rounds, self.seed = rank, rounds, seed

    def fit(self, values: np.ndarray) -> "_LowRank":
        self.svd = TruncatedSVD(min(self.rank, values.shape[1] // 2), random_state=self.seed)
        self._complete(values, self.svd.fit_transform)
        return self

    def transform(self, values: np.ndarray) -> np.ndarray:
        return self._complete(values, self.svd.transform)

    def _complete(self, values: np.ndarray, factors: Any) -> np.ndarray:
        filled = np.nan_to_num(values)
        for _ in range(self.rounds):
            weights = factors(filled)
            variances = self.svd.explained_variance_
            shrunk = weights * (1 - variances[-1] / variances / 2)  # Keeps sparse rows in bounds.
            filled = np.where(np.isnan(values), self.svd.inverse_transform(shrunk), values)
        return filled


IMPUTERS = {"knn": Knn, "mice": Mice, "mf": MatrixFactorization}
