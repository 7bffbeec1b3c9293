"""Tables at evenly spaced times."""

import re
from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
import pandas as pd

from pyg_imts.data.columns import numeric_values
from pyg_imts.data.times import as_time_index, to_seconds
from pyg_imts.limits import check_size
from pyg_imts.tables.kinds import Kinds
from pyg_imts.tables.steps import usual_spacing
from pyg_imts.tables.timed_rows import TimedRows
from pyg_imts.tables.timeline import SECONDS_A_DAY, Timeline

_MAX_GROWTH, _ALWAYS_ALLOWED = 20, 100_000
_UNEVEN_GROWTH, _UNEVEN_SHARE = 3, 0.3
_STRAY_ROWS, _STRAY_STEPS = 2, 200
_EARLY = 1 / 6
MONTH = 2_629_746  # Seconds, on average.


def insert_absent_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame` in order of time, with an empty row at each usual step that it skips."""
    frame = frame.set_axis(as_time_index(frame.index)).sort_index(kind="stable")
    empty = frame.iloc[:0].reindex(absent_times(frame.index, frame.shape[1]))
    return pd.concat([frame, empty]).sort_index(kind="stable")


def usual_step(times: pd.Index) -> float:
    """In seconds, or the times' own numbers."""
    return mean_spacing(np.diff(to_seconds(times)))


def mean_spacing(spacings: np.ndarray) -> float:
    """The usual one, in which a clock's jitter averages out."""
    step = usual_spacing(spacings)
    near = spacings[np.abs(spacings - step) < step / 3]
    return step if np.isclose(near, step, rtol=1e-3).sum() >= 0.9 * len(near) else near.mean()


def absent_times(times: pd.Index, width: int) -> pd.Index:
    """The times that a sorted index skips, for a table of `width` columns."""
    step = usual_step(times)
    counts = (np.rint(np.diff(to_seconds(times)) / step) - 1).clip(min=0)
    if counts.sum() > _UNEVEN_GROWTH * len(times) and np.mean(counts > 0) > _UNEVEN_SHARE:
        raise ValueError("The times are too uneven to tell which rows are absent; resample them")
    _check_growth(times, len(times) + int(counts.sum()), width)
    before = np.arange(len(counts)).repeat(counts.astype(np.int64))
    number = np.arange(len(before)) - before.searchsorted(before) + 1
    return _steps_after(times, before, number, step).rename(times.name)


def _steps_after(times: pd.Index, rows: np.ndarray, steps: np.ndarray, step: float) -> pd.Index:
    """The times at `rows`, each so many `steps` later, no finer than the times themselves."""
    if times.dtype.kind not in "mM":
        digits = 9 if times.dtype.kind == "f" and step % 1 else 0
        return pd.Index(np.round(times[rows] + steps * step, digits)).astype(times.dtype)
    months = round(step / MONTH) if times.dtype.kind == "M" else 0
    if months and (times.is_month_end.all() or times.day.nunique() == 1):
        ahead = pd.offsets.MonthEnd if times.is_month_end.all() else _months
        pairs = zip(times[rows], (steps * months).tolist(), strict=True)
        return pd.Index([time + ahead(count) for time, count in pairs], dtype=times.dtype)
    tick = "s" if (times == times.round("s")).all() else "us"
    return times[rows] + steps * pd.Timedelta(round(step * 1e6), "us").round(tick)


def _months(count: int) -> pd.DateOffset:
    return pd.DateOffset(months=count)


def resample(
    frame: pd.DataFrame, step: Any, angles: Collection[Hashable] | str = "auto"
) -> pd.DataFrame:
    """The mean of the readings in each `step`, such as `"1h"`, under the time at which it starts.

    A stamp that is a little early, such as 00:59 in an hourly series, counts for the next step.
    For an index of numbers, `step` is a number. `angles` are averaged as directions.
    """
    times, values = as_time_index(frame.index), numeric_values(frame)
    starts, grid = bin_starts(times, step, frame.shape[1])
    rows = TimedRows(values[times.argsort()], np.zeros((len(times), 2)), np.zeros(len(times), bool))
    untimed = Timeline("numbers", None, 1.0, 0)
    kinds = Kinds.fit(rows, frame.columns.tolist(), untimed, {"angles": angles})
    means = pd.DataFrame(kinds.encode(values)).groupby(starts).mean().reindex(grid)
    return pd.DataFrame(kinds.decode(means.to_numpy()), grid, frame.columns)


def as_step(step: Any, times: pd.Index) -> Any:
    """`step` as a duration or, for `times` that are numbers, as a number."""
    is_number = times.dtype.kind not in "mM"
    try:
        if not is_number and not isinstance(step, str | np.timedelta64) and np.isscalar(step):
            raise ValueError
        if isinstance(step, str) and re.search(r"(?<![a-z])[MQY][SE]?$", step):  # Calendar steps.
            raise ValueError
        step = float(step) if is_number else pd.Timedelta(step)
        if not step > 0 * step or (isinstance(step, pd.Timedelta) and step < pd.Timedelta("1us")):
            raise ValueError
    except (ValueError, TypeError):
        expected = (
            "a number, like the times"
            if is_number
            else "a duration of days or less, such as '15min'"
        )
        raise ValueError(f"Expected the step to be {expected}, got {step!r}") from None
    return step


def bin_starts(times: pd.Index, step: Any, width: int) -> tuple[pd.Index, pd.Index]:
    """The start of each time's bin, and those of all bins from the first to the last."""
    step, is_number = as_step(step, times), times.dtype.kind not in "mM"
    origin = times.min().normalize() if times.dtype.kind == "M" else 0 * step
    early = 0.0 if is_number else _allowance(times, step.total_seconds())
    number = np.floor(np.asarray((times - origin) / step) + early + 1e-9).astype(np.int64)
    _check_growth(times.sort_values(), int(np.ptp(number)) + 1, width)
    grid = pd.Index(
        origin + pd.Index(np.arange(number.min(), number.max() + 1)) * step, name=times.name
    )
    grid = pd.Index(grid.to_numpy().round(9), name=times.name) if is_number and step % 1 else grid
    return grid[number - number.min()], grid


def _allowance(times: pd.Index, step: float) -> float:
    """The share of a `step` by which a regular series' stamps may be early: 00:59 for 01:00."""
    spacings = np.diff(np.unique(to_seconds(times)))
    own = step / max(round(step / usual_spacing(spacings)), 1)
    near = spacings[np.abs(spacings / own - 1) < _EARLY]
    is_regular = len(near) > max(0.6 * len(spacings), 1) and abs(near.mean() / own - 1) < 0.02
    # A day's reading at 23:59 is that day's.
    return _EARLY * own / step if is_regular and own < SECONDS_A_DAY else 0.0


def _check_growth(times: pd.Index, rows: int, width: int) -> None:
    """Refuse a vast grid, and one that a stray row or two stretch far beyond all the others."""
    seconds = np.unique(to_seconds(times))
    if len(seconds) > 1:
        jump = np.diff(seconds).argmax()
        share = (seconds[jump + 1] - seconds[jump]) / np.ptp(seconds)
        is_stray = min(jump + 1, len(seconds) - jump - 1) <= _STRAY_ROWS < len(seconds) / 2
        is_stray &= share > 0.2 and share * rows > _STRAY_STEPS
        if is_stray or rows > max(_MAX_GROWTH * len(times), _ALWAYS_ALLOWED):
            before, after = times.unique()[[jump, jump + 1]]
            raise ValueError(
                f"An even grid would have {rows:,} rows, from {len(times):,}. The times jump from "
                f"{before} to {after}: correct that if it is a typing error, or take a longer step"
            )
    check_size(rows, width, "The even grid")
