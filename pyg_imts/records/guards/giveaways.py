"""Columns that alone all but give the label away.

The records are sorted by a column. If neighbours then nearly always have the same label, the column
determines it, in whatever coding. For numbers, this is the idea of Chatterjee's coefficient (2021).
"""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd
from scipy.special import gammaln, pdtr
from scipy.stats import hypergeom, rankdata

from pyg_imts.records.guards.traces import Trace

# The share of the labels' variance that a column must explain: a fact, and a moving signal.
_OF_A_CLASS, _OF_A_NUMBER = (0.75, 0.95), (0.97, 0.999)
_FALSE_ALARMS = 0.01  # Of small cohorts, in which some column may do so by chance.
_MAX_CODES, _UP_AND_DOWN = 12, 2  # Of a flag: its values, and its changes in a record.
_MISTYPED = 0.04  # Of the records. A few wrong entries do not make a copy of the label harmless.


def giveaways(
    traces: Mapping[Hashable, Trace], y: np.ndarray, records: np.ndarray, groups: np.ndarray | None
) -> list[Hashable]:
    """Among the `records`. `y` holds class codes, or floats. `groups` count once where they agree.

    A signal that moves, such as a pulse, may tell the label by its course, which is the very task.
    It is suspect only if single readings do so, and if few other signals are like it.
    """
    if len(traces) < 2:
        return []
    records = np.random.default_rng(0).permutation(records)
    is_number = y.dtype.kind == "f"
    groups = np.arange(len(y)) if groups is None else groups
    doubt = _FALSE_ALARMS / len(traces)

    def sorted_by(values: np.ndarray) -> np.ndarray:
        order = records[np.argsort(values[records], kind="stable")]
        return order[np.append(True, (np.diff(groups[order]) != 0) | (np.diff(y[order]) != 0))]

    def tells_by_level(values: np.ndarray) -> bool:
        order = sorted_by(values)
        order = order[~pd.Index(groups[order]).duplicated()]
        return _levels_agree(values[order], y[order], doubt)

    def tells(values: np.ndarray, is_signal: bool = False) -> bool:
        order = sorted_by(values)
        orders = [order[part] for part in _telling_parts(values[order])]
        if is_number:
            return any(_tells_number(y[o], _OF_A_NUMBER[is_signal], doubt) for o in orders)
        told = (_told_classes(y[o], _OF_A_CLASS[is_signal], doubt) for o in orders)
        return any(each.all() if is_signal else each.any() for each in told)

    facts, signals, moving = [], [], 0
    for name, trace in traces.items():
        is_fact = trace.is_steady or _is_flag(trace)
        ends = ["first"] if trace.is_constant else ["first", "last", "min", "max"]
        moving += not is_fact
        if (
            (not trace.count.all() and tells(trace.count > 0))
            or (is_fact and any(tells(trace.at(end)) for end in ends))
            or (trace.is_constant and tells_by_level(trace.at("first")))
        ):
            facts.append(name)
        elif not is_fact and all(tells(trace.at(end), is_signal=True) for end in ends[:2]):
            signals.append(name)
    return facts + (signals if 2 * len(signals) <= moving else [])


def _is_flag(trace: Trace) -> bool:
    """Whether it has few values and seldom changes, unlike a count or a scale of pain."""
    changes = np.mean(trace.steps[0] != 0) * (trace.count[trace.count > 0].mean() - 1)
    parts = trace.values[:500], trace.values
    return changes <= _UP_AND_DOWN and all(len(pd.unique(part)) <= _MAX_CODES for part in parts)


def _telling_parts(values: np.ndarray) -> list[np.ndarray]:
    """Of sorted `values`: all, and those that are not missing, so long as they are most.

    A lowest or highest value that many share, such as -1 or 999, may stand for a missing one.
    """
    is_known = ~np.isnan(values)
    ends = values[is_known][[0, -1]] if is_known.any() else []
    codes = [end for end in ends if np.mean(values == end) > _MISTYPED + 1 / len(values)]
    parts = [is_known, *(is_known & (values != code) for code in codes)]
    return [np.ones(len(values), bool), *(part for part in parts if 0.5 < part.mean() < 1)]


def _levels_agree(values: np.ndarray, y: np.ndarray, doubt: float) -> bool:
    """Whether most records share their sorted value with others, and then their label too.

    This finds levels that have no order and few records each, such as dates in text.
    """
    second = np.flatnonzero(np.diff(values) == 0) + 1
    shared, is_number = np.union1d(second, second - 1), y.dtype.kind == "f"
    if 2 * len(shared) <= len(y):
        return False
    share = (_OF_A_NUMBER if is_number else _OF_A_CLASS)[0]
    for target in [rankdata(y)] if is_number else (1.0 * (y == c) for c in np.unique(y)):
        if spread := target[shared].var():
            left = np.square(target[second] - target[second - 1]).mean() / (2 * spread)
            sizes = np.unique(target[shared], return_counts=True)[1] / len(shared)
            unlike = len(second) * (1 - sizes @ sizes)  # The pairs that would differ by chance.
            if left < 1 - share and pdtr(left * unlike, unlike / 2) < doubt:
                return True
    return False


def _told_classes(y: np.ndarray, share: float, doubt: float) -> np.ndarray:
    """For each class, whether its records lie in a few runs, and in fewer than chance allows."""
    size = np.bincount(y)
    runs = np.bincount(y[np.diff(y, prepend=-1) != 0])[size > 0]
    size = size[size > 0]
    by_chance = size * (len(y) - size + 1) / len(y)
    is_told = runs - 1 < (1 - share) * (by_chance - 1)
    if len(size) == 2 and runs.sum() == 2:  # Rarer than one run, which may lie anywhere.
        chance = np.full(2, 2 * np.exp(gammaln(size + 1).sum() - gammaln(len(y) + 1)))
    else:  # The number of runs of one class is hypergeometric.
        chance = np.ones(len(size))
        for c in np.flatnonzero(is_told):
            chance[c] = len(size) * hypergeom.cdf(runs[c], len(y), len(y) - size[c] + 1, size[c])
    return is_told & (chance < doubt)


def _tells_number(y: np.ndarray, share: float, doubt: float) -> bool:
    """Whether neighbours are nearly as close in rank as if the labels themselves were sorted."""
    ranks, place = rankdata(y) - (len(y) + 1) / 2, np.arange(len(y)) - (len(y) - 1) / 2
    astray = np.abs(ranks - np.sign(ranks @ place) * place).argsort(kind="stable")
    y = y[np.sort(astray[: len(y) - int(_MISTYPED * len(y))])]
    ranks, ties = rankdata(y), np.unique(y, return_counts=True)[1]
    found, least = (np.square(np.diff(each)).sum() for each in (ranks, np.sort(ranks)))
    by_chance = 2 * len(y) * ranks.var()
    orders = gammaln(len(y) + 1) - gammaln(ties + 1).sum()
    is_rare = orders + np.log(doubt) > np.log(2)  # Among so few, only a perfect order would pass.
    return bool(is_rare and found - least < (1 - share) * (by_chance - least))
