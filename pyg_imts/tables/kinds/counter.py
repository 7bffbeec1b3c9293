"""Columns that only rise until they are reset, such as a meter or a running total."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pyg_imts.tables.kinds.base import MIN_READINGS, Cells, Kind, Readings
from pyg_imts.tables.timed_rows import TimedRows
from pyg_imts.tables.timeline import SECONDS_A_DAY, Timeline

_WEEK, _MAX_SLOTS_A_DAY = 7 * SECONDS_A_DAY, 48
_MIN_RISES, _MAX_RESETS, _MAX_SLIPS = 12, 0.15, 0.003
_BETTER, _IDLE = 0.95, 0.002
_CAUSAL_REACH, _ROUNDING = 1.5, 1e-9
_BUSIEST = 4.0


@dataclass
class Counters(Kind):
    """The known rise across a gap is spread as the column usually rises at those times.

    Attributes:
        progress: `[columns, slots + 1]`, the usual rise since the start of the week.
        reset_time: The second of the day at which each starts again from zero, or NaN.
        is_monthly: Whether it does so only on the first of a month.
        lowest: Each column's lowest reading.
        rollover: The value at which each starts again from zero, or infinity.
    """

    name, argument = "counter", "counters"
    has_limits = False

    progress: np.ndarray
    reset_time: np.ndarray
    is_monthly: np.ndarray
    lowest: np.ndarray
    rollover: np.ndarray

    @staticmethod
    def recognises(readings: Readings) -> bool:
        values, earlier, later = readings
        if len(values) < MIN_READINGS or not Counters.allows(readings):
            return False
        return len(np.unique(later[later > earlier])) >= _MIN_RISES

    @classmethod
    def allows(cls, readings: Readings) -> bool:
        """Its few falls go most of the way to zero."""
        values, earlier, later = readings
        rises, falls = (later > earlier).sum(), later < earlier
        slips = (falls & (later > earlier / 2)).sum()
        return bool(
            (values >= 0).all()
            and falls.sum() <= _MAX_RESETS * rises
            and slips <= _MAX_SLIPS * rises + (falls.sum() - slips) / 10
        )

    @classmethod
    def fit(cls, columns: np.ndarray, rows: TimedRows, timeline: Timeline) -> Self:
        slots = int(np.clip(timeline.steps_a_day, 1, _MAX_SLOTS_A_DAY))
        record, progress, resets = rows.is_first.cumsum(), [], []
        for column in rows.values.T:
            seen = ~np.isnan(column)
            rise, span = np.diff(column[seen]), np.diff(rows.clocks[seen, 0])
            end = rows.clocks[seen, 1][1:]
            follows = (np.diff(record[seen]) == 0) & (span > 0)
            rose, is_dated = follows & (rise >= 0), timeline.kind == "dates"
            rates = _usual_rates(rise[rose], span[rose], end[rose], slots, is_dated)
            progress.append(np.append(0, rates.cumsum()) * _WEEK / len(rates))
            brief = follows & (span < 1.5 * timeline.step) & is_dated
            resets.append(_regular_reset(end[brief], rise[brief] < 0))
        highest = np.fmax.reduce(rows.values, initial=1.0)
        full = np.minimum(10 ** np.ceil(np.log10(highest)), 256 ** np.ceil(np.log2(highest) / 8))
        has_fallen = (rows.values < np.fmax.accumulate(rows.values) / 2).any(0)
        rollover = np.where(has_fallen & (highest > 0.95 * full), full, np.inf)
        reset_time, is_monthly = map(np.array, zip(*resets, strict=True))
        lowest = np.fmin.reduce(rows.values)
        return cls(columns, np.array(progress), reset_time, is_monthly, lowest, rollover)

    def course(self, cells: Cells) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The fills, and the least and the most that each cell could hold.

        A causal fill stays at the last reading, since any more could pass the next one.
        """
        before, after, gone, left = self._sides(cells)
        fell = after < before
        rolled = fell & (after + self.rollover - before < 3 * (gone + left))
        after = np.where(rolled, after + self.rollover, after)
        with np.errstate(invalid="ignore", divide="ignore"):
            fills = before + (after - before) * np.nan_to_num(gone / (gone + left)).clip(0, 1)
        # After a reset, the next reading says how long ago that was.
        was_reset = fell & ~rolled & ((after < before / 2) | (after < 2 * (gone + left)))
        after = np.where(fell & ~rolled & ~was_reset, before, after)
        is_past = after >= left * (1 - _ROUNDING)
        before = np.where(was_reset & is_past, np.nan, before)
        after = np.where(was_reset & ~is_past, np.nan, after)
        onward = before if cells.causal else before + gone
        fills = np.where(np.isnan(after), onward, np.where(np.isnan(before), after - left, fills))
        low = np.where(np.isnan(before), np.fmin(0, np.fmin(after, self.lowest)), before)
        high = np.where(np.isnan(after), np.inf, after)
        fills = np.where(np.isnan(fills), self.lowest, fills).clip(low, high)
        turn = np.where(rolled & (fills >= self.rollover * (1 - _ROUNDING)), self.rollover, 0)
        top = np.where(low < self.rollover, self.rollover - 1, np.inf)
        high = np.where(rolled | was_reset, np.minimum(high - turn, np.maximum(top, low)), high)
        low = np.where(turn > 0, 0, low - turn)
        return (fills - turn).clip(low, high), low, high

    def confine(self, values: np.ndarray, cells: Cells, side: int = 0) -> np.ndarray:
        """`values` as a course that never falls. A `side` of -1 or 1 is an interval's end."""
        fills, low, high = self.course(cells)
        is_empty, is_read = np.isnan(values), ~np.isnan(cells.readings)
        if cells.causal and side > 0:
            values = np.fmax(values, fills + _CAUSAL_REACH * np.nan_to_num(self._sides(cells)[2]))
        elif cells.causal:
            values = fills
        values = np.where(is_empty, fills, values).clip(low, high)
        starts = is_read | np.roll(is_read, 1, 0) | cells.is_first[:, None]
        starts |= (low != np.roll(low, 1, 0)) | (high != np.roll(high, 1, 0))
        if not np.isnan(self.reset_time).all():
            reset = self._resets_around(cells.clocks[:, 1:])[0]
            starts |= reset > np.roll(reset, 1, 0)
        stretch = starts.ravel("F").cumsum().reshape(starts.shape, order="F")
        for seam in () if side else cells.seams:  # Both blocks agree on the fill alone.
            shares = stretch == stretch[seam]
            earlier = np.arange(len(values))[:, None] < seam
            bounded = np.where(earlier, values.clip(max=fills[seam]), values.clip(min=fills[seam]))
            values = np.where(shares, bounded, values)
        series, stretch = pd.Series(values.ravel("F")), stretch.ravel("F")
        rising = series.groupby(stretch).cummax().to_numpy()
        if not cells.causal:
            rising = (rising + series[::-1].groupby(stretch[::-1]).cummin().to_numpy()[::-1]) / 2
        return np.where(is_empty, np.nan, rising.reshape(values.shape, order="F"))

    def onward(
        self, origins: Cells, rises: np.ndarray, clocks: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """From each of the rows `origins`, by `rises` `[R, H, columns]` that end at `clocks`.

        Gives the last readings, the course if nothing reset it, and what resets take off that.
        """
        before, _, gone, _ = self._sides(origins)
        usual = self.usual_totals(clocks[:, -1]) - self.usual_totals(origins.clocks)
        with np.errstate(invalid="ignore", divide="ignore"):
            busy = np.nan_to_num(rises.sum(1) / usual, nan=1).clip(1 / _BUSIEST, _BUSIEST)
        start = (before + busy * np.nan_to_num(gone))[:, None]
        course = np.concatenate([start, start + rises.cumsum(1)], 1)
        local = np.concatenate([origins.clocks[:, None, 1], clocks[..., 1]], 1)
        reset = self._resets_around(local.reshape(-1, 1))[0].reshape(course.shape)
        dropped = np.where(reset[:, 1:] > reset[:, :-1], course[:, :-1], 0)
        course, dropped = course[:, 1:], np.maximum.accumulate(dropped, 1)
        turns = (course - dropped) // self.rollover * (before < self.rollover)[:, None]
        return before, course, dropped + turns * np.nan_to_num(self.rollover, posinf=0)

    def _sides(self, cells: Cells) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The readings on either side, and the usual rise from the one and to the other."""
        now = np.broadcast_to(cells.clocks[:, 1:], cells.since.shape)
        start, end = now - cells.since * cells.step, now + cells.until * cells.step
        reset, next_reset = self._resets_around(cells.clocks[:, 1:])
        was_reset = start < reset - cells.step / 2
        before = np.where(was_reset, 0, cells.before)
        after = np.where(end > next_reset - cells.step / 2, np.nan, cells.after)
        start = np.where(was_reset, reset - cells.step, start)
        first, middle, last = map(self._usual_total, (start, now, end))
        return before, after, middle - first, last - middle

    def _resets_around(self, now: np.ndarray) -> np.ndarray:
        """`[2, R, columns]`: the seconds of the last regular reset and of the next, or NaN."""
        day = np.nan_to_num((now - self.reset_time) // SECONDS_A_DAY).astype("datetime64[D]")
        turns = np.arange(2)[:, None, None]
        days = np.where(self.is_monthly, day.astype("datetime64[M]") + turns, day + turns)
        return days.astype(np.int64) * SECONDS_A_DAY + self.reset_time

    def usual_totals(self, clocks: np.ndarray) -> np.ndarray:
        """`[R, columns]`, whose differences are the usual rises between those rows."""
        return self._usual_total(clocks[:, 1:].repeat(len(self.columns), 1))

    def _usual_total(self, seconds: np.ndarray) -> np.ndarray:
        slots, column = self.progress.shape[1] - 1, np.arange(len(self.columns))
        is_known = np.isfinite(seconds)
        weeks, place = np.divmod(np.where(is_known, seconds, 0) / _WEEK * slots, slots)
        slot = place.astype(np.int64).clip(max=slots - 1)
        start, end = self.progress[column, slot], self.progress[column, slot + 1]
        total = weeks * self.progress[:, -1] + start + (place - slot) * (end - start)
        return np.where(is_known, total, np.nan)


def _usual_rates(
    rise: np.ndarray, span: np.ndarray, end: np.ndarray, slots: int, is_dated: bool
) -> np.ndarray:
    """The rise a second in each slot of a week: even, daily or weekly, as held-out weeks favour."""
    if not rise.any():
        return np.zeros(7 * slots)
    rate = rise / span
    if len(moving := rate[rate > 0]) >= MIN_READINGS:  # The leap back from a false zero is no use.
        rate = rate.clip(max=10 * np.quantile(moving, 0.9))
    mean = np.average(rate, weights=span)
    best, brief = np.full(7 * slots, mean), span <= max(1.5 * SECONDS_A_DAY / slots, 4 * 3600)
    if not is_dated or brief.sum() < MIN_READINGS:
        return best
    excess, middle = rate[brief] - mean, (end - span / 2)[brief]
    least = np.square(excess).sum()
    for days in (1, 7):
        turn, slot = np.divmod((middle * slots // SECONDS_A_DAY).astype(np.int64), days * slots)
        sums, counts = (np.bincount(slot, w, days * slots) for w in (excess, None))
        own = pd.Series(excess).groupby(turn * days * slots + slot)
        others = (sums[slot] - own.transform("sum")) / (counts[slot] - own.transform("size")).clip(
            lower=1
        )
        if (error := np.square(excess - others).sum()) < _BETTER * least:
            seen = np.flatnonzero(counts)
            shape = np.interp(
                np.arange(7 * slots), seen, sums[seen] / counts[seen], period=days * slots
            )
            best, least = (mean + shape).clip(min=_IDLE * mean), error
    return best


def _regular_reset(seconds: np.ndarray, fell: np.ndarray) -> tuple[float, bool]:
    """The time at which nearly all falls come, if most days have one or most firsts of a month."""
    days, time_of_day = np.divmod(seconds, SECONDS_A_DAY)
    dates = days.astype("datetime64[D]")
    for is_monthly, least in ((False, 3), (True, 2)):
        is_due = (dates == dates.astype("datetime64[M]")) | (not is_monthly)
        times, counts = np.unique(time_of_day[fell & is_due], return_counts=True)
        if counts.max(initial=0) >= max(least, 0.9 * fell.sum()):
            time = times[counts.argmax()]
            if fell[is_due & (time_of_day == time)].mean() > 0.7:
                return float(time), is_monthly
    return np.nan, False
