"""Rows that a frame does not have yet, laid out as its own."""

from collections.abc import Hashable
from typing import NamedTuple

import pandas as pd


class Keys(NamedTuple):
    """The columns or index levels of a frame's ids, times and sensors' names."""

    record: Hashable = None
    time: Hashable = None
    sensor: Hashable = None


def new_rows(
    model: pd.DataFrame,
    keys: Keys,
    times: pd.Index | None,
    sensors: pd.Index | None,
    readings: pd.DataFrame,
) -> pd.DataFrame:
    """`model` holds a row of the right record for each, from which they keep the id."""
    index = model.index
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    given = {keys.sensor: sensors, keys.time: times}
    new = {name: each for name, each in given.items() if name is not None and each is not None}
    free = [n for n, name in enumerate(index.names) if name is None or name not in keys]
    for number, old in enumerate(levels):
        is_time = keys.time is None and times is not None and number in free[-1:]
        if is_time or old.name in new:
            levels[number] = _as_old(times if is_time else new[old.name], old)
        elif len(levels) == 1 and free:  # It only counted the rows.
            levels[number] = pd.RangeIndex(len(model))
    is_reading = model.columns.isin(readings.columns)
    frame = readings[model.columns[is_reading]].set_axis(model.columns[is_reading], axis=1)
    for place, (label, dtype) in enumerate(model.dtypes.items()):
        if not is_reading[place]:
            old = pd.Index(model[label])
            frame.insert(place, label, (_as_old(new[label], old) if label in new else old).array)
        elif frame[label].dtype == object and dtype.kind != "f" and frame[label].notna().all():
            is_category = isinstance(dtype, pd.CategoricalDtype)
            if not is_category or frame[label].isin(dtype.categories).all():
                frame[label] = frame[label].astype(dtype)
    return frame.set_axis(levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels))


def _as_old(new: pd.Index, old: pd.Index) -> pd.Index:
    if isinstance(old, pd.PeriodIndex):
        new = new.to_period(old.freq)
    return new.rename(old.name)
