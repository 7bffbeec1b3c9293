"""LightGBM on the table of summaries that our own trees read."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import pandas as pd
import torch

from benchmarks.adapters import ClassificationMethod
from benchmarks.protocols import Labelled
from pyg_imts.data.summaries import Memories
from pyg_imts.records.examples import Examples
from pyg_imts.tables.record_encoder import RecordEncoder
from pyg_imts.tables.stacked import StackedTable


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

        self.static = static
        self.encoder = RecordEncoder.fit(self._cohort(train.frame))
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
        records = self.encoder.encode(self._cohort(frame))
        return Examples(records).describe(self.encoder.duration, Memories()).numpy()

    def _cohort(self, frame: pd.DataFrame) -> StackedTable:
        return StackedTable(frame, "record", "time", static=self.static, as_records=True)


CLASSIFIERS = {"lightgbm": BoostedTrees}
