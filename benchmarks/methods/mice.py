"""Chained equations, from scikit-learn."""

import warnings

import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

_PREDICTORS = 40


class Mice:
    def __init__(self, seed: int) -> None:
        chained = IterativeImputer(n_nearest_features=_PREDICTORS, random_state=seed)
        self.steps = make_pipeline(StandardScaler(), chained)

    def fit(self, train: pd.DataFrame) -> None:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.steps.fit(train.to_numpy())

    def transform(self, gappy: pd.DataFrame) -> pd.DataFrame:
        values = self.steps[0].inverse_transform(self.steps.transform(gappy.to_numpy()))
        return pd.DataFrame(values, gappy.index, gappy.columns)
