"""A table's index as numbers."""

import contextlib
import warnings

import numpy as np
import pandas as pd

_TICKS_A_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_KINDS = {"M": "dates", "m": "durations"}


def as_time_index(index: pd.Index) -> pd.Index:
    """`index` as dates, durations or numbers. Other labels count as evenly spaced rows."""
    if isinstance(index, pd.MultiIndex):
        raise ValueError(
            f"Expected rows indexed by time or by (record, time), got {list(index.names)}"
        )
    if (
        not isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex)
        and index.dtype.kind not in "fiu"
    ):
        index = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else _infer(index)
    if index.hasnans:
        raise ValueError(f"Row {np.flatnonzero(index.isna())[0]} has no time in the index")
    return index


def parse_times(index: pd.Index) -> pd.Index | None:
    """As `as_time_index`, but text may also be numbers or durations, and labels give `None`."""
    if len(index) and isinstance(index[0], str):
        for parse in (pd.to_numeric, pd.to_timedelta):
            with contextlib.suppress(ValueError, TypeError):
                return pd.Index(parse(index))
    times = as_time_index(index)
    are_labels = isinstance(times, pd.RangeIndex) and index.dtype.kind not in "iu" and len(index)
    return None if are_labels else times


def _infer(labels: pd.Index) -> pd.Index:
    index = pd.Index(labels.tolist(), tupleize_cols=False)
    if index.dtype.kind in "fiumM":
        return index
    for utc in (False, True):  # Offsets that change with the season need UTC.
        with (
            warnings.catch_warnings(action="error", category=FutureWarning),  # Pandas 2 only warns.
            contextlib.suppress(ValueError, TypeError, FutureWarning),
        ):
            return pd.to_datetime(index, format="ISO8601", utc=utc)
    return pd.RangeIndex(len(index))


def time_kind(index: pd.Index | pd.Timestamp) -> str:
    return "dates" if isinstance(index, pd.Timestamp) else _KINDS.get(index.dtype.kind, "numbers")


def to_seconds(index: pd.Index | pd.Timestamp) -> np.ndarray:
    """Seconds since 1970 (UTC, if zoned) for dates, seconds for durations, numbers as they are."""
    if isinstance(index, pd.Timestamp):
        return np.array([index.asm8]).view(np.int64) / _TICKS_A_SECOND[index.unit]
    if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
        return index.asi8 / _TICKS_A_SECOND[index.unit]
    return index.to_numpy(dtype=np.float64)


def from_seconds(seconds: np.ndarray, like: pd.Index) -> pd.Index:
    """The inverse of `to_seconds`, in the type of `like` as far as that can hold them."""
    if like.dtype.kind in "mM":
        times = as_dates(seconds)
        if like.dtype.kind == "m":
            times = times - pd.Timestamp(0)
        elif like.tz is not None:
            times = times.tz_localize("UTC").tz_convert(like.tz)
        coarse = times.as_unit(like.unit)
        return (coarse if (coarse == times).all() else times).rename(like.name)
    is_whole = like.dtype.kind in "iu" and not (seconds % 1).any()
    return pd.Index(seconds.astype(np.int64) if is_whole else seconds.round(9), name=like.name)


def as_dates(seconds: np.ndarray) -> pd.DatetimeIndex:
    """Without a zone, to the microsecond."""
    return pd.DatetimeIndex(np.rint(seconds * 1e6).astype("datetime64[us]"))
