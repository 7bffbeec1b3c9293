"""Libraries' boosted trees, on the table of summaries that our own trees read."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.adapters import ClassificationMethod
from benchmarks.protocols import Labelled
from pyg_imts.data.summaries import Memories
from pyg_imts.records.examples import Examples
from pyg_imts.records.online import moments_at
from pyg_imts.tables.record_encoder import RecordEncoder
from pyg_imts.tables.stacked import StackedTable

LIGHTGBM = {
    "learning_rate": 0.02,
    "colsample_bytree": 0.3,
    "subsample": 0.8,
    "subsample_freq": 1,
    "max_bin": 63,
}


class SummaryTable:
    """Our summaries of the records in long frames, scaled as in the frame `train`."""

    def __init__(self, train: pd.DataFrame, static: Sequence[str], is_online: bool = False) -> None:
        self.static = static
        self.encoder = RecordEncoder.fit(self._table(train), is_online)

    def of_records(self, frame: pd.DataFrame) -> np.ndarray:
        return self._describe(Examples(self.encoder.encode(self._table(frame))))

    def of_rows(self, frame: pd.DataFrame, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Piece by piece, of the records as they stood at some `rows` of a sorted frame."""
        table = self._table(frame)
        moments = moments_at(self.encoder, table, self.encoder.encode(table), rows)
        return (self._describe(moments.take(group)) for group in moments.groups())

    def _describe(self, examples: Examples) -> np.ndarray:
        return examples.describe(self.encoder.duration, Memories()).numpy()

    def _table(self, frame: pd.DataFrame) -> StackedTable:
        return StackedTable(frame, "record", "time", static=self.static, as_records=True)


def fit_lightgbm(
    x: np.ndarray, y: np.ndarray, held: np.ndarray, seed: int, settings: Mapping[str, Any]
) -> Any:
    """Stops early on the `held` rows, then trains again on all. Floats in `y` are measurements."""
    import lightgbm

    model = (lightgbm.LGBMRegressor if y.dtype.kind == "f" else lightgbm.LGBMClassifier)(
        n_estimators=2000,
        min_child_samples=min(40, len(y) // 20 + 1),
        random_state=seed,
        n_jobs=torch.get_num_threads(),
        verbose=-1,
    ).set_params(**settings)
    stop = lightgbm.early_stopping(100, verbose=False)
    model.fit(x[~held], y[~held], eval_X=x[held], eval_y=y[held], callbacks=[stop])
    return model.set_params(n_estimators=model.best_iteration_).fit(x, y)


class BoostedTrees(ClassificationMethod):
    defaults: ClassVar = LIGHTGBM

    def fit(self, train: Labelled, validation: pd.Index, static: Sequence[str]) -> None:
        self.table = SummaryTable(train.frame, static)
        x, y = self.table.of_records(train.frame), train.labels.to_numpy()
        held = train.labels.index.isin(validation) & np.isin(y, train.labels.drop(validation))
        self.model = self._boost(x, y, held)

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        return self.model.predict_proba(self.table.of_records(frame))

    def _boost(self, x: np.ndarray, y: np.ndarray, held: np.ndarray) -> Any:
        return fit_lightgbm(x, y, held, self.seed, self.settings)


class HistogramTrees(BoostedTrees):
    """scikit-learn's, which stop early on records of their own choice."""

    defaults: ClassVar = {
        "learning_rate": 0.03,
        "max_iter": 1000,
        "max_features": 0.15,
        "max_bins": 32,
        "max_leaf_nodes": 16,
        "min_samples_leaf": 40,
        "l2_regularization": 6.0,
        "early_stopping": True,
        "n_iter_no_change": 50,
    }

    def _boost(self, x: np.ndarray, y: np.ndarray, held: np.ndarray) -> Any:
        return HistGradientBoostingClassifier(random_state=self.seed, **self.settings).fit(x, y)


CLASSIFIERS = {"lightgbm": BoostedTrees, "sklearn-trees": HistogramTrees}
