"""Learning how long each column really stays at one value, and at which values it rests."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pyg_imts.series.checking.flat import FlatRuns, Rests, Witnesses
from pyg_imts.series.checking.runs import CellRuns
from pyg_imts.tables.kinds.amount import Amounts
from pyg_imts.tables.kinds.base import MIN_READINGS, Readings
from pyg_imts.tables.timed_rows import TimedRows

_SHORTEST, _SHORTEST_OF_FEW, _FEWEST_RUNS = 5, 8, 10
_FAULTY_SHARE, _FAULTY_RUNS, _TOO_RARE = 0.01, 3, 1e-5  # Of a column's runs.
_APART, _APART_RUNS, _APART_READINGS = 3, 0.05, 0.4
_HELD = 3.0  # The mean length of a run.
_LEAP = 3.0
_MAX_RESTS, _RECURRING, _MANY = 6, 4, 8
_OFTEN, _MOSTLY, _TAIL = 0.1, 0.5, 0.05
_BRIEF, _NIGHT = 60, 0.25
_SPARE, _REGULAR = 4.0, 2.0
_WITNESSED_ROWS, _AGREES, _FEWEST_WET = 4096, 0.5, 8
_ALIKE = 0.3
_TWIN_ROWS, _TWIN_ERROR = 1024, 0.5


class _Column(NamedTuple):
    """One entry a run. `sides` `[2, runs]` are the readings before and after it, or NaN."""

    value: np.ndarray
    length: np.ndarray
    sides: np.ndarray


def fit_flat_runs(rows: TimedRows) -> FlatRuns:
    runs, width = CellRuns(rows.values, rows.is_first), rows.values.shape[1]
    sides = np.stack([runs.previous(runs.keys)[runs.first], runs.following()])
    whole = runs.keys[runs.first], np.bincount(runs.number), sides
    ends = np.searchsorted(runs.column[runs.first], np.arange(1, width))
    limit, finest, leap = np.full(width, np.inf), np.full(width, -1.0), np.full(width, np.inf)
    is_held, has_twin = np.ones(width, dtype=bool), _has_twin(rows.values)
    rests = np.full((3, _MAX_RESTS, width), np.nan)
    for c, parts in enumerate(zip(*(np.split(each, ends, -1) for each in whole), strict=True)):
        column = _Column(*parts)
        is_dropout = has_twin[c] & ((column.value == 0) | (column.sides[0] == 0))
        rises = (column.value - column.sides[0])[~np.isnan(column.sides[0]) & ~is_dropout]
        if len(steps := np.sort(np.abs(rises))) < _FEWEST_RUNS:
            continue
        is_inner = (column.value > column.value.min()) & (column.value < column.value.max())
        lengths = column.length[is_inner & (column.value != 0)]
        usual_step, leap[c] = _high(steps), _LEAP * _high(steps)
        if len(lengths) >= _FEWEST_RUNS:
            lengths = _without_far_longer(np.sort(lengths))
            mean = np.minimum(lengths, _high(lengths)).mean()
            shortest = _SHORTEST if len(lengths) >= MIN_READINGS else _SHORTEST_OF_FEW
            limit[c] = max(_too_long(lengths), shortest)
            is_held[c] = mean >= _HELD or (rises > 0).all() or _is_set(column, limit[c])
            finest[c] = 1.5 * steps[len(steps) // 20]
        found = _rests(column, limit[c], usual_step, has_twin[c])[:_MAX_RESTS]
        rests[:, : len(found), c] = np.reshape(found, (-1, 3)).T
    is_dry = ((rests[0] == 0) & ((rows.values == 0).sum(0) > _OFTEN * len(rows.values))).any(0)
    witnesses = _witnesses(rows, is_dry)
    return FlatRuns(limit, is_held, finest, leap, np.full(width, 2), Rests(*rests), witnesses)


def _high(ordered: np.ndarray) -> float:
    """The highest but for the few that faults may have made."""
    return ordered[max(len(ordered) - 1 - max(int(_FAULTY_SHARE * len(ordered)), _FAULTY_RUNS), 0)]


def _without_far_longer(ordered: np.ndarray) -> np.ndarray:
    """A sensor that sticks again and again makes a few runs that are far longer than all others."""
    is_apart = ordered[1:] > np.maximum(_APART * ordered[:-1], 2 * _SHORTEST)
    is_apart[: int((1 - _APART_RUNS) * len(ordered))] = False
    is_apart &= ordered[:-1].cumsum() > (1 - _APART_READINGS) * ordered.sum()  # Unlike nights.
    return ordered[: is_apart.argmax() + 1] if is_apart.any() else ordered


def _too_long(lengths: np.ndarray) -> float:
    """Where the fall in the number of runs with their length, carried on, leaves next to none."""
    longer = 1 - np.bincount(lengths).cumsum() / len(lengths)
    rarity = -np.log(longer.clip(min=0.2 / len(lengths)))
    far = -np.log(max(_FAULTY_SHARE, _FAULTY_RUNS / len(lengths)))
    near = far - np.log(10)
    low, high = np.interp([near, far], rarity, np.arange(len(rarity)))
    return np.ceil(high + (high - low) * (-np.log(_TOO_RARE) - far) / (far - near))


def _is_set(column: _Column, limit: float) -> bool:
    """Whether it stays mostly at round numbers, as a paced heart does. A sensor sticks anywhere."""
    is_long = (column.length >= limit) & (column.value != 0)
    is_round = column.value % 10 == 0
    levels = np.unique(column.value[is_long & is_round])
    often = max(2 * is_round.mean(), _MOSTLY) * is_long.sum()
    return len(levels) > 1 and (is_long & is_round).sum() >= max(often, _RECURRING)


def _rests(
    column: _Column, limit: float, usual_step: float, has_twin: bool
) -> list[tuple[float, float, float]]:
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
        is_neared = own.sum() >= _RECURRING and _is_neared(steps, distances)
        is_common = own.sum() >= _MANY and share >= _MOSTLY
        if is_end and (level == 0 or distances.min() < np.ptp(distances)):
            # The longer a machine is off, the fewer times it takes to show that.
            is_common = own.sum() > 1 and share >= _OFTEN * max(_MANY / own.sum(), 1)
            is_common |= length.sum() < _BRIEF and share >= _NIGHT  # That may be one night.
        if level == 0 and _is_amount(column):  # As snow, which comes at once and goes slowly.
            is_common |= share >= _MOSTLY or (steps <= np.quantile(distances, _TAIL)).any()
        if level == 0 and is_neared:  # Only a zero can be a dead sensor's.
            short, middle, usual = np.quantile(length[own], [0.25, 0.5, 0.9])
            if is_end and own.sum() >= _MANY and _SHORTEST <= usual <= _REGULAR * short:  # Nights.
                found.append((level, _SPARE * usual, 0.0))
            elif share >= _MOSTLY or (is_common and usual > _SPARE * middle):  # Dry spells.
                found.append((level, np.inf, np.inf))
            elif is_end:
                found.append((level, max(_SPARE * usual, limit), np.quantile(steps, 0.75)))
            else:
                found.append((level, limit, min(np.median(steps), usual_step)))
        elif is_neared or (is_common and not (level == 0 and has_twin)):
            found.append((level, np.inf, np.inf))
        elif not low < level < high and (level in (0, 100) or is_long[is_there].any()):
            # A floor or a ceiling that is seldom met is still met from the nearest readings.
            reach = np.quantile(distances, _TAIL)
            if reach <= usual_step:
                is_sure = (level and (steps <= reach).any()) or len(value) < MIN_READINGS
                found.append((level, np.inf if is_sure else limit, reach))
    return found


def _has_twin(values: np.ndarray) -> np.ndarray:
    """Whether each column that is often zero reads as another does, which goes on as usual then.

    That tells a sensor that keeps dropping out from a machine that is switched off.
    """
    values = values[:: len(values) // _TWIN_ROWS + 1]
    is_zero, is_on = values == 0, np.abs(values) > 0
    is_often = is_zero.sum(0) > _OFTEN / 2 * is_on.sum(0)
    on, off, seen = (
        each.astype(float)
        for each in (is_on[:, is_often].T, is_zero[:, is_often].T, is_on[:, ~is_often])
    )
    x, y = np.nan_to_num(values[:, is_often].T), np.nan_to_num(values[:, ~is_often])
    with np.errstate(all="ignore"):
        pairs = on @ seen
        mean, square = on @ y / pairs, on @ y**2 / pairs
        variance, error = square - mean**2, (x**2 @ seen - 2 * x @ y) / pairs + square
        goes_on = (off @ y / (off @ seen) - mean) ** 2 < variance / 2
    is_twin = (pairs >= _FEWEST_RUNS) & goes_on & (error < _TWIN_ERROR**2 * variance)
    return np.isin(np.arange(len(is_often)), np.flatnonzero(is_often)[is_twin.any(1)])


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
    runs = CellRuns(values, rows.is_first)
    wet = np.bincount(runs.number, runs.gather(values[:, other] >= level[other]))
    for c in np.flatnonzero(agreement.max(1) >= _AGREES):
        both = values[(values[:, [c, other[c]]] > 0).all(1)][:, [c, other[c]]]
        # An office is busy while the sun shines, but no busier when it shines more.
        if not pd.DataFrame(both).corr("spearman").iloc[0, 1] >= _ALIKE:
            continue
        own = np.sort(wet[(runs.column[runs.first] == c) & (runs.keys[runs.first] == 0)])
        found.column[columns[c]], found.level[columns[c]] = columns[other[c]], level[other[c]]
        found.limit[columns[c]] = _FEWEST_WET + _SPARE * _high(own)
    return found
