"""Frames of pandas, Polars and Arrow."""

from collections.abc import Hashable
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from pyg_imts.tables.forms.base import Form


class PandasForm(Form):
    def __init__(self, given: pd.DataFrame | pd.Series) -> None:
        self._given, self.lengths = given, [len(given)]
        self.frame = given if isinstance(given, pd.DataFrame) else pd.DataFrame(given)

    def restore(self, values: np.ndarray, is_reading: np.ndarray) -> list[Any]:
        given = self._given
        if isinstance(given, pd.Series):
            return [pd.Series(values.ravel(), given.index, name=given.name)]
        columns = given.columns if is_reading.all() else given.columns[is_reading]
        out = pd.DataFrame(values, given.index, columns, copy=False)
        for position in np.flatnonzero(~is_reading).tolist():
            out.insert(position, given.columns[position], given.iloc[:, position])
        return [out]

    def like(self, frame: pd.DataFrame, lengths: list[int]) -> list[Any]:
        is_series = isinstance(self._given, pd.Series)
        return [frame.iloc[:, 0].rename(self._given.name) if is_series else frame]

    def with_words(self, restored: Any, columns: dict[Hashable, pd.Series]) -> Any:
        for label, column in columns.items():
            if isinstance(restored, pd.Series):
                return column.rename(restored.name)
            restored[label] = column
        return restored


class ArrowForm(Form):
    """A Polars frame or an Arrow table. It has no index, so its column of dates serves as one."""

    def __init__(self, given: Any, record: Hashable, time: Hashable) -> None:
        self._given = nw.from_native(given, eager_only=True)
        self.frame, self.lengths = self._given.to_pandas(), [len(self._given)]
        clocks = [
            name
            for name, dtype in self._given.schema.items()
            if dtype in (nw.Date, nw.Datetime, nw.Duration) and name != record
        ]
        if time is None and len(clocks) > 1:
            raise ValueError(f"The columns {clocks} all hold times; name one with 'time'")
        if time is None and clocks:
            self.frame = self.frame.set_index(clocks[0])

    def restore(self, values: np.ndarray, is_reading: np.ndarray) -> list[Any]:
        return [
            _with_columns(self._given, pd.DataFrame(values, None, self.frame.columns[is_reading]))
        ]

    def restore_names(
        self, codes: np.ndarray, is_reading: np.ndarray, names: np.ndarray
    ) -> list[Any]:
        columns = pd.DataFrame(names[codes], None, self.frame.columns[is_reading], "string")
        return [_with_columns(self._given, columns)]

    def like(self, frame: pd.DataFrame, lengths: list[int]) -> list[Any]:
        frame = frame.reset_index(drop=frame.index.name is None)[self._given.columns]
        new = _as_backend(frame, self._given)
        kept = (nw.Date, nw.Datetime, nw.Duration, nw.Enum, nw.Categorical, nw.Boolean)
        types = {name: dtype for name, dtype in self._given.schema.items() if dtype in kept}
        changed = [nw.col(n).cast(dtype) for n, dtype in types.items() if new.schema[n] != dtype]
        return [(new.with_columns(*changed) if changed else new).to_native()]

    def with_words(self, restored: Any, columns: dict[Hashable, pd.Series]) -> Any:
        if not columns:
            return restored
        frame = nw.from_native(_with_columns(nw.from_native(restored), pd.DataFrame(columns)))
        types = self._given.schema
        own = [nw.col(str(n)).cast(types[str(n)]) for n in columns if types[str(n)] == nw.Enum]
        return (frame.with_columns(*own) if own else frame).to_native()

    def by_record(self, results: pd.DataFrame | pd.Series) -> Any:
        ids = self._given.select(results.index.name).unique(maintain_order=True)
        return _with_columns(ids, pd.DataFrame(results))


def is_arrow_frame(given: Any) -> bool:
    return nw.dependencies.is_polars_dataframe(given) or nw.dependencies.is_pyarrow_table(given)


def _with_columns(frame: nw.DataFrame[Any], columns: pd.DataFrame) -> Any:
    return frame.with_columns(*_as_backend(columns, frame).iter_columns()).to_native()


def _as_backend(columns: pd.DataFrame, like: nw.DataFrame[Any]) -> nw.DataFrame[Any]:
    """NaN becomes null, which is what these libraries call missing."""
    return nw.from_arrow(
        nw.from_native(columns.rename(columns=str).reset_index(drop=True)).to_arrow(),
        backend=like.implementation,
    )
