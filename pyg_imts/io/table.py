"""The readings of one or several files as a frame, and the way from the frame back into them."""

import copy
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pyg_imts.data.columns import fold
from pyg_imts.io.arrangement import Arrangement, Source
from pyg_imts.io.atomic import StrPath
from pyg_imts.io.formats.arrow_column import ArrowColumn
from pyg_imts.io.names import among, unique_names
from pyg_imts.io.numbers import round_fills
from pyg_imts.io.options import Precedent
from pyg_imts.io.output import write_sheets
from pyg_imts.io.rows import ParsedRows
from pyg_imts.io.sheet import Aside, FileColumn, Sheet, matching, strings
from pyg_imts.tables.vocabulary import is_state

_NOT_AS_DATES = r"^\d+(\.0)?$|:\d\d[.,]\d{7}|[A-Z][SDE]T\b| - "
"""A number stays one, and a date would lose nanoseconds, a zone's name or a span's end."""


class Table:
    """What `read_table` returns.

    Attributes:
        frame: The readings as float64, NaN where missing, oldest row first.
        rows_in_file: The rows of data that were read, before any even grid.
        is_regridded: Whether such a grid was asked for.
    """

    def __init__(
        self, arrangement: Arrangement, rows_in_file: int | None = None, words: Collection[str] = ()
    ) -> None:
        self._arrangement, self._sources = arrangement, arrangement.sources
        self.rows_in_file = rows_in_file or sum(len(source.row) for source in self._sources)
        self.is_regridded, self._worded = rows_in_file is not None, set(words)
        self._columns = [
            [n for n in s.rows.sheet.names if n in s.rows.readings or n in self._worded]
            for s in self._sources
        ]
        position: dict[Hashable, int] = {}
        self._places = [
            np.array(
                [[position.setdefault(label, len(position)) for label in each] for each in own]
            )
            for own in arrangement.labels(self._columns)
        ]
        self.frame = self._spread(pd.Index(list(position)))
        self._replaced: dict[tuple[int, str], np.ndarray] = {}

    @property
    def time_columns(self) -> list[str]:
        """The columns that gave the time. Without any, the rows count as even steps."""
        return self._joined(lambda rows: rows.clock.names)

    @property
    def sensor_columns(self) -> list[str]:
        return self._joined(lambda rows: rows.sensor)

    @property
    def record_columns(self) -> list[str]:
        return self._joined(lambda rows: rows.record)

    @property
    def text_columns(self) -> list[str]:
        """The columns that pass through as text."""
        return [name for name in self._joined(lambda rows: rows.texts) if name not in self._worded]

    @property
    def other_columns(self) -> dict[str, str]:
        """The rest that pass through: each an id, a counter, a flag, a time, or ignored."""
        pairs = (pair for source in self._sources for pair in source.rows.passed.items())
        skipped = self._worded.union(self.text_columns)
        return {name: role for name, role in pairs if name not in skipped}

    @property
    def missing_codes(self) -> Counter[str]:
        """The number of cells that were taken for gaps, by each code or word that they hold."""
        return sum((source.rows.gaps.counts for source in self._sources), Counter())

    @property
    def is_aligned(self) -> bool:
        """Whether the stations' clocks differ, so that a row's time is not that of all."""
        return self._arrangement.is_aligned

    @property
    def units(self) -> dict[Hashable, str]:
        """By column of `frame`, for those that a row of units describes."""
        return {
            self.frame.columns[place]: unit
            for source, name, places in self._cells()
            if (unit := source.rows.sheet.units.get(name))
            for place in places
        }

    @property
    def states(self) -> list[str]:
        """The `text_columns` that hold a few recurring words, in most rows."""

        def holds_states(source: Source, name: str) -> bool:
            if name in source.rows.passed or source.rows.sheet.columns[name].is_opaque:
                return False
            cells = _words(source.rows, name)
            if not cells.count() > len(cells) / 3:
                return False
            return is_state(cells) and bool((cells.groupby(source.owner).nunique() > 1).any())

        found = {n for s in self._sources for n in s.rows.texts if holds_states(s, n)}
        return [name for name in self.text_columns if name in found]

    def with_words(self, names: Iterable[Any]) -> "Table":
        """With the file's columns of these `names` in `frame` as text, so that they are filled."""
        candidates = self._joined(lambda rows: [*rows.readings, *rows.texts, *rows.passed])
        words = among(map(str, names), candidates)
        before = self.rows_in_file if self.is_regridded else None
        return Table(self._arrangement, before, words) if words else self

    def replacing(self, cells: pd.DataFrame) -> "Table":
        """A copy that, when it writes, takes the readings that `cells` marks for gaps."""
        table = copy.copy(self)
        table._replaced = {
            (id(source.rows), name): marks.astype(bool)
            for source, columns in self._in_file_order(cells)
            for name, marks in columns.items()
        }
        return table

    def columns_named(self, names: Iterable[Any]) -> list[Any]:
        """The labels that `names` mean as columns, sensors or variables. An unknown one stays."""
        labels, aliases = self.frame.columns.tolist(), {}
        for source, name, places in self._cells():
            for ids, place in zip(source.stations, places, strict=True):
                aliases[labels[place]] = _parts(labels[place]) | _parts((name, *ids))

        def named(name: Any) -> list[Any]:
            exact = [label for label in labels if label == name]
            return exact or [label for label in labels if _parts(name) <= aliases[label]]

        return [label for name in names for label in named(name) or [name]]

    def precedent(self) -> Precedent:
        """What a saved model should remember of how the files were read."""
        first = self._sources[0].rows
        return Precedent(
            na=self._joined(lambda rows: rows.gaps.as_options()),
            ignore=[name for name, role in self.other_columns.items() if role == "ignored"],
            sensor=self.sensor_columns,
            record=self.record_columns,
            passed=[*self.other_columns, *self.text_columns],
            time_parts=first.clock.parts,
            order=first.clock.order,
            words=sorted(self._worded),
            columns=self._joined(lambda rows: rows.readings),
        )

    def write(self, values: pd.DataFrame, path: StrPath) -> None:
        """Write the input with its gaps taken from `values`, which is shaped like `frame`.

        For several files, `path` is a folder, in which each gets its own name again.
        """
        self._write(self.filled(values), path)

    def write_intervals(self, lower: pd.DataFrame, upper: pd.DataFrame, path: StrPath) -> None:
        """Write the input's rows with `<name>_lower` and `<name>_upper` for each reading column."""
        self._write(self.intervals(lower, upper), path)

    def write_mask(self, values: pd.DataFrame, path: StrPath) -> None:
        """Write the input's rows with 1 in each gap that `values` fills, and 0 in the other cells.

        A reading that is replaced gets 2.
        """
        self._write(self.mask(values), path)

    def write_flags(self, flags: pd.DataFrame, path: StrPath) -> None:
        """Write the input's rows with the text of `flags`, or nothing, for each reading."""
        codes, words = pd.factorize(flags.to_numpy(object).ravel())

        def marks(rows: ParsedRows, _: str, cells: np.ndarray) -> FileColumn:
            whole = np.full(len(rows.whole), -1)
            whole[rows.kept] = cells
            return ArrowColumn(pa.array(words, pa.string()).take(pa.array(whole, mask=whole < 0)))

        numbered = pd.DataFrame(codes.reshape(flags.shape), flags.index, flags.columns)
        sheets = self._beside({"": numbered}, marks)
        self._write([replace(sheet, readings=frozenset()) for sheet in sheets], path)

    def filled(self, values: pd.DataFrame) -> list[Sheet]:
        sheets = []
        for source, new in self._in_file_order(values):
            columns = {name: self._put(source.rows, name, cells) for name, cells in new.items()}
            sheet = self._described(source.rows)
            sheets.append(replace(sheet, columns={**sheet.columns, **columns}))
        return sheets

    def intervals(self, lower: pd.DataFrame, upper: pd.DataFrame) -> list[Sheet]:
        return self._beside({"_lower": lower, "_upper": upper}, self._put)

    def mask(self, values: pd.DataFrame) -> list[Sheet]:
        def marks(rows: ParsedRows, name: str, cells: np.ndarray) -> FileColumn:
            whole = np.zeros(len(rows.whole))
            whole[rows.kept] = pd.notna(cells) & ~self._is_read(rows, name)
            whole[rows.kept[self._is_replaced(rows, name)]] = 2
            return ArrowColumn(pa.array(whole))

        return self._beside({"": values}, marks)

    def _joined(self, names: Callable[[ParsedRows], Iterable[str]]) -> list[str]:
        return list(dict.fromkeys(name for s in self._sources for name in names(s.rows)))

    def _cells(self) -> Iterator[tuple[Source, str, np.ndarray]]:
        """Each file's columns that are in the frame, with their positions there by station."""
        for source, names, places in zip(self._sources, self._columns, self._places, strict=True):
            yield from ((source, *pair) for pair in zip(names, places.T, strict=True))

    def _spread(self, labels: pd.Index) -> pd.DataFrame:
        index = self._arrangement.index
        values, words = np.full((len(labels), len(index)), np.nan), dict[int, np.ndarray]()
        for source, name, places in self._cells():
            if name in self._worded:
                cells = _words(source.rows, name).to_numpy()
                for station, place in enumerate(places):
                    column = words.setdefault(place, np.full(len(index), np.nan, object))
                    column[source.row[source.owner == station]] = cells[source.owner == station]
            elif len(places) == 1:
                values[places[0]][source.span] = source.rows.readings[name]
            else:
                values[places[source.owner], source.row] = source.rows.readings[name]
        labels = labels.set_names(["sensor", "variable"]) if labels.nlevels == 2 else labels
        frame = pd.DataFrame(values.T, index, labels, copy=False)
        for place, column in words.items():
            frame.isetitem(place, column)
        return frame

    def _in_file_order(
        self, values: pd.DataFrame
    ) -> Iterator[tuple[Source, dict[str, np.ndarray]]]:
        if not (
            values.index.equals(self.frame.index) and values.columns.equals(self.frame.columns)
        ):
            raise ValueError("the values must have the index and columns of the table's frame")
        numbers = None if self._worded else values.to_numpy(float, na_value=np.nan).T
        for source, names, places in zip(self._sources, self._columns, self._places, strict=True):
            columns = {}
            for name, own in zip(names, places.T, strict=True):
                if numbers is not None and len(own) == 1:
                    columns[name] = numbers[own[0]][source.span]
                else:
                    block = values.iloc[:, own].to_numpy(object if name in self._worded else float)
                    columns[name] = block[source.row, source.owner]
            yield source, columns

    def _is_read(self, rows: ParsedRows, name: str) -> np.ndarray:
        cells = _words(rows, name).to_numpy() if name in self._worded else rows.readings[name]
        return pd.notna(cells)

    def _is_replaced(self, rows: ParsedRows, name: str) -> np.ndarray:
        is_marked = self._replaced.get((id(rows), name))
        if is_marked is None:
            return np.zeros(len(rows.kept), dtype=bool)
        return is_marked & self._is_read(rows, name)

    def _put(self, rows: ParsedRows, name: str, new: np.ndarray) -> FileColumn:
        """The file's column, with its gaps taken from `new`."""
        column, gaps = rows.whole.columns[name], np.flatnonzero(~self._is_read(rows, name))
        replaced = np.flatnonzero(self._is_replaced(rows, name))
        if not len(gaps := np.sort(np.append(gaps[pd.notna(new[gaps])], replaced))):
            return column
        if name in self._worded:
            words = ("" if pd.isna(word) else str(word) for word in new[gaps])
            return column.with_text(rows.kept[gaps], strings(words))
        old = self._extent(rows, name)
        fills = round_fills(new[gaps], np.fmin.reduce(old), np.fmax.reduce(old))
        return column.with_numbers(rows.kept[gaps], fills, rows.numbers.decimal)

    def _extent(self, rows: ParsedRows, name: str) -> np.ndarray:
        """The readings whose range says how many digits a new number needs."""
        return rows.readings[name]

    def _described(self, rows: ParsedRows) -> Sheet:
        """The file's table, with what a format that has types needs to know of it."""
        dates, column = {}, rows.sheet.columns[rows.clock.parts.get("date", rows.sheet.names[0])]
        is_spelled = [*rows.clock.parts] == ["date"] and not isinstance(column, ArrowColumn)
        if is_spelled and not matching(column.text, _NOT_AS_DATES).any():
            times = pd.Series(rows.times, rows.kept).reindex(range(len(rows.whole)))
            dates = {rows.clock.names[0]: pd.Index(times)}
        readings = frozenset(rows.readings) - self._worded
        return replace(rows.whole, decimal=rows.numbers.decimal, readings=readings, dates=dates)

    def _beside(
        self,
        frames: dict[str, pd.DataFrame],
        make: Callable[[ParsedRows, str, np.ndarray], FileColumn],
    ) -> list[Sheet]:
        """The input's rows with each reading column replaced by one for each of `frames`."""
        sheets = []
        for parts in zip(*map(self._in_file_order, frames.values()), strict=True):
            rows = parts[0][0].rows
            sheet, entries = self._described(rows), []
            for name, column in sheet.columns.items():
                if name not in parts[0][1]:
                    entries.append((name, sheet.labels[name], column))
                    continue
                for suffix, (_, new) in zip(frames, parts, strict=True):
                    entries.append((name, name + suffix, make(rows, name, new[name])))
            old, labels, columns = zip(*entries, strict=True)
            names = unique_names(labels)
            origin = dict(zip(names, old, strict=True))
            sheets.append(
                Sheet(
                    dict(zip(names, columns, strict=True)),
                    dict(zip(names, labels, strict=True)),
                    sheet.lines,
                    [Aside(0, list(labels))] * sheet.starts_file,
                    unused=frozenset(name for name in names if origin[name] in sheet.unused),
                    dialect=sheet.dialect,
                    decimal=sheet.decimal,
                    readings=frozenset(name for name in names if origin[name] in sheet.readings),
                    dates={n: sheet.dates[origin[n]] for n in names if origin[n] in sheet.dates},
                )
            )
        return sheets

    def _write(self, sheets: list[Sheet], path: StrPath) -> None:
        write_sheets(sheets, [source.path for source in self._sources], path)


def _words(rows: ParsedRows, name: str) -> pd.Series:
    text = rows.sheet.cells(name)
    return text.mask(text.str.lower().isin(rows.gaps.missing_words(name))).astype(object)


def _parts(label: Any) -> set[str]:
    return {fold(str(part)) for part in (label if isinstance(label, tuple) else [label])}
