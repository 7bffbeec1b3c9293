"""A table's numbers in order of time, laid out in the columns of a fitted model."""

from typing import Any, NamedTuple

import numpy as np

from pyg_imts.data.columns import Columns
from pyg_imts.limits import check_size
from pyg_imts.tables.stacked import StackedTable
from pyg_imts.tables.timeline import Timeline


class TimedRows(NamedTuple):
    """The rows of all records, record by record and in order of time."""

    values: np.ndarray
    """`[R, columns]`, NaN where missing."""
    clocks: np.ndarray
    """`[R, 2]`, from `Timeline.clocks`."""
    is_first: np.ndarray
    """`[R]`, true at each record's first row."""

    @staticmethod
    def of(
        table: StackedTable, columns: Columns, timeline: Timeline, estimator: str = "Imputer"
    ) -> "TimedRows":
        check_size(len(table.frame), len(columns.labels), "The table")
        _reject_unclear_order(table)
        given, places = table.readings(columns, estimator)
        values = np.full((len(given), len(columns.labels)), np.nan)
        values[:, places] = given[table.order]
        clocks = table.map_times(timeline.clocks)[table.order]
        return TimedRows(values, clocks, np.diff(table.owner[table.order], prepend=-1) != 0)

    def cut(self, index: slice | np.ndarray) -> "TimedRows":
        return TimedRows(*(part[index] for part in self))

    @staticmethod
    def join(parts: list["TimedRows"]) -> "TimedRows":
        return TimedRows(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def spacings(self) -> np.ndarray:
        """The times from row to row within the records."""
        return np.diff(self.clocks[:, 0])[~self.is_first[1:]]


def as_given(values: np.ndarray, table: StackedTable, columns: Columns) -> Any:
    """`values`, which are laid out as `TimedRows.of` the table, in the form that it came in."""
    return table.restore(in_given_order(values, table, columns))


def in_given_order(values: np.ndarray, table: StackedTable, columns: Columns) -> np.ndarray:
    """The same `values`, laid out as the table's frame."""
    return values[np.ix_(table.order.argsort(kind="stable"), places_of(table, columns))]


def places_of(table: StackedTable, columns: Columns) -> np.ndarray:
    """The position of each of the table's columns among the `columns` of a model."""
    return columns.locate(table.frame.columns if table.form.has_names else columns.index)


def _reject_unclear_order(table: StackedTable) -> None:
    """Rows at one time keep their order, which means something only in a sorted record."""
    order = table.order
    repeats = order[1:][(np.diff(table.time[order]) == 0) & (np.diff(table.owner[order]) == 0)]
    if not len(repeats):
        return
    rows = table.owner.argsort(kind="stable")
    owner = table.owner[rows]
    moves = np.diff(table.time[rows]) * (np.diff(owner) == 0)
    unsorted = np.intersect1d(owner[1:][moves > 0], owner[1:][moves < 0])
    for row in repeats[np.isin(table.owner[repeats], unsorted)][:1]:
        raise ValueError(
            f"The times are out of order and repeat {table.frame.index[row]}, so the order of rows "
            "is unclear; sort them, name a column of ids with 'record' or 'sensor', or pass "
            "separate records as a list of frames"
        )
