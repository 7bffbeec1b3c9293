"""Columns that alone all but give the label away.

The records are sorted by a column. If neighbours then nearly always have the same label, the column
determines it, in whatever coding. For numbers, this is the idea of Chatterjee's coefficient (2021).
"""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd
from scipy.special import gammaln
from scipy.stats import hypergeom, rankdata

from pyg_imts.records.guards.traces import Trace

# The share of the labels' variance that a column must explain: a fact, and a moving signal.
_OF_A_CLASS, _OF_A_NUMBER = (0.75, 0.95), (0.97, 0.999)
_FALSE_ALARMS = 0.01  # Of small cohorts, in which some column may do so by chance.
_MAX_CODES = 12


def giveaways(
    traces: Mapping[Hashable, Trace], y: np.ndarray, records: np.ndarray, groups: np.ndarray | None
) -> list[Hashable]:
    """Among the `records`. `y` holds class codes, or floats. `groups` count once where they agree.

    A signal that moves, such as a pulse, may tell the label by its course, which is the very task.
    It is suspect only if single readings do so, and if few other columns are like it.
    """
    if len(traces) < 2:
        return []
    records = np.random.default_rng(0).permutation(records)
    is_number = y.dtype.kind == "f"
    groups = np.arange(len(y)) if groups is None else groups
    doubt = _FALSE_ALARMS / len(traces)

    def tells(values: np.ndarray, is_signal: bool = False) -> bool:
        order = records[np.argsort(values[records], kind="stable")]
        order = order[np.append(True, (np.diff(groups[order]) != 0) | (np.diff(y[order]) != 0))]
        known = order[~np.isnan(values[order])]
        # Where a column is missing it need not tell, so long as most records have it.
        orders = [order, *[known] * (len(order) / 2 < len(known) < len(order))]
        if is_number:
            return any(_tells_number(y[o], _OF_A_NUMBER[is_signal], doubt) for o in orders)
        told = (_told_classes(y[o], _OF_A_CLASS[is_signal], doubt) for o in orders)
        return any(each.all() if is_signal else each.any() for each in told)

    facts, signals = [], []
    for name, trace in traces.items():
        is_fact = trace.is_steady or _is_coded(trace)
        ends = ["first"] if trace.is_constant else ["first", "last", "min", "max"]
        if (not trace.count.all() and tells(trace.count > 0)) or (
            is_fact and any(tells(trace.at(end)) for end in ends)
        ):
            facts.append(name)
        elif not is_fact and all(tells(trace.at(end), is_signal=True) for end in ends[:2]):
            signals.append(name)
    return facts + (signals if 2 * len(signals) <= len(traces) else [])


def _is_coded(trace: Trace) -> bool:
    return all(len(pd.unique(part)) <= _MAX_CODES for part in (trace.values[:500], trace.values))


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
    ranks, ties = rankdata(y), np.unique(y, return_counts=True)[1]
    found, least = (np.square(np.diff(each)).sum() for each in (ranks, np.sort(ranks)))
    by_chance = 2 * len(y) * ranks.var()
    orders = gammaln(len(y) + 1) - gammaln(ties + 1).sum()
    is_rare = orders + np.log(doubt) > np.log(2)  # Among so few, only a perfect order would pass.
    return bool(is_rare and found - least < (1 - share) * (by_chance - least))
