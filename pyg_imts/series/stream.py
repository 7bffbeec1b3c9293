"""Filling rows one by one, as they arrive."""

from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from pyg_imts.data.columns import numeric_values
from pyg_imts.data.times import as_time_index
from pyg_imts.parallel import one_blas_thread
from pyg_imts.saving.schema import opened
from pyg_imts.series.checking import NAMES
from pyg_imts.series.saved import IMPUTER_SCHEMA, identity_of
from pyg_imts.series.table_model import TableModel, TableState
from pyg_imts.tables.steps import MANY_SPACINGS
from pyg_imts.tables.timed_rows import TimedRows
from pyg_imts.training.devices import own_torch_modes


class Stream:
    """Fills each row as the causal imputer's `transform` would, in constant memory."""

    def __init__(self, model: TableModel, repair: bool = False) -> None:
        self._fitted, self._model = model, model.repairing() if repair else model
        self._flags = np.zeros(0, np.int8)
        self._row = pd.Series(dtype=float)
        self._state: TableState | None = None
        self._spacings: list[float] = []  # Of the first rows, which show the step.
        self._located: tuple[pd.Index | None, np.ndarray] = None, np.arange(0)

    @property
    def last_clock(self) -> float | None:
        """The time of the latest row, in seconds since 1970 if it had a date."""
        return None if self._state is None else float(self._state.clock[0])

    @property
    def flags(self) -> pd.Series:
        """For the latest row, what the causal imputer's `flag` would say of it."""
        self._model.checking()
        return pd.Series(NAMES[self._flags], self._row.index, object, self._row.name)

    @own_torch_modes()
    def update(self, row: pd.Series) -> pd.Series:
        """The row with its gaps filled. It is indexed by column and named by its time.

        A row that is refused leaves the stream as it was.
        """
        if not isinstance(row, pd.Series):
            raise TypeError(f"Expected a pandas Series named by its time, got {type(row).__name__}")
        model, state = self._model, self._state
        if row.index is not self._located[0]:
            self._located = row.index, model.given.locate(row.index)
        columns = self._located[1]
        words = {n: w for n, w in model.vocabulary.columns.items() if n in row.index}
        given, row = row, row.astype(object) if words else row
        for label, each in words.items():
            row[label] = each.encode([given[label]])[0]
        row = row.infer_objects() if words else row
        readings = row.to_numpy()
        if readings.dtype != np.float64 or np.isinf(readings).any() or row.index.has_duplicates:
            readings = numeric_values(row.to_frame().T)
        values = np.full((1, len(model.given.labels)), np.nan)
        values[:, columns] = readings

        rows = TimedRows(values, self._clocks(row.name), np.array([state is None]))
        spacings = self._spacings
        if state is not None and len(spacings) < MANY_SPACINGS:
            if (spacing := rows.clocks[0, 0] - state.clock[0]) > 0:
                spacings = [*spacings, spacing]
            model.check_step(np.array(spacings))
        with one_blas_thread:
            fill, self._state = model.run(rows, state)
        self._spacings, self._flags, self._row = spacings, fill.flags[0, columns], row
        filled = np.where(np.isnan(values) | model.replaced(fill), model.fills(fill), values)
        out = pd.Series(filled[0, columns], row.index, object if words else None, row.name, False)
        for label, each in words.items():
            is_kept = out[label] == row[label] or (pd.isna(row[label]) and pd.notna(given[label]))
            out[label] = given[label] if is_kept else each.decode(np.array([out[label]]))[0]
        return out

    def _clocks(self, name: object) -> np.ndarray:
        timeline, state = self._model.timeline, self._state
        if timeline.kind == "numbers" and (name is None or isinstance(name, str)):
            return np.zeros((1, 2)) if state is None else state.clock[None] + timeline.step
        is_date = isinstance(name, pd.Timestamp)  # Making an index takes as long as a model's step.
        clocks = timeline.clocks(name if is_date else as_time_index(pd.Index([name])))
        if state is not None and clocks[0, 0] < state.clock[0]:
            raise ValueError(f"The row at {name} is out of order: a later one came before it")
        return clocks

    @own_torch_modes()
    def save(self, path: str | Path) -> None:
        """Write the state, which holds recent readings, for `Imputer.stream(path)` to resume."""
        content = {"model": identity_of(self._fitted), "state": self._state}
        IMPUTER_SCHEMA.archive("stream", content).write(path)

    @own_torch_modes()
    def resumed(self, path: str | Path) -> Self:
        with opened(path, "stream") as (_, tree):
            saved = IMPUTER_SCHEMA.restore(tree)
        if saved["model"] != identity_of(self._fitted):
            raise ValueError(f"{path} is the state of another model's stream")
        self._state = saved["state"]
        return self
