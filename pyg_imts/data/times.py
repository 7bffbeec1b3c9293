"""A table's index as numbers."""

import contextlib

import numpy as np
import pandas as pd


def as_time_index(index: pd.Index) -> pd.Index:
    """`index` as dates, durations or numbers. Other labels count as evenly spaced rows."""
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    elif index.dtype.kind not in "fiumM":
        index = index.infer_objects()
    if index.dtype.kind not in "fiumM":
        with contextlib.suppress(ValueError, TypeError):
            index = pd.to_datetime(index, format="ISO8601")
    if index.dtype.kind not in "fiumM":
        return pd.RangeIndex(len(index))
    if index.hasnans:
        raise ValueError(f"Row {np.flatnonzero(index.isna())[0]} has no time in the index")
    return index


def to_seconds(index: pd.Index) -> np.ndarray:
    """Seconds since 1970 (UTC, if zoned) for dates, seconds for durations, numbers as they are."""
    if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
        return index.asi8 / (np.timedelta64(1, "s") / np.timedelta64(1, index.unit))
    return index.to_numpy(dtype=np.float64)
