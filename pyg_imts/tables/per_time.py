"""What comes and goes once for each time of a record: labels, and predictions over time."""

from collections.abc import Hashable
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pyg_imts.data.times import parse_times, time_kind, to_seconds
from pyg_imts.tables.forms.frames import ArrowForm, is_arrow_frame
from pyg_imts.tables.stacked import StackedTable


def moment_rows(table: StackedTable) -> np.ndarray:
    """The last row at each time of each record, in order."""
    owner, time = table.owner[table.order], table.time[table.order]
    return table.order[(np.diff(owner, append=-1) != 0) | (np.diff(time, append=np.inf) != 0)]


def over_time(table: StackedTable, rows: np.ndarray, results: np.ndarray, names: Any) -> Any:
    """The `results` at the `moment_rows`: a frame for each record, or one if the table was long."""
    times, owner = table.frame.index[rows], table.owner[rows]
    if table.is_long:
        levels = [table.ids.name or "record", times.name or "time"]
        return pd.DataFrame(
            results, pd.MultiIndex.from_arrays([table.ids[owner], times], names=levels), names
        )
    frame, bounds = pd.DataFrame(results, times, names), owner.searchsorted(range(len(table) + 1))
    return [frame.iloc[start:stop] for start, stop in pairwise(bounds)]


def labels_by_time(
    table: StackedTable, y: Any, time: Hashable, sensor: Hashable
) -> tuple[np.ndarray, np.ndarray] | None:
    """The `moment_rows` that have a label, and those labels. `None` if `y` is by record.

    A label goes with the record as it stood at the label's time. A missing one is left out.
    """
    given = _given(table, y, time, sensor is not None)
    if given is None:
        return None
    given = given.dropna().astype({"owner": np.int64, "time": float})
    moments = ["owner", "time"]
    for position, _ in (
        given.drop_duplicates().loc[lambda f: f.duplicated(moments), moments].to_numpy()[:1]
    ):
        raise ValueError(f"Record {table.name(position)} has more than one label at one time")
    rows = moment_rows(table)
    stood = pd.DataFrame({"owner": table.owner[rows], "time": table.time[rows]})
    stood = stood.astype({"owner": np.int64}).reset_index(names="moment")
    found = pd.merge_asof(
        given.sort_values("time"), stood.sort_values("time"), on="time", by="owner"
    )
    found = found.dropna().drop_duplicates("moment").sort_values("moment")
    if found.empty:
        raise ValueError(
            "No label has the id of a record and a time at which that record had begun"
        )
    return rows[found["moment"].to_numpy(np.int64)], np.asarray(found["label"].infer_objects())


def _given(table: StackedTable, y: Any, time: Hashable, is_events: bool) -> pd.DataFrame | None:
    """Labels for each time, in the columns `owner`, `time` and `label`."""
    if is_arrow_frame(y):
        y = ArrowForm(y, table.ids.name, table.ids.name).frame
    if table.is_long and isinstance(y, pd.DataFrame):
        keys = [table.ids.name, time or table.frame.index.name]
        y = (y.set_index(keys) if set(keys) < set(y) else y).squeeze(axis=1)
    if table.is_long and isinstance(y, pd.Series) and y.index.nlevels == 2:
        level = int(y.index.names[1] == table.ids.name and table.ids.name is not None)
        owner = table.ids.get_indexer(y.index.get_level_values(level))
        return _at_times(table, owner, y.set_axis(y.index.get_level_values(1 - level)))
    if len(table.owner) == len(table):
        return None
    if table.is_long:
        return _at_rows(table, y) if not is_events and _is_by_row(table, y) else None
    is_nested = isinstance(y, list | tuple | np.ndarray) and np.iterable(y) and len(y) == len(table)
    if not is_nested or not all(isinstance(each, pd.Series | np.ndarray | list) for each in y):
        return None
    sizes, lengths = list(map(len, y)), np.bincount(table.owner, minlength=len(table))
    if max(sizes) == 1 and not isinstance(y[0], pd.Series):  # A column vector.
        return None
    labels = pd.concat([pd.Series(each) for each in y if len(each)])
    if all(isinstance(each, pd.Series) for each in y) and time in (None, labels.index.name):
        return _at_times(table, np.arange(len(table)).repeat(sizes), labels)
    if is_events:
        raise ValueError(f"For events, give each record's labels in a Series indexed by {time!r}")
    for position in np.flatnonzero(sizes != lengths)[:1]:
        raise ValueError(
            f"Record {table.name(position)} has {lengths[position]} rows, and {sizes[position]} "
            "labels; give one for each row, or a Series that is indexed by time"
        )
    return _at_rows(table, labels)


def _is_by_row(table: StackedTable, y: Any) -> bool:
    """Whether `y` runs along a long frame's rows, as its own columns do."""
    index = table.form.frame.index
    if not np.shape(y) == table.owner.shape == index.shape:
        return False
    return not isinstance(y, pd.Series) or y.index.equals(index)


def _at_rows(table: StackedTable, labels: Any) -> pd.DataFrame:
    return pd.DataFrame(
        {"owner": table.owner, "time": table.time, "label": pd.Series(labels).array}
    )


def _at_times(table: StackedTable, owner: np.ndarray, labels: pd.Series) -> pd.DataFrame:
    times = parse_times(labels.index)
    if times is None or time_kind(times) != table.kind:
        raise ValueError(f"Expected the labels' times as {table.kind}, like those of the records")
    given = pd.DataFrame({"owner": owner, "time": to_seconds(times), "label": labels.array})
    return given[owner >= 0]
