"""A file's cells with rows at even times."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pyg_imts.io.arrangement import Arrangement
from pyg_imts.io.numbers import round_fills
from pyg_imts.io.rows import ParsedRows
from pyg_imts.io.sheet import Aside, FileColumn, Sheet, strings
from pyg_imts.io.stations import combined
from pyg_imts.io.table import Table
from pyg_imts.io.times.spelling import TimeSpelling
from pyg_imts.tables.regular import absent_times, as_step, bin_starts, resample, usual_step

_ABOUT_A_DAY = pd.Timedelta("23h")


def regrid(path: Path, rows: ParsedRows, step: Any, angles: Collection[Any] | str) -> Sheet:
    """With the absent rows inserted or, given a `step`, with the means of each step."""
    if not rows.clock.parts:
        raise ValueError("an even grid needs a time column; name it with --time")
    if rows.clock.is_clock and isinstance(step, str) and step[-1:].isalpha():
        step = pd.Timedelta(step).total_seconds()
    arrangement = Arrangement.of([(path, rows)])
    table, source = Table(arrangement), arrangement.sources[0]
    if angles != "auto":
        angles = [label for label in table.columns_named(angles) if label in table.frame]
    spelling, index = TimeSpelling(rows), table.frame.index
    times = index.get_level_values(-1)
    if spelling.offsets is not None and _steps_by_days(times, step):
        times = spelling.use_local_days(times)
    record = (
        pd.factorize(index.get_level_values(0))[0]
        if index.nlevels > 1
        else np.zeros(len(times), int)
    )
    old = pd.DataFrame(
        {"record": record[source.row], "time": times[source.row], "owner": source.owner}
    )

    # For each record, `new` has the rows to write. `origin` is the file's row that each continues.
    frame, parts = table.frame.set_axis(times), []
    for number, own in old.groupby("record"):
        part = frame[record == number]
        if step is None:
            parts.append(_inserted(own, part))
        else:
            parts.append(_resampled(own, part, step, angles, len(rows.readings)))
        parts[-1]["record"] = number
    new = pd.concat(parts, ignore_index=True)
    if step is None and len(new) == len(old):
        return rows.whole
    new = new.iloc[file_order(old, new)].reset_index(drop=True)
    return rebuilt_sheet(rows, old, new, spelling, step is not None)


def _inserted(old: pd.DataFrame, frame: pd.DataFrame) -> pd.DataFrame:
    times = frame.index.unique().append(absent_times(frame.index, frame.shape[1]))
    wanted = pd.MultiIndex.from_product([times, old["owner"].unique()], names=["time", "owner"])
    absent = wanted.difference(pd.MultiIndex.from_frame(old[["time", "owner"]]))
    parts = [old.assign(origin=old.index), absent.to_frame(index=False).assign(origin=-1)]
    return pd.concat(parts[: 1 + bool(len(absent))])


def _resampled(
    old: pd.DataFrame, frame: pd.DataFrame, step: Any, angles: Any, width: int
) -> pd.DataFrame:
    """With the means under the numbers of their columns, and the file's rows under `members`."""
    means, starts = resample(frame, step, angles), bin_starts(frame.index, step, 1)[0]
    stations = frame.shape[1] // width
    wanted = pd.MultiIndex.from_product([means.index, range(stations)], names=["time", "owner"])
    new = pd.DataFrame(means.to_numpy().reshape(-1, width), wanted)
    start = pd.Series(starts, frame.index).groupby(level=0).first()[old["time"]]
    new["members"] = old.index.to_series().groupby([pd.Index(start), old["owner"]]).agg(list)
    new = new.reset_index().assign(origin=-1)
    return new[new["owner"].isin(old["owner"])]


def _steps_by_days(times: pd.Index, step: Any) -> bool:
    step = pd.Timedelta(seconds=usual_step(times)) if step is None else as_step(step, times)
    return step >= _ABOUT_A_DAY


def file_order(old: pd.DataFrame, new: pd.DataFrame) -> np.ndarray:
    """As the file has it: sensor by sensor or time by time, oldest or newest first."""
    series = combined(old["record"].to_numpy(), old["owner"].to_numpy())
    own_times = old["time"][series == series[0]]
    time = new["time"].factorize(sort=True)[0] * (
        -1 if own_times.iloc[0] > own_times.iloc[-1] else 1
    )
    sensor, record = (
        pd.Index(old[key].unique()).get_indexer(new[key]) for key in ("owner", "record")
    )
    is_by_sensor = np.count_nonzero(np.diff(series)) == len(np.unique(series)) - 1
    return np.lexsort((time, sensor, record) if is_by_sensor else (sensor, time, record))


def rebuilt_sheet(
    rows: ParsedRows,
    old: pd.DataFrame,
    new: pd.DataFrame,
    spelling: TimeSpelling | None,
    has_means: bool,
) -> Sheet:
    """Each cell is copied from a row of the file, or is a new time or a mean."""
    sheet, keys = rows.sheet, ["record", "owner"]
    origin = new["origin"].to_numpy()
    added = np.flatnonzero(origin < 0)
    series = old.groupby(keys).ngroup().to_numpy()
    first = old.index.to_series().groupby([old[key] for key in keys]).first()
    own_first = first.reindex(pd.MultiIndex.from_frame(new[keys])).to_numpy()
    times = pd.Index(new["time"].iloc[added])
    texts = spelling.spell(times, has_means) if spelling else {}
    means = {name: i for i, name in enumerate(rows.readings)}

    def rebuilt(name: str, column: FileColumn) -> FileColumn:
        if spelling and rows.clock.names == [name] and column.times is not None:
            return column.take(origin).with_times(added, spelling.as_instants(times))
        if name in texts:  # The old cells show the column's padding and type.
            like = column.take(np.where(origin < 0, own_first, origin))
            return like.with_text(added, strings(texts[name]))
        if name in means and has_means:
            values = new[means[name]].to_numpy(float)
            values = round_fills(values, np.fmin.reduce(values), np.fmax.reduce(values))
            return column.take(own_first).with_numbers(added, values, rows.numbers.decimal)
        if name in means or rows.passed.get(name) in ("counter", "time"):
            return column.take(origin)
        cells = sheet.cells(name).reset_index(drop=True)
        is_key = name in (*rows.sensor, *rows.record)
        if is_key or (
            rows.passed.get(name) != "flag" and (cells.groupby(series).nunique() == 1).all()
        ):
            return column.take(np.where(origin < 0, own_first, origin))
        if not has_means:
            return column.take(origin)
        members = new["members"].explode().dropna().astype(int)
        entries = members[(cells != "").to_numpy()[members]].groupby(level=0).first()
        return column.take(entries.reindex(new.index, fill_value=-1).to_numpy())

    # A line among the data stays above the row that followed it.
    place = np.full(len(sheet) + 1, len(new))
    place[origin[origin >= 0]], place[0] = np.flatnonzero(origin >= 0), 0
    asides = [aside._replace(position=int(place[aside.position])) for aside in sheet.asides]
    if len(rows.whole) - 1 > rows.kept[-1]:  # It may be a row of sums.
        last = np.array([len(rows.whole) - 1])
        cells = [column.take(last).text[0].as_py() for column in rows.whole.columns.values()]
        asides.insert(0, Aside(len(new), cells))
    columns = {name: rebuilt(name, column) for name, column in sheet.columns.items()}
    lines = np.where(origin < 0, 0, sheet.lines[origin])
    return replace(sheet, columns=columns, lines=lines, asides=asides)
