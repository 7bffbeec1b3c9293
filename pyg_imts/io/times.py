"""One cell's text to a time. Unlike pandas' parser, this never guesses the order of a date."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_PART = rf"0?[1-9]|[1-3]\d|(?:{'|'.join(_MONTHS)})[a-z]*"
CLOCK = re.compile(
    r"(?P<hour>\d{1,3})(?::|\.(?=\d\d\.))(?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?P<half>[ap]m)?",
    re.IGNORECASE,
)
DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<a>\d{{4}}|{_PART})(?P<mark>[-/. ]) ?(?P<b>{_PART})[-/., ]+(?P<c>\d{{4}}|\d\d?)"
    r"(?:[t,_ ]+(?P<clock>\d[\d:.,]*\s*(?:[ap]m)?)"
    r"\s*(?P<utc>z|utc|gmt)?(?P<offset>[-+][\d:]+)?)?",
    re.IGNORECASE,
)
_COMPACT = re.compile(r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:[T ]?(\d\d)(\d\d)?(\d\d)?(Z)?)?")
_YEAR_MONTH = re.compile(r"\d{4}[-/](0[1-9]|1[0-2])")


def is_date(text: str, *, compact: bool = False) -> bool:
    """Whether `text` is shaped like a date; `compact` admits 20240131, which is also a number."""
    patterns = (DATE, _YEAR_MONTH, _COMPACT) if compact else (DATE, _YEAR_MONTH)
    return any(pattern.fullmatch(text) for pattern in patterns)


def find_day_first(texts: Iterable[str]) -> bool | None:
    """The order of day and month that the first telling date shows."""
    for text in texts:
        if match := re.match(r"(?:[A-Za-z]+,? )?(\d\d?)([-/. ]) ?(\d\d?)[-/. ]+(\d+)", text):
            first, mark, second, year = match.groups()
            if int(second) > 12:
                return False
            # 24/01/31 may also start with its year; no country writes month.day.year.
            if mark == "." or (int(first) > 12 and len(year) == 4):
                return True
    return None


def parse_clock(text: str) -> timedelta:
    if not (match := CLOCK.fullmatch(text)):
        raise ValueError("is not a time of day")
    hour, minute = int(match["hour"]), int(match["minute"])
    second = float((match["second"] or "0").replace(",", "."))
    if minute > 59 or second >= 61 or (match["half"] and hour > 12):
        raise ValueError("is not a time of day")
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].lower() == "pm")
    return timedelta(hours=hour, minutes=minute, seconds=second)


def parse_date(text: str, day_first: bool | None) -> datetime:
    """Parse a date with an optional time and offset. An error's message continues `text`."""
    if text[4:5] == "-":
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
    if compact := _COMPACT.fullmatch(text):
        text = "{}-{}-{} {}:{}:{}".format(*compact.groups("00")) + (compact[7] or "")
    if not (match := DATE.fullmatch(f"{text}-01" if _YEAR_MONTH.fullmatch(text) else text)):
        raise ValueError("is not a date; correct it, or name the time column with --time")
    a, b, c = match["a"], match["b"], match["c"]
    hint = ""
    if a.isdigit() and len(a) == 4:
        year, month, day = a, b, c
    elif a.isalpha() or b.isalpha():
        year, month, day = (c, a, b) if a.isalpha() else (c, b, a)
    elif day_first is None and int(a) != int(b):
        raise ValueError("does not show the order of its parts; pass --day-first or --month-first")
    else:
        year, month, day = (c, b, a) if day_first else (c, a, b)
        hint = " (--day-first or --month-first sets the order)"
    try:
        century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
        number = _MONTHS.index(month[:3].lower()) + 1 if month.isalpha() else int(month)
        zone = re.sub(r"^([-+])(\d)(?=:|$)", r"\g<1>0\2", match["offset"] or "")
        zone = zone or ("Z" if match["utc"] else "")
        midnight = datetime.fromisoformat(f"{century + int(year)}-{number:02}-{day:0>2}T00{zone}")
        clock = re.sub(r"^(\d\d?)(?:\.(\d\d))?(?![\d:.])", r"\1:\2", match["clock"] or "0")
        elapsed = parse_clock(re.sub(r":(?!\d)", ":00", clock))
    except ValueError:
        raise ValueError(f"is not a valid date and time{hint}") from None
    if elapsed > timedelta(days=1):  # 24:00 itself is a common way to end a day
        raise ValueError("is not a valid date and time")
    return midnight + elapsed
