"""What the estimators that fill and forecast a table share."""

from collections.abc import Collection, Hashable, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np
import pandas as pd

from pyg_imts.estimator import Estimator
from pyg_imts.series.table_model import TableModel
from pyg_imts.tables.stacked import StackedTable
from pyg_imts.tables.timed_rows import TimedRows
from pyg_imts.tables.vocabulary import Vocabulary


class FittedSeries(Protocol):
    @property
    def model_name(self) -> str: ...

    @property
    def table_model(self) -> TableModel: ...


FittedT = TypeVar("FittedT", bound=FittedSeries)


class SeriesEstimator(Estimator[FittedT]):
    record: Hashable
    time: Hashable
    sensor: Hashable
    categories: Collection[Hashable] | str
    angles: Collection[Hashable] | str

    @property
    def model_(self) -> str:
        return self._fitted.model_name

    @property
    def n_features_in_(self) -> int:
        return len(self._fitted.table_model.given.labels)

    @property
    def kinds_(self) -> pd.Series:
        model = self._fitted.table_model
        return pd.Series(model.kinds.names(self.n_features_in_), model.given.index, name="kind")

    def _read_to_fit(self, X: Any) -> StackedTable:
        def words(frame: pd.DataFrame) -> Vocabulary:
            return Vocabulary.fit(frame, self.categories, self.angles)

        return StackedTable(X, self.record, self.time, self.sensor, words=words)

    def _rows(self, X: Any) -> tuple[StackedTable, TimedRows]:
        model = self._fitted.table_model
        table = StackedTable(X, self.record, self.time, self.sensor, words=model.vocabulary)
        rows = TimedRows.of(table, model.given, model.timeline, type(self).__name__)
        self._check_step(rows.spacings)
        return table, rows

    def _check_step(self, spacings: np.ndarray) -> None:
        self._fitted.table_model.timeline.check_step(spacings)


def coverages_of(coverage: float | Sequence[float]) -> list[float]:
    if not (coverages := np.atleast_1d(coverage).tolist()):
        raise ValueError("Expected at least one 'coverage'")
    if not all(0 < each < 1 for each in coverages):
        raise ValueError(f"Expected 'coverage' between 0 and 1, got {coverage}")
    return coverages
