"""Find the columns that hold a table's time, and read them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime

from pyg_imts.io.grid import cell_error
from pyg_imts.io.header import find_column
from pyg_imts.io.numbers import NUMBER
from pyg_imts.io.times import CLOCK, find_day_first, is_date, parse_clock, parse_date

_PARTS = ("year", "month", "day", "hour", "minute", "second")
CALENDAR = frozenset([*_PARTS, "week", "weekday", "dayofweek", "doy"])
_TIME_NAME = re.compile(
    r"(date|time|date[ _]?time|time[ _]?stamp|epoch|elapsed|seconds|datum|zeit)"
    r"([ _](utc|local|s|ms|sec|min|h)| ?[(\[].*)?",
    re.IGNORECASE,
)
_MIDNIGHT = re.compile(r"[T ]0?0:00(:00(\.0+)?)?$")  # how exports often pad a bare date
_ODD_DATE = re.compile(r"\d{4}\D\d\d?\D\d\d?(?!\d)|.*\b\d\d?[-/. ]+\w+[-/., ]+\d{4}\b|.* \d\d:\d\d")


class TimeColumns:
    """Reads each row's time: a datetime, or a float for numbers and bare clock times.

    Args:
        samples: A few filled cells of every column, by name.
        chosen: The columns that the user named, if any.
    """

    def __init__(
        self, samples: Mapping[str, list[str]], chosen: Sequence[str], day_first: bool | None
    ) -> None:
        names = [find_column(name, list(samples), "--time") for name in chosen]
        dates = [
            name
            for name in names or samples
            if _mostly(
                is_date(t, compact=bool(names or _TIME_NAME.fullmatch(name))) for t in samples[name]
            )
        ]
        clocks = [n for n in names or samples if _mostly(map(CLOCK.fullmatch, samples[n]))]
        # 10.05.00 is shaped like both; beside a date it is the time of day.
        dates = [name for name in dates if name not in clocks] or dates[:1]
        clocks = [name for name in clocks if name not in dates]
        parts = [n for part in _PARTS for n in names or samples if n.lower() == part]
        self._from_parts = not dates and [n.lower() for n in parts[:3]] == list(_PARTS[:3])
        if self._from_parts:
            found = parts[:3] + (clocks[:1] or parts[3:])
        elif dates:
            if len(dates) > 1:
                raise ValueError(f"the columns {dates} all hold dates; choose one with --time")
            days = [_MIDNIGHT.sub("", text) if clocks else text for text in samples[dates[0]]]
            has_clock = any(re.search(r"\d[T ]\d\d?[:.]\d", text) for text in days)
            hours = [n for n in parts if n.lower() in _PARTS[3:] and n not in dates]
            found = dates + ([] if has_clock else clocks[:1] or hours)
        else:
            # Dates in an unknown spelling must stop the run, not pass for a column of notes.
            likely = [
                name
                for name, texts in samples.items()
                if _TIME_NAME.fullmatch(name) or _mostly(map(_ODD_DATE.match, texts))
            ]
            found = (names or clocks or likely)[:1]
        self.names = found + [name for name in names if name not in found]
        self.day_first = day_first
        self.is_clock = not dates and len(self.names) == 1 and self.names[0] in clocks
        self.is_number = not (dates or self.is_clock or len(self.names) > 1)
        self._has_offset: bool | None = None

    def parse(self, line: int, cells: Sequence[str]) -> datetime | float:
        """The time in one row's time cells. Times with an offset come back in UTC."""
        count = 3 if self._from_parts else 1
        whole = cells
        if len(cells) > 1:
            whole = [_MIDNIGHT.sub("", cell).removesuffix(".0") for cell in cells]
        clock = ":".join(f"{cell:0>2}" for cell in whole[count:] if cell)
        text = f"{'-'.join(whole[:count])} {clock}".strip()
        try:
            if not all(cells):
                raise ValueError("lacks a time, but the row has readings")
            return self._parse(text)
        except ValueError as error:
            raise cell_error(line, " + ".join(self.names), text, str(error)) from None

    def _parse(self, text: str) -> datetime | float:
        if self.is_clock:
            return parse_clock(text).total_seconds()
        if self.is_number:
            if not re.fullmatch(NUMBER, text) or len(re.findall("[.,]", text)) > 1:
                raise ValueError("is not a time; correct it, or name the time column with --time")
            return float(text.replace(",", "."))
        if self.day_first is None:
            self.day_first = find_day_first([text])
        time = parse_date(text, self.day_first)
        has_offset = time.tzinfo is not None
        if self._has_offset not in (None, has_offset):
            raise ValueError("cannot be placed: only some of the times have a UTC offset")
        self._has_offset = has_offset
        return time.astimezone(UTC) if has_offset else time


def _mostly(matches: Iterable[object]) -> bool:
    found = [bool(match) for match in matches]
    return 2 * sum(found) > len(found)
