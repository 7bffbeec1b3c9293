"""Read records: a long table, or a folder with one file a record."""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from pyg_imts.data.columns import fold
from pyg_imts.io.atomic import StrPath
from pyg_imts.io.folder import read_folder
from pyg_imts.io.formats.files import read_sheet
from pyg_imts.io.gaps import reject_doubts, reject_unmatched
from pyg_imts.io.names import COUNTER, RECORD_ID, among, as_option, find_column, merge_spellings
from pyg_imts.io.options import Precedent, ReadOptions
from pyg_imts.io.rows import ParsedRows, read_rows
from pyg_imts.io.sheet import Sheet, reject_cells
from pyg_imts.io.stations import keys_by_repeats
from pyg_imts.io.times.columns import TimeColumns
from pyg_imts.tables.events import EventCells


class RecordTable(NamedTuple):
    """What `read_records` returns."""

    frame: pd.DataFrame
    """The readings and static columns, indexed by record id and time."""
    static: list[str]
    """The static columns, as the file spells them."""
    text_columns: list[str]
    """Those that were left out because they hold text."""
    ignored: list[str]
    """Those that were left out on request, or because they hold ids or count rows."""
    clock: TimeColumns
    """The columns that gave the time."""
    sheet: Sheet
    """The cells of all columns, in the file's rows."""
    index: pd.MultiIndex
    """The record id and time of each of those rows."""

    @property
    def time(self) -> list[str]:
        return self.clock.names


def read_records(
    path: StrPath,
    *,
    record: str | None = None,
    time: Sequence[str] = (),
    sensor: str | None = None,
    static: Sequence[str] = (),
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    na: Sequence[str] = (),
    day_first: bool | None = None,
    year_first: bool = False,
    decimal: str | None = None,
    sheet: str | None = None,
    skip: Collection[StrPath] = (),
    precedent: Precedent | None = None,
) -> RecordTable:
    """Read a table with a `record` column of ids, or a folder whose file names are the ids.

    The other options are those of `read_table`, and:

    Args:
        sensor: For one row a reading, the column that names the variable.
        static: Columns that are constant within a record. They may hold text.
        ignore: Columns to leave out, if they are there.
        keep: Columns to read even if they look like ids, counters or flags.
        skip: Files in the folder that are not records.
        precedent: How a model's own records were read.
    """
    folder = None
    try:
        if Path(path).is_dir():
            folder = read_folder(Path(path), skip)
            table, ids = folder.sheet, folder.owners
            ignore = [*ignore, *filter(None, [record])]
        else:
            table = read_sheet(path, sheet)
            is_filled = (table.to_frame() != "").any(axis=1).to_numpy()
            table = table if is_filled.all() else table.take(np.flatnonzero(is_filled))
            ids = table.cells(_find_record(record, table.names))
            reject_cells(ids, ids == "", "is no record id")
        ignored, constant = set(map(fold, ignore)), set(map(fold, static))
        sensor = sensor and find_column(sensor, table.names, "--sensor")
        left_out = among(ignore, table.names)
        apart = [
            n for n in table.names if n not in left_out and (n == sensor or fold(n) in constant)
        ]
        options = ReadOptions.of(
            day_first, year_first, time=time, ignore=left_out, na=na, decimal=decimal
        )
        options = replace(options, named=keep, precedent=precedent or Precedent())
        options = options if folder else replace(options, record=[str(ids.name)])
        rows = read_rows(table, options, apart, finds_keys=False)
        reject_unmatched(na, rows.gaps.matched, table.names)
        ids = ids.loc[rows.sheet.lines]
        times = rows.times if rows.clock.names else pd.Index(ids.groupby(ids).cumcount())
        index = pd.MultiIndex.from_arrays([ids, times], names=[ids.name, "time"])
        frame = _arrange(rows, index, sensor, apart)
    except ValueError as error:
        raise ValueError(f"{path}: {folder.explain(str(error)) if folder else error}") from error
    kept = constant.union(map(fold, keep))
    dropped = [
        n for n in frame if fold(n) in ignored or (fold(n) not in kept and _numbers_rows(frame[n]))
    ]
    frame = frame.drop(columns=dropped)
    if folder and len(empty := folder.names.difference(frame.index.levels[0])):  # Bare headers.
        bare = pd.MultiIndex.from_product([empty, frame.index.levels[1][:1]], names=index.names)
        frame = pd.concat([frame, frame.iloc[:0].reindex(bare)])
    return RecordTable(
        frame,
        [name for name in frame if fold(name) in constant],
        rows.texts,
        [name for name, role in rows.passed.items() if role != "time" and name not in rows.texts]
        + dropped,
        rows.clock,
        rows.sheet,
        index,
    )


def _numbers_rows(column: pd.Series) -> bool:
    """Whether it is named like an id or a counter, and behaves as one in each record."""
    name = str(column.name)
    if not (RECORD_ID.fullmatch(name) or COUNTER.fullmatch(name) or name == "column_1"):
        return False
    records = column.dropna().groupby(level=0)
    is_id = name != "column_1" and (records.nunique() == 1).all()
    return is_id or bool((records.diff().dropna().abs() == 1).all() and (column % 1 == 0).all())


def _find_record(record: str | None, names: list[str]) -> str:
    if record is not None:
        return find_column(record, names, "--record")
    likely = [name for name in names if RECORD_ID.fullmatch(name)]
    if len(likely) != 1:
        raise ValueError(
            f"name the column of record ids with --record; the columns are {names[:20]}"
        )
    return likely[0]


def _arrange(
    rows: ParsedRows, index: pd.MultiIndex, sensor: str | None, apart: list[str]
) -> pd.DataFrame:
    frame = pd.DataFrame(rows.readings, index)
    static = {n: _static(rows, n).set_axis(index) for n in apart if n != sensor}
    if sensor is None:
        for name in keys_by_repeats(rows.sheet, index.factorize()[0], rows.texts)[:1]:
            raise ValueError(
                f"the times repeat for each {name!r}; pass {as_option('--sensor', name)}"
            )
        return frame.assign(**static)

    is_named = (rows.sheet.cells(sensor) != "").to_numpy()
    if not is_named.all():
        warnings.warn(f"Left out {(~is_named).sum():,} rows with no {sensor!r}", stacklevel=3)
    column, names = merge_spellings(rows.sheet.cells(sensor)[is_named]).factorize()
    row, steps = index[is_named].factorize()
    values = EventCells(row, column).spread(frame[is_named].to_numpy())
    labels = [name if frame.shape[1] == 1 else f"{name} {of}" for name in names for of in frame]
    wide = pd.DataFrame(values, steps.set_names(index.names), labels)
    first = pd.DataFrame(static, index).groupby(level=0).first()
    return wide.assign(**first.loc[steps.get_level_values(0)].set_axis(wide.index))


def _static(rows: ParsedRows, name: str) -> pd.Series:
    column, sheet = rows.sheet.columns[name], rows.sheet
    parsed = rows.gaps.apply(name, column, rows.numbers.read(column))
    if (is_text := parsed.wrong | parsed.marked).any():
        return sheet.cells(name).mask(np.isnan(parsed.values) & ~is_text)
    values, doubts = rows.gaps.readings(name, column, parsed, sheet.lines)
    reject_doubts(doubts, rows.numbers.decimal)
    return pd.Series(values)
