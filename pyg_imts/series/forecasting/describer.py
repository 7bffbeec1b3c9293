"""What the rows up to an origin say about a later cell, as numbers for a regression."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyg_imts.gaussian.scales.cycles import Cycles
from pyg_imts.series.forecasting.history import History, Questions
from pyg_imts.tables.timeline import EPOCH_WEEKDAY

_FARTHEST = 1e4  # In usual changes.
_PATIENCE = 12.0


class Digest(NamedTuple):
    """A `History`, less its calendar. Totals have a row of zeros first."""

    history: History
    level: np.ndarray
    """`[R, D]`, the calendar's."""
    carried: np.ndarray
    """`[R, D]`, the latest anomaly, which fades once it is long overdue."""
    counts: np.ndarray
    sums: np.ndarray
    moves: np.ndarray
    misses: np.ndarray
    """Running totals: of readings, of their anomalies, and of how far each of those lies from the
    one before and from the last season's."""


class LeadDescription(NamedTuple):
    """Of `M` cells. Features have a row each."""

    last: np.ndarray
    season: np.ndarray
    """The two naive forecasts."""
    wait: np.ndarray
    """The steps from the column's last reading to the cell."""
    terms: np.ndarray
    """What a linear forecast adds to `last`, in each column's `unit`."""
    context: np.ndarray
    """What else a network reads."""
    unrest: np.ndarray
    """What says how wide an interval must be."""
    shift: np.ndarray
    """How far the column's recent mean lies from its longest one, in its `unit`."""


@dataclass
class LeadDescriber:
    """Describes future cells from sums over stretches of time, so it needs no grid and no fill.

    Attributes:
        level: Each column's calendar. What that leaves of a reading is its anomaly.
        unit: `[D]`, a column's usual change within the horizon.
        jitter: `[D]`, its usual change from one reading to the next.
        usual_waits: `[D]`, the mean rows from one reading to the next.
        extent: `[2, D]`, the range of the readings, beyond which all levels look alike.
        spans: The steps over which means are taken.
        periods, repeats: The seasons in steps, and how many of each are looked back on.
        neighbors, signs: `[D, K]`, related columns, and whether they move with or against it.
        slopes: `[D, K]`, what their changes say about the column's own.
        drivers: `[D, C]`, the related columns that are known in the future.
        reads_row: The network sees all columns, which many records make safe.
        patience: The usual waits after which a carried reading counts half.
        most_unrest: The log of the most that one measure of unrest exceeds the main one by.
    """

    level: Cycles
    unit: np.ndarray
    jitter: np.ndarray
    usual_waits: np.ndarray
    extent: np.ndarray
    spans: np.ndarray
    periods: np.ndarray
    repeats: np.ndarray
    neighbors: np.ndarray
    signs: np.ndarray
    slopes: np.ndarray
    drivers: np.ndarray
    reads_row: bool
    patience: float = _PATIENCE
    most_unrest: float = 1.5

    @property
    def num_doubtful(self) -> int:
        """The last terms, which slow series can fit by chance: the neighbours', and the drift."""
        return 2 * self.neighbors.shape[1] + 1

    def digest(self, history: History) -> Digest:
        return digest_of(history, self.level, self.usual_waits, self.periods, self.patience)

    def __call__(self, digest: Digest, asked: Questions, level: np.ndarray) -> LeadDescription:
        """`level` `[M]` is the calendar's at the cells."""
        cells = _Cells(digest, asked, level)
        column, unit, lead = asked.column, self.unit[asked.column], asked.lead[asked.pair]
        terms = [level - (cells.last - cells.anomaly), cells.anomaly, *cells.earlier(2)]
        count, total, *changes = np.stack([cells.totals(span) for span in self.spans], 1)
        means = (total - count * cells.anomaly) / count.clip(min=1)
        moves, misses = (np.log((c / self.jitter[column] + 0.5) / (count + 0.5)) for c in changes)
        terms += list(means)
        season, seasonal, scatter = cells.last, [], []
        for number, (period, repeats) in enumerate(zip(self.periods, self.repeats, strict=True)):
            echoes = cells.echoes(period, repeats)
            season = season if number else echoes.naive
            terms += echoes.terms
            scatter.append(np.log(echoes.scatter / self.jitter[column] + 0.1) * echoes.share)
            seasonal += [echoes.share, scatter[-1]]
        terms += cells.of_drivers(self.drivers[column].T)
        terms += self._of_neighbors(cells)
        scaled = (np.array([*terms, unit], np.float32) / unit).clip(-_FARTHEST, _FARTHEST)

        age = np.minimum(cells.age, 4 * self.spans[-1])
        clock = _clock(asked.day, self.periods, digest.history)[:, asked.pair]
        height, usual = (each.clip(*self.extent[:, column]) for each in (cells.last, level))
        elapsed = digest.history.time[asked.origin] - digest.history.time[asked.first]
        context = [np.log(lead + 0.5), np.log1p(age), cells.is_read, height, usual, *seasonal]
        context += [np.log1p(elapsed.clip(max=self.spans[-1]))[asked.pair], *clock]
        brief, long = len(self.spans) // 3, 2 * len(self.spans) // 3
        context += [*np.log1p(count[1::2]), *moves, *misses[[brief, long] if scatter else []]]
        if self.reads_row:
            context += list(_whole_rows(digest, asked)[asked.pair].T)
        unrest = [np.log(lead + 0.5), np.log1p(age / (lead + 0.5))]
        relative = [*moves[[brief, long]], *misses[[brief, -1]], *scatter] - misses[long]
        unrest += [misses[long], *relative.clip(max=self.most_unrest), height, *clock[:4]]
        seen, restless = (np.array(each, np.float32) for each in (context, unrest))
        shift = np.abs(means[len(means) // 2 - 1] - means[-1]) / unit
        return LeadDescription(cells.last, season, lead + age, scaled, seen, restless, shift)

    def _of_neighbors(self, cells: "_Cells") -> Iterator[np.ndarray]:
        """Their moves since the column was last read; then where each is, and its latest move."""
        column, carried = cells.asked.column, cells.digest.carried
        others, signs = self.neighbors[column].T, self.signs[column].T
        now, then = (_take(carried, rows, others) for rows in (cells.origin, cells.source))
        yield (self.slopes[column].T * (now - then * cells.is_read)).sum(0)
        yield from signs * now - cells.anomaly
        before = cells.row_before(self.spans[1])[cells.asked.pair]
        yield from signs * (now - _take(carried, before, others))


def digest_of(
    history: History,
    calendar: Cycles,
    usual_waits: np.ndarray,
    periods: np.ndarray,
    patience: float = _PATIENCE,
) -> Digest:
    level = calendar(history.day).astype(np.float32)
    anomalies, latest = history.values - level, history.latest
    seen, is_read = ~np.isnan(anomalies), latest >= history.first[:, None]
    carried = np.where(is_read, np.take_along_axis(anomalies, latest, 0), 0)
    moves = np.zeros_like(carried)
    moves[1:] = np.abs(np.diff(carried, axis=0)) * is_read[:-1]
    moves[history.first] = 0
    totals = [_running(seen, np.int32), _running(np.where(seen, anomalies, 0)), _running(moves)]
    totals.append(totals[-1])
    for period in periods[:1]:
        back = history.row_at(np.arange(len(seen)), -period)
        is_known = seen & is_read[back] & (back >= history.first)[:, None]
        totals[-1] = _running(np.where(is_known, np.abs(carried - carried[back]), moves))
    overdue = (history.time[:, None] - history.time[latest]).astype(np.float32) / usual_waits
    carried /= 1 + (overdue / patience) ** 2
    return Digest(history, level, carried, *totals)


def _whole_rows(digest: Digest, asked: Questions) -> np.ndarray:
    """`[Q, 2 D]`: where all columns stand, and how lately each was read, which tells much too."""
    history, source = digest.history, digest.history.latest[asked.origin]
    age = (history.time[asked.origin, None] - history.time[source]).astype(np.float32)
    is_read = source >= asked.first[:, None]
    parts = digest.carried[asked.origin], (1 + np.abs(age)) ** -0.3
    return np.hstack([part * is_read for part in parts])


def _running(values: np.ndarray, dtype: type = np.float64) -> np.ndarray:
    total: np.ndarray = np.zeros((len(values) + 1, values.shape[1]), dtype)
    np.cumsum(values, 0, dtype, total[1:])
    return total


class _Echoes(NamedTuple):
    terms: list[np.ndarray]
    """How the last season, and the mean of several, went from the origin's time to the cell's."""
    share: np.ndarray
    """Of those seasons that is known."""
    scatter: np.ndarray
    """How much they differed."""
    naive: np.ndarray
    """The last season's reading."""


class _Cells:
    """The cells that are asked for, and their own columns' past."""

    def __init__(self, digest: Digest, asked: Questions, level: np.ndarray) -> None:
        self.digest, self.asked, self.history = digest, asked, digest.history
        self.origin, self.first = asked.origin[asked.pair], asked.first[asked.pair]
        self.source = self._own(self.history.latest, self.origin).astype(np.int64)
        self.is_read = self.source >= self.first
        self.last = np.where(self.is_read, self._own(self.history.values, self.source), level)
        self.anomaly = np.where(self.is_read, self.last - self._own(digest.level, self.source), 0)
        age = self.history.time[self.origin] - self.history.time[self.source]
        self.age = np.where(self.is_read, age, np.inf)
        self._totals = [self._own(each, self.origin + 1) for each in digest[3:]]

    def _own(self, field: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return _take(field, rows, self.asked.column)

    def row_before(self, steps: float) -> np.ndarray:
        """`[Q]`: so long before each origin, or the first row."""
        return np.maximum(self.history.row_at(self.asked.origin, -steps), self.asked.first)

    def earlier(self, count: int) -> Iterator[np.ndarray]:
        """The anomalies of the readings before the last, less its own."""
        source, is_read = self.source, self.is_read
        for _ in range(count):
            is_read = is_read & (source > self.first)
            source = self._own(self.history.latest, np.maximum(source - 1, 0)).astype(np.int64)
            is_read &= source >= self.first
            yield np.where(is_read, self._own(self.digest.carried, source) - self.anomaly, 0)

    def totals(self, span: float) -> list[np.ndarray]:
        start = np.maximum(self.history.row_at(self.asked.origin, -span) + 1, self.asked.first)
        pairs = zip(self._totals, self.digest[3:], strict=True)
        rows = start[self.asked.pair]
        return [(end - self._own(field, rows)).astype(np.float32) for end, field in pairs]

    def echoes(self, period: float, repeats: int) -> _Echoes:
        origin, first, lead, _, pair, _ = self.asked
        back = period * (np.ceil((lead - 0.5) / period).clip(min=1) + np.arange(repeats)[:, None])
        later = self.history.row_at(origin, np.minimum(lead - back, 0))
        earlier = self.history.row_at(origin, -back)
        has_end, has_both = (later >= first)[:, pair], (earlier >= first)[:, pair]
        ends, starts = (self._own(self.digest.carried, rows[:, pair]) for rows in (later, earlier))
        terms = []
        for values, known in ((ends - self.anomaly, has_end), (ends - starts, has_both)):
            values = np.where(known, values, 0)
            terms += [values[0], values.sum(0) / known.sum(0).clip(min=1)]
        apart = np.abs(values - terms[-1]).sum(0, where=has_both)
        source = self._own(self.history.latest, later[0, pair]).astype(np.int64)
        is_read = has_end[0] & (source >= self.first)
        naive = np.where(is_read, self._own(self.history.values, source), self.last)
        return _Echoes(terms, has_both.mean(0), apart / (has_both.sum(0) - 1).clip(min=1), naive)

    def of_drivers(self, columns: np.ndarray) -> list[np.ndarray]:
        """The changes of the columns `[C, M]`, up to the cell, a step before, and on average."""
        if not len(columns):
            return []
        origin, _, lead, _, pair, _ = self.asked
        digest, row = self.digest, self.history.row_at(origin, lead)[pair]
        now = _take(digest.carried, self.origin, columns)
        count, total = (
            _take(each, row + 1, columns) - _take(each, self.origin + 1, columns)
            for each in (digest.counts, digest.sums)
        )
        before = self.history.row_at(origin, np.maximum(lead - 1, 0))[pair]
        then = [_take(digest.carried, rows, columns) - now for rows in (row, before)]
        return [*now, *then[0], *then[1], *((total - count * now) / count.clip(min=1))]


def _take(field: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return field.take(rows * field.shape[1] + columns)


def _clock(day: np.ndarray, periods: np.ndarray, history: History) -> np.ndarray:
    """`[features, Q]`: the time of day, and of the week, as far as the rows tell them apart."""
    steps_a_day, features = history.timeline.steps_a_day, []
    if steps_a_day >= 2:
        angles = 2 * np.pi * (day % 1) * np.arange(1, 3)[:, None]
        features += [*np.cos(angles), *np.sin(angles)]
    if steps_a_day >= 1 and len(periods):
        weekday = np.floor(day + EPOCH_WEEKDAY + 1e-6) % 7
        features += [weekday >= 5, weekday == 6, weekday == 0]
    return np.array(features, np.float32).reshape(len(features), len(day))
