"""Fill delimited text one line at a time, by the rules that a whole file is read with."""

import re
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from pyg_imts.io.codes import CODES, judge
from pyg_imts.io.formats.separator import dialect_of
from pyg_imts.io.formats.text import TextGrid
from pyg_imts.io.formats.text_column import TextColumn, join_fields
from pyg_imts.io.gaps import Doubt, GapRules, NaRule, reject_doubts, reject_unmatched
from pyg_imts.io.header import is_comment
from pyg_imts.io.layout import TableLayout
from pyg_imts.io.names import among, listed
from pyg_imts.io.numbers import as_float, find_decimal, round_fills
from pyg_imts.io.options import Precedent, ReadOptions
from pyg_imts.io.row_pattern import LOOKED_AT, MOST_LINES_ABOVE, RowPattern
from pyg_imts.io.rows import ParsedRows, read_rows
from pyg_imts.io.shapes import MISSING, VALUES, cell_shape
from pyg_imts.io.sheet import TEXT, Dialect, spell_numbers, strings
from pyg_imts.io.times.cells import possible_orders
from pyg_imts.io.times.names import mentions_time

FillRow = Callable[[pd.Series], pd.Series | None]
_ENOUGH_HISTORY, _STRANGERS = 20, 10


def fill_lines(
    lines: Iterable[str], fill: FillRow, words: Collection[str] = (), **options: Any
) -> Iterator[str]:
    """Yield each line of a wide table with the changes that `fill` makes, before the next.

    `fill` gets each row as a Series named by its time: floats, and text in the columns `words`.
    If it gives None, the line is passed over. Lines keep their own line ends.
    The options are those of `read_table`.
    """
    reading = ReadOptions.of(**options)
    precedent = replace(reading.precedent, words=[*reading.precedent.words, *words])
    reading, head, filler = replace(reading, precedent=precedent), [], None
    for number, line in enumerate(lines, 1):
        if not line.isascii() and re.search("[\udc80-\udcff]", line):
            raise ValueError(f"line {number} is not UTF-8; convert the input, as iconv does")
        if filler is None:
            head.append(line.lstrip("\ufeff").rstrip("\r\n"))
            filler = _begun(head, reading)
            if filler is None:
                _reject_strangers(head, precedent)
        if (text := line if filler is None else filler(number, line, fill)) is not None:
            yield text
    if not any(map(str.strip, head)):
        raise ValueError("the input is empty")
    if filler is None:
        _reject_strangers(head, precedent, has_ended=True)


class LineFiller:
    """Takes each column's role from the first row, and remembers the range of its readings."""

    def __init__(self, layout: TableLayout, rows: ParsedRows, precedent: Precedent) -> None:
        self.rows = rows
        self.words = words = among(precedent.words, rows.texts)
        self.dialect = rows.sheet.dialect or Dialect()
        field = {name: position for position, name in enumerate(rows.sheet.columns)}
        self.names, self.width = list(rows.readings), len(field)
        self.time_fields = [field[name] for name in rows.clock.names]
        self.fields = np.array([field[name] for name in self.names], int)
        # A gap in the first row does not show that numbers belong there.
        numbered = sorted(
            {*layout.pattern.numbers, *self.fields[self.fields < layout.pattern.width].tolist()}
        )
        self.layout = replace(layout, pattern=replace(layout.pattern, numbers=numbered))
        self.word_fields = [field[name] for name in words]
        unknown = (
            [] if precedent.columns else [n for n in rows.texts if n not in (*words, *rows.passed)]
        )
        self.text_fields = {field[name]: name for name in unknown}
        said = (as_float(rule.value) for rule in rows.gaps.rules)
        self.watched = np.array([*CODES, *(value for value in said if value is not None)])
        self.index = pd.Index([*self.names, *words])
        self.low, self.high = np.full(len(self.names), np.inf), np.full(len(self.names), -np.inf)
        self.count, self.recent = 0, deque[tuple[int, list[str]]](maxlen=5)

    def __call__(self, number: int, line: str, fill: FillRow) -> str | None:
        text = line.lstrip("\ufeff").rstrip("\r\n")
        fields = TextGrid(text.encode(), self.dialect, number).fields(0)
        row = fields.text.to_pylist()
        is_untimed = bool(self.time_fields) and all(cell.lower() in MISSING for cell in row)
        if (
            is_untimed
            or self.layout.is_aside(row)
            or (any(row) and self.layout.pattern.is_footer(row))
        ):
            return line
        self.layout.check_width(row, number)
        row += [""] * (self.width - len(row))
        values, words = self._readings(number, row), self._words(row)
        filled = fill(
            pd.Series(
                [*values, *words] if words else values, self.index, name=self._time(number, row)
            )
        )
        if filled is None:
            return None
        if not filled.index.equals(self.index):
            filled = filled.reindex(self.index)
        numbers, new_words = np.split(filled.to_numpy(), [len(values)])
        new = numbers.astype(float)
        gaps = np.flatnonzero((new != values) & ~(np.isnan(new) & np.isnan(values)))
        rounded = round_fills(new[gaps], self.low[gaps], self.high[gaps])
        spelled = spell_numbers(rounded, self.rows.numbers.decimal).to_pylist()
        fills = dict(zip(self.fields[gaps].tolist(), spelled, strict=True))
        for field, old, word in zip(self.word_fields, words, new_words, strict=True):
            old, word = ("" if pd.isna(each) else str(each) for each in (old, word))
            fills |= {field: word} if word != old else {}
        if not fills:
            return line
        cells = fields.fields.to_pylist()
        fields = replace(fields, fields=strings(cells + [""] * (max(fills) + 1 - len(cells))))
        cells = fields.with_text(np.array([*fills]), strings(fills.values())).fields.to_pylist()
        return join_fields(cells, self.dialect.separator) + line[len(line.rstrip("\r\n")) :]

    def _time(self, line: int, row: list[str]) -> pd.Timestamp | float | None:
        if not self.time_fields:
            return None
        clock, cells = self.rows.clock, [row[field] for field in self.time_fields]
        if clock.order is None and possible_orders(cells[0]):
            self.recent.append((line, cells))
            clock.settle_order(self.recent)
        time = clock.parse(line, cells)
        return pd.Timestamp(time) if isinstance(time, datetime) else time

    def _words(self, row: list[str]) -> list[Any]:
        return [
            np.nan if row[field].lower() in self.rows.gaps.missing_words(name) else row[field]
            for name, field in zip(self.words, self.word_fields, strict=True)
        ]

    def _readings(self, line: int, row: list[str]) -> np.ndarray:
        numbers, cells = self.rows.numbers, [row[field] for field in self.fields]
        if numbers.decimal is None and any("." in cell or "," in cell for cell in cells):
            pairs = zip(cells, self.names, strict=True)
            columns = (
                pd.Series(cell, [line], TEXT, name) for cell, name in pairs if not cell.isdigit()
            )
            numbers.decimal = find_decimal(columns, self.dialect.separator) or "."
        values, wrong, marked = numbers.parse(strings(cells))
        values, doubts = values.copy(), self._late_numbers(row)
        is_odd = wrong | np.isin(values, self.watched) | (marked & bool(self.rows.gaps.rules))
        for i in np.flatnonzero(is_odd).tolist():
            name, column = self.names[i], TextColumn(strings(cells[i : i + 1]), ",")
            parsed = self.rows.gaps.apply(name, column, numbers.read(column))
            values[i] = parsed.values[0]
            if parsed.wrong[0]:
                doubts.append(Doubt(line, name, cells[i]))
            elif values[i] in CODES and values[i] not in self.rows.gaps.settled_codes(name):
                verdict = judge(values[i], 1, self.low[i], self.high[i])
                # With little history to go by, 999 is as likely a pressure as a code.
                if self.count < _ENOUGH_HISTORY and 0 < values[i] < 1000 and verdict == "doubtful":
                    continue
                doubts += [Doubt(line, name, cells[i], values[i])] * (verdict == "doubtful")
                values[i] = np.nan if verdict == "missing" else values[i]
        reject_doubts(doubts, numbers.decimal)
        self.low, self.high = np.fmin(self.low, values), np.fmax(self.high, values)
        self.count += 1
        return values

    def _late_numbers(self, row: list[str]) -> list[Doubt]:
        """A number in a column of text shows that the first row's word stood among readings."""
        sheet = self.rows.sheet
        late = (
            name for field, name in self.text_fields.items() if cell_shape(row[field]) == "number"
        )
        return [Doubt(sheet.lines[0], name, sheet.cells(name).iloc[0]) for name in late]


def _begun(head: list[str], options: ReadOptions) -> LineFiller | None:
    """A filler, if the last of the lines so far is the first row of data."""
    if len(head) > MOST_LINES_ABOVE:
        raise ValueError(f"no row of data is among the first {MOST_LINES_ABOVE:,} lines")
    filled, precedent = [line for line in head if line.strip()], options.precedent
    if not head[-1].strip():
        return None
    dialect = dialect_of([*filled[-5:], head[-1], head[-1]])
    grid = TextGrid("\n".join([*head, ""]).encode(), dialect)
    shapes = {cell_shape(cell) for cell in grid.row(len(grid) - 1)}
    is_blank = shapes == {"gap"} and len(filled) > 1
    if not is_blank and shapes.isdisjoint(VALUES):
        return None
    # A row of gaps shows nothing of the table, so the line above it has to.
    layout = TableLayout.of(grid, np.flatnonzero(grid.widths)[[-1 - is_blank]].tolist())
    layout = replace(layout, start=len(grid) - 1) if is_blank else layout
    if layout.start != len(grid) - 1 or not len(sheet := layout.cut(grid, has_end=False)):
        return None
    if is_blank and (precedent.time_parts or options.time or any(map(mentions_time, sheet.names))):
        return None
    # One line cannot show that it is data and not a preamble's, but the names above it can.
    names = among(precedent.columns, sheet.names) if precedent.columns else sheet.names
    if not names or not (precedent.columns or sheet.has_header):
        return None
    names = [name for name in names if not among(precedent.words, [name])]
    found = Counter(cell_shape(sheet.cells(name).iloc[0]) for name in names[:LOOKED_AT])
    signs_of_data = (layout.pattern.date is not None) + sheet.has_header
    if signs_of_data < 2 and found["word"] > found["number"] * signs_of_data:
        return None
    columns = (NaRule.parse(option, sheet.names).column for option in options.na)
    named = {o for o, c in zip(options.na, columns, strict=True) if c or "=" not in o.lstrip("<>=")}
    reject_unmatched(options.na, named, sheet.names)
    # Whether a code is a reading is left to the filler, which gathers a history.
    unjudged = [f"not:{code:.12g}" for code in CODES]
    lenient = replace(precedent, na=[*unjudged, *precedent.na])
    rows = read_rows(sheet, replace(options, precedent=lenient), finds_keys=False)
    rows = replace(rows, gaps=GapRules.of([*precedent.na, *options.na], sheet.names))
    return LineFiller(layout, rows, precedent)


def _reject_strangers(head: list[str], precedent: Precedent, has_ended: bool = False) -> None:
    """Rows of data under no header that fits must not pass for a long preamble."""
    lines = [line for line in head if line.strip()][1:][-(1 if has_ended else _STRANGERS) :]
    if lines and (has_ended or len(lines) == _STRANGERS):
        grid = TextGrid("\n".join(lines).encode(), dialect_of(lines))
        pattern = RowPattern.of(rows := [grid.row(row) for row in range(len(grid))])
        if all(
            pattern.fits(row) and not is_comment(row) and len(row) == pattern.width for row in rows
        ):
            wanted = f"names {listed(precedent.columns)}" if precedent.columns else "is a header"
            raise ValueError(f"the input has rows of data, but no line above them {wanted}")
