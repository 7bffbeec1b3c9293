"""A file's cells with rows at even times, spelled as the file spells its own."""

from typing import Any

import numpy as np
import pandas as pd

from pyg_imts.data.regular import absent_times, bin_starts, resample
from pyg_imts.io.grid import Grid
from pyg_imts.io.numbers import NumberFormat, round_fills
from pyg_imts.io.output import Sheet
from pyg_imts.io.rows import Rows
from pyg_imts.io.time_columns import CALENDAR
from pyg_imts.io.time_spelling import spell_like


def regrid(
    sheet: Sheet,
    rows: Rows,
    frame: pd.DataFrame,
    owner: np.ndarray,
    sensor: str | None,
    numbers: NumberFormat,
    step: Any,
    angles: Any,
) -> Grid:
    """With the absent rows inserted or, given a `step`, with the means of each step.

    `owner` numbers each row's sensor, in the order of `frame`'s columns.
    """
    if not rows.clock.names:
        raise ValueError("an even grid needs a time column; name it with --time")
    old = sheet.grid.cells.loc[rows.body.index].set_axis(sheet.names, axis=1)
    count, present = owner.max() + 1, pd.MultiIndex.from_arrays([rows.times, owner])
    if step is None:
        times = frame.index.unique().append(absent_times(frame.index, frame.shape[1]))
        wanted = pd.MultiIndex.from_product([times, range(count)]).difference(present)
    else:
        frame = resample(frame, step, angles)
        wanted = pd.MultiIndex.from_product([frame.index, range(count)])
    times, owners = wanted.get_level_values(0), wanted.get_level_values(1).to_numpy()

    new = pd.DataFrame("", range(len(wanted)), sheet.names, dtype="str")
    for name in [*rows.texts, *filter(None, [sensor])]:
        groups = old[name].groupby(owner)
        if name == sensor or (groups.nunique() == 1).all():  # Such as the name of the site.
            new[name] = groups.first().to_numpy()[owners]
        elif step is not None:
            starts = bin_starts(rows.times, step, 1)[0]
            first = old[name].mask(old[name] == "").groupby([starts, owner]).first()
            new[name] = first.reindex(wanted).fillna("").to_numpy()
    for name, cells in _spell_times(rows, times, numbers).items():
        new[name] = cells

    if step is None:
        new = pd.concat([old, new])
        times, owners = rows.times.append(times), np.append(owner, owners)
    else:
        means = frame.to_numpy().reshape(len(wanted), -1)
        for name, values in zip(rows.readings, means.T, strict=True):
            low, high = np.fmin.reduce(values), np.fmax.reduce(values)
            new[name] = numbers.format(round_fills(values, low, high)).fill_null("").to_pandas()
    top = sheet.grid.cells.loc[: rows.body.index[0] - 1]
    body = new.iloc[_order(rows.times, owner, times, owners)].set_axis(top.columns, axis=1)
    cells = pd.concat([top, body], ignore_index=True).rename(lambda line: line + 1)
    widths = [*sheet.grid.widths[top.index], *[sheet.grid.widths[rows.body.index[0]]] * len(body)]
    return Grid(cells, pd.Series(widths, cells.index), sheet.grid.dialect)


def _order(
    old_times: pd.Index, old_owner: np.ndarray, times: pd.Index, owners: np.ndarray
) -> np.ndarray:
    """As the file has it: sensor by sensor or time by time, oldest or newest first."""
    own_times = old_times[old_owner == old_owner[0]]
    time = times.factorize(sort=True)[0] * (-1 if own_times[0] > own_times[-1] else 1)
    sensor = pd.unique(old_owner).argsort()[owners]
    is_by_sensor = np.count_nonzero(np.diff(old_owner)) == old_owner.max()
    return np.lexsort((time, sensor) if is_by_sensor else (sensor, time))


def _spell_times(rows: Rows, times: pd.Index, numbers: NumberFormat) -> dict[str, np.ndarray]:
    (codes, new), names = times.factorize(), rows.clock.names
    if rows.clock.is_number:
        return {names[0]: np.array(numbers.format(new.to_numpy(dtype=float)).to_pylist())[codes]}
    if rows.clock.is_clock:
        texts = [f"{t // 3600:02.0f}:{t // 60 % 60:02.0f}:{t % 60:02g}" for t in new]
        return {names[0]: np.array(texts)[codes]}
    spelled = {name: spell_like(rows.body[name], rows.times, new) for name in names}
    calendar = {name.lower(): name for name in rows.numbers if name.lower() in CALENDAR}
    clocks = _local_clocks(rows, calendar, new) if calendar else ()
    spelled |= {name: spell_like(rows.body[name], *clocks) for name in calendar.values()}
    if not _reads_back(rows, [spelled[name] for name in names], new):
        # ISO 8601, in as many columns as the file has.
        forms: dict[int, list[Any]] = {1: [None], 2: ["%Y-%m-%d", "%H:%M:%S"]}
        fields = forms.get(len(names), ["%Y", "%m", "%d", "%H", "%M", "%S"])
        iso = [
            new.astype(str) if code is None else new.strftime(code) for code in fields[: len(names)]
        ]
        if not _reads_back(rows, iso, new):
            raise ValueError(f"the columns {names} cannot hold the times of the even grid")
        spelled |= dict(zip(names, iso, strict=True))
    return {name: cells.to_numpy()[codes] for name, cells in spelled.items() if cells is not None}


def _local_clocks(rows: Rows, calendar: dict[str, str], new: pd.Index) -> tuple[pd.Index, ...]:
    """The old and new times as the calendar columns count them, which may be local beside UTC."""
    parts = ("year", "month", "day", "hour")
    if getattr(new, "tz", None) is None or not calendar.keys() >= set(parts):
        return rows.times, new
    local = pd.to_datetime({p: rows.numbers[calendar[p]] for p in parts}, errors="coerce", utc=True)
    offsets = pd.Series(pd.DatetimeIndex(local) - rows.times.floor("h"), rows.times)
    offsets = offsets.fillna(pd.Timedelta(0)).groupby(level=0).first()
    return tuple(t + offsets.reindex(t, method="nearest").to_numpy() for t in (rows.times, new))


def _reads_back(rows: Rows, columns: list[Any], times: pd.Index) -> bool:
    if any(column is None for column in columns):
        return False
    try:
        return [rows.clock.parse(0, cells) for cells in zip(*columns, strict=True)] == list(times)
    except ValueError:
        return False
