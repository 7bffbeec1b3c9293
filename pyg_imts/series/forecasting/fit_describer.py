"""Finding a table's calendar, seasons and related columns."""

import numpy as np
from torch import Tensor

from pyg_imts.gaussian.scales.cycles import Cycles
from pyg_imts.series.forecasting.describer import LeadDescriber, digest_of
from pyg_imts.series.forecasting.history import History
from pyg_imts.series.forecasting.lessons import Syllabus

_CALENDAR_ROWS, _RELATED_ROWS, _RELATED_CELLS = 20_000, 20_000, 2_000_000
_SEASONS = {1.0: 7, 7.0: 4, 365.2425: 4}  # In days, with how many are looked back on.
_OTHER_REPEATS, _LONGEST_SEARCH, _SEARCHED_COLUMNS = 4, 20_000, 32
_CLEAR_PEAK = 0.3
_NEIGHBORS, _DRIVERS, _ROWS_A_NEIGHBOR, _COLUMNS_AT_ONCE = 8, 8, 40, 512
_EDGE_BONUS = 0.3
_MANY_RECORDS, _WIDEST_ROW = 200, 64


def fit_describer(
    history: History, syllabus: Syllabus, periods: np.ndarray, known: Tensor | None
) -> LeadDescriber:
    """From the rows of the `syllabus`. `known` is a sparse `[D, D]` of the user's edges.

    The number of features follows from the whole table, so a network outlives a fit to more rows.
    """
    rows, values, timeline = syllabus.rows, history.values, history.timeline
    some = _spread(rows, _CALENDAR_ROWS)
    days_a_step = 1 / timeline.steps_a_day if timeline.steps_a_day else 0.0
    level = Cycles.fit(_detrended(history, some), history.day[some], days_a_step, years=2)
    counts = np.isfinite(values[rows]).sum(0)
    waits = (len(rows) / counts.clip(min=1)).astype(np.float32)
    spans, records = history.spans, len(history.spans)
    longest = max(min(spans.max() / (1 if records > 4 else 3), 64 * syllabus.reach), 4)
    ladder = np.geomspace(2, longest, int(np.clip(np.log(longest) / np.log(2.2), 3, 8))).round()
    if len(periods):  # A mean over whole seasons holds none of their shape.
        whole = np.rint(ladder / periods[0]) * periods[0]
        ladder = np.where(ladder > 0.7 * periods[0], whole, ladder)

    found = digest_of(history, level, waits, periods)
    some = _spread(rows, min(_RELATED_ROWS, _RELATED_CELLS // values.shape[1] + 100))
    earlier = np.maximum(history.row_at(some, -max(syllabus.reach / 2, 1)), history.first[some])
    change = found.carried[some] - found.carried[earlier]
    seen = ~np.isnan(values[some])
    size = np.where(syllabus.is_mean, _mean(change**2, seen) ** 0.5, _mean(np.abs(change), seen))
    jitter = (found.moves[rows + 1] - found.moves[rows]).sum(0) / counts.clip(min=1)
    unit, jitter = (np.where(each > 1e-6, each, 1).astype(np.float32) for each in (size, jitter))

    views = [_normalised(view) for view in (found.carried[some], change)]
    count = min(_NEIGHBORS, values.shape[1] - 1, len(values) // _ROWS_A_NEIGHBOR)
    neighbors = _most_related(views, np.ones(len(unit), bool), count, known)
    drivers = _most_related(views, syllabus.is_known, min(_DRIVERS, syllabus.is_known.sum()), known)
    signs, slopes = np.zeros((2, *neighbors.shape), np.float32)
    for column, others in enumerate(neighbors):
        signs[column] = np.where(views[0][:, column] @ views[0][:, others] < 0, -1, 1)
        x, y = change[seen[:, column]][:, others].astype(float), change[seen[:, column], column]
        gram = x.T @ x
        slopes[column] = np.linalg.solve(gram + np.diag(0.1 * gram.diagonal() + 1e-3), x.T @ y)
    extent = np.nan_to_num([np.fmin.reduce(values[rows]), np.fmax.reduce(values[rows])])
    repeats = [_SEASONS.get(round(each * days_a_step, 4), _OTHER_REPEATS) for each in periods]
    reads_row = records >= _MANY_RECORDS and len(unit) <= _WIDEST_ROW
    seasons = ladder, periods, np.array(repeats, dtype=np.int64)
    return LeadDescriber(
        level, unit, jitter, waits, extent, *seasons, neighbors, signs, slopes, drivers, reads_row
    )


def find_periods(history: History) -> np.ndarray:
    """The seasons in steps: the calendar's that the records span twice, and any other."""
    steps_a_day, span = history.timeline.steps_a_day, history.spans.max()
    periods = [days * steps_a_day for days in _SEASONS if 1.5 < days * steps_a_day <= span / 2 + 1]
    periods = periods[:2]
    others = [
        other
        for other in _clear_periods(history)
        if all(abs(other - round(other / each) * each) > 0.02 * other for each in periods)
    ]
    return np.array(periods + others, dtype=float)


def _clear_periods(history: History) -> list[int]:
    """The first lag at which the longest record is clearly like itself again, and the best one."""
    first = np.unique(history.first)[history.spans.argmax()]
    rows = np.arange(first, history.last[first] + 1)
    rows = rows[history.time[rows] > history.time[rows[-1]] - _LONGEST_SEARCH]
    place = np.rint(history.time[rows] - history.time[rows[0]]).astype(int)
    columns = _spread(np.arange(history.values.shape[1]), _SEARCHED_COLUMNS)
    grid = np.zeros((place[-1] + 1, len(columns)))
    values = _detrended(history, rows)[:, columns]
    grid[place] = np.nan_to_num(values - _mean(values, ~np.isnan(values)))
    power = np.abs(np.fft.rfft(_normalised(grid, centres=False), 2 * len(grid), 0)) ** 2
    likeness = np.fft.irfft(power.mean(1))[: len(grid) // 4 + 2]
    middle, regained = likeness[1:-1], (likeness - np.minimum.accumulate(likeness))[1:-1]
    is_peak = (middle > likeness[:-2]) & (middle >= likeness[2:])
    is_peak &= np.minimum(middle, regained) > max(_CLEAR_PEAK, 3 / len(rows) ** 0.5) * likeness[0]
    if not len(lags := np.flatnonzero(is_peak) + 1):
        return []
    best = lags[likeness[lags].argmax()]
    nearest = lags[likeness[lags] > 0.7 * likeness[best]][0]
    return [nearest, best] if best > 1.5 * nearest else [best]


def _detrended(history: History, rows: np.ndarray) -> np.ndarray:
    """A trend would pass for a season."""
    values = history.values[rows].astype(float)
    time = history.clocks[rows, :1] - history.clocks[rows[0], 0]
    seen = ~np.isnan(values)
    time = time - _mean(time, seen)
    slope = _mean(time * values, seen) / (_mean(time**2, seen) + 1e-12)
    return values - slope * time * (history.timeline.kind == "dates" or len(history.spans) == 1)


def _spread(items: np.ndarray, count: int) -> np.ndarray:
    """At most `count`, with no stride that could fall in step with a season."""
    if len(items) <= count:
        return items
    return items[np.sort(np.random.default_rng(0).choice(len(items), count, replace=False))]


def _mean(values: np.ndarray, seen: np.ndarray) -> np.ndarray:
    return np.where(seen, values, 0).sum(0) / seen.sum(0).clip(min=1)


def _normalised(values: np.ndarray, centres: bool = True) -> np.ndarray:
    values = values - values.mean(0) * centres
    return values / (np.linalg.norm(values, axis=0) + 1e-12)


def _most_related(
    views: list[np.ndarray], is_allowed: np.ndarray, count: int, known: Tensor | None
) -> np.ndarray:
    """`[D, count]`: the other columns that correlate most with each in the `views`."""
    width, found = len(is_allowed), []
    for start in range(0, width, _COLUMNS_AT_ONCE):
        some = np.arange(start, min(start + _COLUMNS_AT_ONCE, width))
        score = np.sum([np.abs(view[:, some].T @ view) for view in views], 0)
        if known is not None:
            score += _EDGE_BONUS * known.narrow_copy(0, start, len(some)).to_dense().numpy()
        score[np.arange(len(some)), some] = -1
        score[:, ~is_allowed] = -2
        found.append(np.argsort(-score, 1, kind="stable")[:, :count])
    return np.concatenate(found)
