"""LightGBM on each sensor's summaries."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import pandas as pd
import torch

from benchmarks.adapters import ClassificationMethod
from benchmarks.protocols import Labelled


class BoostedTrees(ClassificationMethod):
    """Stops early on the validation records, then trains again on all for as many rounds."""

    defaults: ClassVar = {
        "learning_rate": 0.02,
        "colsample_bytree": 0.3,
        "subsample": 0.8,
        "subsample_freq": 1,
        "max_bin": 63,
    }

    def fit(self, train: Labelled, validation: pd.Index, static: Sequence[str]) -> None:
        import lightgbm

        self.static = list(static)
        x, y = self._summaries(train.frame), train.labels.to_numpy()
        held = train.labels.index.isin(validation) & np.isin(y, train.labels.drop(validation))
        self.model = lightgbm.LGBMClassifier(
            n_estimators=2000,
            min_child_samples=min(40, len(y) // 20 + 1),
            random_state=self.seed,
            n_jobs=torch.get_num_threads(),
            verbose=-1,
        ).set_params(**self.settings)
        stop = lightgbm.early_stopping(100, verbose=False)
        self.model.fit(x[~held], y[~held], eval_X=x[held], eval_y=y[held], callbacks=[stop])
        self.model.set_params(n_estimators=self.model.best_iteration_).fit(x, y)

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        return self.model.predict_proba(self._summaries(frame))

    def _summaries(self, frame: pd.DataFrame) -> np.ndarray:
        record, time = frame["record"], frame["time"]
        readings = frame.drop(columns=["record", "time", *self.static])
        groups, span = readings.groupby(record, sort=False), time.groupby(record, sort=False)
        read_at = readings.notna().mul(time, axis=0).where(readings.notna())
        parts = [
            groups.agg(name) for name in ("first", "last", "min", "max", "mean", "std", "count")
        ]
        parts += [read_at.groupby(record, sort=False).max().rsub(span.max(), axis=0)]
        parts += [span.max() - span.min(), frame[self.static].groupby(record, sort=False).first()]
        return pd.concat(parts, axis=1).to_numpy(dtype=np.float32)


CLASSIFIERS = {"lightgbm": BoostedTrees}
