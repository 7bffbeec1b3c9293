"""MiniRocket, from aeon, after linear interpolation."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from benchmarks.adapters import ClassificationMethod
from benchmarks.protocols import Labelled

_SHORTEST = 9  # Its kernels' length.


class MiniRocket(ClassificationMethod):
    """Short records are padded with zeros. Its probabilities are all zero or one."""

    def fit(self, train: Labelled, validation: pd.Index, static: Sequence[str]) -> None:
        from aeon.classification.convolution_based import MiniRocketClassifier

        self.static = list(static)
        self.length = max(train.frame["record"].value_counts().max(), _SHORTEST)
        self.model = MiniRocketClassifier(random_state=self.seed, **self.settings)
        self.model.fit(self._series(train.frame), train.labels.to_numpy())

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        return self.model.predict_proba(self._series(frame))

    def _series(self, frame: pd.DataFrame) -> np.ndarray:
        records = frame.drop(columns=["time", *self.static]).groupby("record", sort=False)
        filled = (
            rows.drop(columns="record").interpolate(limit_direction="both").reset_index(drop=True)
            for _, rows in records
        )
        return np.stack(
            [rows.reindex(range(self.length)).fillna(0).to_numpy().T for rows in filled]
        )


CLASSIFIERS = {"minirocket": MiniRocket}
