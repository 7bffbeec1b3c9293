"""Read a wide or long table of sensor readings."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pyg_imts.io.atomic import StrPath
from pyg_imts.io.grid import Grid, read_grid, reject_cells
from pyg_imts.io.header import COUNTER, SENSOR_ID, find_column, fold, split_header
from pyg_imts.io.numbers import MISSING, NumberFormat, find_decimal
from pyg_imts.io.output import Sheet
from pyg_imts.io.table import Table
from pyg_imts.io.time_columns import CALENDAR, TimeColumns
from pyg_imts.io.times import find_day_first


def read_table(
    path: StrPath,
    *,
    time: Sequence[str] = (),
    sensor: str | None = None,
    na: Sequence[str] = (),
    day_first: bool | None = None,
    decimal: str | None = None,
) -> Table:
    """Read delimited text, a workbook or Parquet.

    Args:
        path: The file.
        time: The column or columns that hold the time. Found from the cells by default.
        sensor: The id column of a long table.
        na: More spellings of missing, and codes such as `-200`; `not:-200` marks a real reading.
        day_first: Whether 01/02/2024 is in February. Needed only if no date shows it.
        decimal: `.` or `,`. Needed only if no number shows it.

    Raises:
        ValueError: If the file is malformed or could be read in two ways.
    """
    try:
        grid = read_grid(path)
        numbers = NumberFormat(na, decimal, typed=grid.dialect is None)
        return _interpret(grid, time, sensor, numbers, day_first)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def _interpret(
    grid: Grid,
    time: Sequence[str],
    sensor: str | None,
    numbers: NumberFormat,
    day_first: bool | None,
) -> Table:
    header, names, body = split_header(grid)
    if sensor is not None:
        sensor = find_column(sensor, list(body), "--sensor")
    samples = {name: _sample(body[name]) for name in body if name != sensor}
    clock = TimeColumns(samples, time, day_first)
    candidates = [name for name in samples if name not in clock.names]
    for name in clock.names[:1]:
        untimed = body[body[name].str.lower().isin(MISSING)]
        empty = [set(map(str.lower, row)) <= numbers.missing for row in untimed.to_numpy()]
        body = body.drop(untimed.index[empty]) if any(empty) else body
    if body.empty:
        raise ValueError("the file has a header but no rows of data")

    separator = grid.dialect.separator if grid.dialect else None
    numbers.decimal = numbers.decimal or find_decimal((body[n] for n in candidates), separator)
    parsed = {n: v for n in candidates if (v := numbers.parse_column(body[n])) is not None}
    readings = {}
    for name, values in parsed.items():
        is_unnamed_index = header is not None and name == "column_1"
        is_counter = (is_unnamed_index or COUNTER.fullmatch(name)) and _counts_rows(values)
        if not (is_counter or (clock.names and name.lower() in CALENDAR)):
            numbers.reject_codes(body[name], values)
            readings[name] = values
    if not readings:
        raise ValueError(f"no column holds readings; the first row is {body.iloc[0].tolist()[:5]}")

    times, texts = _read_times(body, clock), [name for name in candidates if name not in parsed]
    if sensor is None:
        _reject_long_table(body[candidates], times, texts)
        if clock.is_clock and not times.is_monotonic_increasing:
            raise ValueError(f"the times in {clock.names[0]!r} go back; add a column of dates")
        frame, rows, offsets = _arrange_wide(readings, times)
    else:
        frame, rows, offsets = _arrange_long(readings, times if clock.names else None, body[sensor])
    typed = {names.index(name): pd.Series(values, body.index) for name, values in parsed.items()}
    if len(clock.names) == 1 and not clock.is_clock:
        typed[names.index(clock.names[0])] = pd.Series(times, body.index)
    sheet = Sheet(grid, header, names, body.index, typed, numbers.decimal)
    places = [names.index(name) for name in readings]
    return Table(frame, texts, sheet, numbers, places, rows, offsets)


def _sample(column: pd.Series) -> list[str]:
    top = [text for text in column.head(20).tolist() if text.lower() not in MISSING]
    return top or column[~column.str.lower().isin(MISSING)].head(20).tolist()


def _counts_rows(values: np.ndarray) -> bool:
    return bool((values % 1 == 0).all() and pd.Index(values).is_unique)


def _read_times(body: pd.DataFrame, clock: TimeColumns) -> pd.Index:
    if not clock.names:
        return pd.RangeIndex(len(body))
    cells = body[clock.names]
    distinct = cells.drop_duplicates()
    if clock.day_first is None:
        dates = distinct.iloc[:, 0]
        clock.day_first = find_day_first(dates[~dates.str.match(r"\d{4}")].tolist())
    pairs = zip(distinct.index.tolist(), distinct.to_numpy().tolist(), strict=True)
    times = pd.Index([clock.parse(line, row) for line, row in pairs], name=" ".join(clock.names))
    return times[cells.groupby(clock.names, sort=False).ngroup().to_numpy()]


def _reject_long_table(cells: pd.DataFrame, times: pd.Index, texts: list[str]) -> None:
    """Read as wide, a long table would pass one sensor's readings off as another's."""
    repeats = times.duplicated().sum()
    if repeats < len(times) / 10:
        return
    most = times.value_counts().max()
    for name, column in cells.items():
        count = column.nunique()
        is_label = name in texts or SENSOR_ID.fullmatch(name) or (count == most < len(times) / 5)
        pairs = pd.MultiIndex.from_arrays([times, column]) if is_label else times
        if count < len(times) and pairs.duplicated().sum() < repeats / 10:
            raise ValueError(f"the times repeat for each {name!r}; pass --sensor {name!r}")


def _arrange_wide(
    readings: dict[str, np.ndarray], times: pd.Index
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    order = np.arange(len(times))
    if times[0] > times[-1]:  # so that repeated times, as at a clock change, are oldest first too
        order = order[::-1]
    order = order[times[order].argsort(kind="stable")]
    index = times if isinstance(times, pd.RangeIndex) else times[order]
    frame = pd.DataFrame({name: values[order] for name, values in readings.items()}, index)
    return frame, order.argsort(), np.zeros_like(order)


def _arrange_long(
    readings: dict[str, np.ndarray], times: pd.Index | None, ids: pd.Series
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    if times is None:
        raise ValueError("a long table needs a time column; name it with --time")
    reject_cells(ids, ids == "", "is no sensor id")
    rows, index = times.factorize(sort=True)
    # Spellings that differ only in case are one sensor, unless they report at the same time.
    codes, spellings = ids.factorize()
    folded = pd.factorize(spellings.map(fold))[0][codes]
    if not pd.MultiIndex.from_arrays([rows, folded]).has_duplicates:
        codes = folded
    repeated = pd.MultiIndex.from_arrays([rows, codes]).duplicated()
    problem = "has a second row for one time; remove it or, at a clock change, add UTC offsets"
    reject_cells(ids, repeated, problem)
    usual = ids.groupby(codes).agg(lambda group: group.mode()[0]).str.normalize("NFC")
    codes, sensors = pd.factorize(usual.to_numpy()[codes], sort=True)

    values = np.full((len(index), len(sensors), len(readings)), np.nan)
    values[rows, codes] = np.column_stack(list(readings.values()))
    columns = pd.MultiIndex.from_product([sensors, list(readings)], names=["sensor", "variable"])
    frame = pd.DataFrame(
        values.reshape(len(index), -1),
        index.rename(times.name),
        columns if len(readings) > 1 else pd.Index(sensors),
    )
    return frame, rows, codes * len(readings)
