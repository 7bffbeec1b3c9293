"""Learning how long each column really stays at one value, and at which values it rests."""

from typing import NamedTuple

import numpy as np

from pyg_imts.series.checking.flat import FlatRuns, Rests, Witnesses
from pyg_imts.series.checking.runs import Runs
from pyg_imts.tables.kinds.amount import Amounts
from pyg_imts.tables.kinds.base import MIN_READINGS, Readings
from pyg_imts.tables.timed_rows import TimedRows

_SHORTEST = 5
_FAULTY_SHARE, _FAULTY_RUNS, _TOO_RARE = 0.01, 3, 1e-5  # Of a column's runs.
_HELD, _COARSE = 3.0, 1.1  # Mean lengths of a run.
_LEAP = 3.0
_MAX_RESTS, _RECURRING, _MANY = 6, 4, 8
_OFTEN, _MOSTLY, _TAIL = 0.1, 0.5, 0.05
_SPARE = 4.0
_WITNESSED_ROWS, _AGREES, _FEWEST_WET = 4096, 0.7, 8


class _Column(NamedTuple):
    """One entry a run. `sides` `[2, runs]` are the readings before and after it, or NaN."""

    value: np.ndarray
    length: np.ndarray
    sides: np.ndarray


def fit_flat_runs(rows: TimedRows) -> FlatRuns:
    runs, width = Runs(rows.values, rows.is_first), rows.values.shape[1]
    sides = np.stack([runs.previous(runs.keys)[runs.first], runs.following()])
    whole = runs.keys[runs.first], np.bincount(runs.number), sides
    ends = np.searchsorted(runs.column[runs.first], np.arange(1, width))
    limit, finest, leap = np.full(width, np.inf), np.full(width, -1.0), np.full(width, np.inf)
    is_held = np.ones(width, dtype=bool)
    rests = np.full((3, _MAX_RESTS, width), np.nan)
    for c, parts in enumerate(zip(*(np.split(each, ends, -1) for each in whole), strict=True)):
        column = _Column(*parts)
        steps = np.abs(column.value - column.sides[0])
        if len(steps := np.sort(steps[~np.isnan(steps)])) < MIN_READINGS:
            continue
        is_inner = (column.value > column.value.min()) & (column.value < column.value.max())
        lengths = column.length[is_inner & (column.value != 0)]
        usual_step, leap[c] = _high(steps), _LEAP * _high(steps)
        if len(lengths) >= MIN_READINGS:
            mean = np.minimum(lengths, _high(np.sort(lengths))).mean()
            limit[c], is_held[c] = max(_too_long(lengths), _SHORTEST), mean >= _HELD
            finest[c] = 1.5 * steps[len(steps) // 20] if mean > _COARSE else -1.0
        found = _rests(column, limit[c], usual_step)[:_MAX_RESTS]
        rests[:, : len(found), c] = np.reshape(found, (-1, 3)).T
    is_dry = ((rests[0] == 0) & ((rows.values == 0).sum(0) > _OFTEN * len(rows.values))).any(0)
    witnesses = _witnesses(rows, is_dry)
    return FlatRuns(limit, is_held, finest, leap, np.full(width, 2), Rests(*rests), witnesses)


def _high(ordered: np.ndarray) -> float:
    """The highest but for the few that faults may have made."""
    return ordered[max(len(ordered) - 1 - max(int(_FAULTY_SHARE * len(ordered)), _FAULTY_RUNS), 0)]


def _too_long(lengths: np.ndarray) -> float:
    """Where the fall in the number of runs with their length, carried on, leaves next to none."""
    longer = 1 - np.bincount(lengths).cumsum() / len(lengths)
    rarity = -np.log(longer.clip(min=0.2 / len(lengths)))
    far = -np.log(max(_FAULTY_SHARE, _FAULTY_RUNS / len(lengths)))
    near = far - np.log(10)
    low, high = np.interp([near, far], rarity, np.arange(len(rarity)))
    return np.ceil(high + (high - low) * (-np.log(_TOO_RARE) - far) / (far - near))


def _rests(column: _Column, limit: float, usual_step: float) -> list[tuple[float, float, float]]:
    """Values that the column nears before it stays there, or at which it spends much time."""
    value, length, _ = column
    low, high = value.min(), value.max()
    is_long = length >= min(limit, 4 * _SHORTEST)
    levels, counts = np.unique(value[is_long], return_counts=True)
    recurring = levels[np.argsort(-counts)][: min((counts >= _RECURRING).sum(), _MAX_RESTS)]
    found = []
    for level in dict.fromkeys([0.0, high, low, 100.0, *recurring]):
        is_end, is_there = level in (low, high), value == level
        distances = np.abs(value[~is_there] - level)
        own = is_there & (is_end | is_long)
        steps = np.abs(column.sides[:, own] - level)
        steps, share = steps[~np.isnan(steps)], length[is_there].sum() / length.sum()
        is_common = own.sum() >= _MANY and share >= (_OFTEN if level == 0 and is_end else _MOSTLY)
        if level == 0 and _is_amount(column):  # As snow, which comes at once and goes slowly.
            is_common |= share >= _MOSTLY or (steps <= np.quantile(distances, _TAIL)).any()
        if is_common or (own.sum() >= _RECURRING and _is_neared(steps, distances)):
            usual = np.quantile(length[own], 0.9)
            # Only a zero can be a dead sensor's, and dry spells come in any length.
            is_open = level != 0 or share >= _MOSTLY or usual > _SPARE * np.median(length[own])
            reach = np.quantile(steps, 0.75) if len(steps) else np.inf
            found.append((level, np.inf if is_open else max(_SPARE * usual, limit), reach))
        elif not low < level < high and (level in (0, 100) or is_long[is_there].any()):
            # A floor or a ceiling that is seldom met is still met from the nearest readings.
            reach = np.quantile(distances, _TAIL)
            if reach <= usual_step:
                found.append((level, np.inf if level and (steps <= reach).any() else limit, reach))
    return found


def _is_amount(column: _Column) -> bool:
    values = np.repeat(column.value, column.length)
    return Amounts.recognises(Readings(values, values[:-1], values[1:]))


def _is_neared(steps: np.ndarray, distances: np.ndarray) -> bool:
    """Whether the `steps` to a value are shorter than from readings drawn by chance."""
    ranks = np.searchsorted(np.sort(distances), steps) / len(distances)
    return bool(len(ranks) and ranks.mean() < min(0.5 - 0.7 / np.sqrt(len(ranks) / 2), 0.35))


def _witnesses(rows: TimedRows, is_dry: np.ndarray) -> Witnesses:
    width, columns = len(is_dry), np.flatnonzero(is_dry)
    found = Witnesses(np.arange(width), np.full(width, np.inf), np.full(width, np.inf))
    values = rows.values[:, columns]
    if len(columns) < 2:
        return found
    level = np.array([np.median(each[each > 0]) if (each > 0).any() else 1 for each in values.T])
    some = values[(values >= level).any(1)]
    some = some[:: len(some) // _WITNESSED_ROWS + 1]
    is_wet = (some >= level).astype(np.float32)
    agreement = ((some > 0).T @ is_wet) / (~np.isnan(some).T @ is_wet + _FEWEST_WET)
    np.fill_diagonal(agreement, 0)
    other = agreement.argmax(1)
    runs = Runs(values, rows.is_first)
    wet = np.bincount(runs.number, runs.gather(values[:, other] >= level[other]))
    for c in np.flatnonzero(agreement.max(1) >= _AGREES):
        own = np.sort(wet[(runs.column[runs.first] == c) & (runs.keys[runs.first] == 0)])
        found.column[columns[c]], found.level[columns[c]] = columns[other[c]], level[other[c]]
        found.limit[columns[c]] = _FEWEST_WET + _SPARE * _high(own)
    return found
