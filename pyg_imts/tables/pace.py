"""The times at which a table's next rows will come."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from pyg_imts.data.times import as_dates
from pyg_imts.tables.regular import MONTH, mean_spacing
from pyg_imts.tables.timed_rows import TimedRows
from pyg_imts.tables.timeline import SECONDS_A_DAY, Timeline

_WEEK = 7 * SECONDS_A_DAY
_FEWEST_WEEKS, _KEPT, _NEARLY_ALL = 3, 0.7, 0.95
_MONTHLY = 0.1  # How far a calendar's months, or quarters, may be from the average one.
_LAST_DAY = 30


@dataclass
class Pace:
    """
    Attributes:
        step: The mean time from row to row, in seconds or the times' own numbers.
        months: The calendar months from row to row, or zero.
        day: Of such rows, the days since the first of the month. A shorter month gives its last.
        timetable: The seconds of the week that have rows, if others never do, such as weekends.
        is_local: Rows keep to the local clock when that changes.
    """

    step: float
    months: int
    day: int
    timetable: np.ndarray
    is_local: bool

    @classmethod
    def fit(cls, rows: TimedRows, timeline: Timeline) -> Self:
        step, local = mean_spacing(rows.spacings), rows.clocks[:, 1]
        if timeline.kind != "dates":
            return cls(step, 0, 0, np.zeros(0), False)
        step = round(step) if step >= 1 and not (local % 1).any() else step
        months = round(step / MONTH)
        if months and abs(step / months / MONTH - 1) < _MONTHLY:
            dates = as_dates(local)
            usual = np.bincount(dates.day).argmax()
            for day, fits in ((_LAST_DAY, dates.is_month_end), (usual - 1, dates.day == usual)):
                if fits.mean() > _KEPT:
                    return cls(months * MONTH, months, int(day), np.zeros(0), True)
        if len(timetable := _timetable(local, rows.is_first)):
            return cls(_WEEK / len(timetable), 0, 0, timetable, True)
        drifts = [np.count_nonzero(np.diff(clock) % step) for clock in rows.clocks.T]
        is_local = step % SECONDS_A_DAY == 0 and drifts[1] <= drifts[0]
        return cls(step, 0, 0, np.zeros(0), bool(is_local or drifts[1] < drifts[0]))

    def following(self, clocks: np.ndarray, count: int, timezone: str | None) -> np.ndarray:
        """`[O, count, 2]`: the clocks of the rows that follow each of `clocks`."""
        steps, (elapsed, local) = np.arange(1, count + 1), clocks.T[..., None]
        if self.months:
            days, time_of_day = np.divmod(local, SECONDS_A_DAY)
            month = days.astype("datetime64[D]").astype("datetime64[M]") + self.months * steps
            first, after = (each.astype("datetime64[D]").astype(int) for each in (month, month + 1))
            ahead = np.minimum(first + self.day, after - 1) * SECONDS_A_DAY + time_of_day - local
        elif len(self.timetable):
            place = self.timetable.searchsorted(local % _WEEK, "right") + steps - 1
            weeks, slot = np.divmod(place, len(self.timetable))
            ahead = weeks * _WEEK + self.timetable[slot] - local % _WEEK
        else:
            ahead = steps * self.step
        found = np.stack([elapsed + ahead, local + ahead], -1)
        if timezone is not None:
            _reconcile(found.reshape(-1, 2), timezone, self.is_local)
        return found

    def reach(self, count: int) -> float:
        """The longest time that so many rows can take."""
        if not len(slots := self.timetable):
            return count * self.step
        weeks, slot = np.divmod(np.arange(len(slots)) + count, len(slots))
        return float((weeks * _WEEK + slots[slot] - slots).max())

    def rows_in(self, duration: float) -> int:
        """The rows that cover it. A year has twelve months, whether of 365 days or 366."""
        rows = duration / self.step
        return max(round(rows), 1) if self.months else math.ceil(rows * (1 - 1e-9))


def _reconcile(clocks: np.ndarray, timezone: str, is_local: bool) -> None:
    """Set one of the two clocks from the other, since the zone's offset may have changed."""
    times = as_dates(clocks[:, int(is_local)])
    if is_local:
        other = times.tz_localize(timezone, np.ones(len(times), bool), "shift_forward")
    else:
        other = times.tz_localize("UTC").tz_convert(timezone).tz_localize(None)
    clocks[:, int(not is_local)] = other.as_unit("us").asi8 / 1e6


def _timetable(local: np.ndarray, is_first: np.ndarray) -> np.ndarray:
    """The seconds of the week that nearly all rows keep to, unless those are evenly spaced."""
    weeks = (local[np.roll(is_first, -1)] - local[is_first]).sum() / _WEEK
    slots, counts = np.unique(local % _WEEK, return_counts=True)
    is_usual = counts >= _KEPT * math.floor(weeks) / 2
    slots, counts = slots[is_usual], counts[is_usual]
    is_kept = counts.sum() >= max(_NEARLY_ALL * len(local), _KEPT * weeks * len(slots))
    if weeks < _FEWEST_WEEKS - 0.5 or not is_kept:
        return slots[:0]
    waits = np.diff(slots, append=slots[0] + _WEEK)
    # A slot or two can be absent by chance, which a weekend or a night is not.
    is_closed = waits[waits > waits.min()].sum() > _WEEK / 8
    return slots if is_closed and is_usual.mean() > _KEPT else slots[:0]
