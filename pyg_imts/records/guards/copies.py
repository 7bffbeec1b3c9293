"""Records that are in a cohort more than once, and so must not validate each other."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from pyg_imts.data import SensorRecord

_WINDOW = 24  # The readings at each end by which likely pairs are found.
_TELLING = 8  # Different values in those.
_ROUNDING = 0.03  # In spreads, as the root of a mean square.
_NEIGHBORS, _DIRECTIONS, _MOST_COPIES = 4, 6, 10
_COLUMNS_APART = 10.0


def find_copies(records: SensorRecord, is_signal: np.ndarray, is_id: np.ndarray) -> np.ndarray:
    """A number for each record, which its copies share.

    Copies have the same readings, but for rounding, or one is the start or the end of the other.
    If those say enough, only the sensors that `is_signal` marks are compared: times, static
    features and the like may differ. What `is_id` marks, among the sensors and then the static
    features, always may.
    """
    x, mask = records.x.flatten(1).numpy(), records.mask.flatten(1).numpy()
    is_id, is_static_id = np.split(is_id, [len(is_signal)])
    is_signal = next(each for each in (is_signal, ~is_id, is_id) if each.any())
    cells, first_row = np.flatnonzero(mask & is_signal), records.first_row.numpy()
    edges = cells.searchsorted(np.append(first_row, len(x)) * x.shape[1])
    # The last entry pads the windows.
    values, columns = np.append(x.ravel()[cells], 0), np.append(cells % x.shape[1], 0)
    marked = values + _COLUMNS_APART * columns
    steps, count = np.arange(_WINDOW), np.diff(edges)[:, None]
    head, tail = (
        np.where(steps < count, at, -1)
        for at in (edges[:-1, None] + steps, edges[1:, None] - 1 - steps)
    )
    ends = np.hstack([head, tail])
    is_telling = _variety(values, ends) >= _TELLING
    is_flat = _variety(marked, ends) <= _variety(columns, ends) + 1

    others = np.column_stack([records.time.numpy().round(3), x[:, ~is_signal & ~is_id]])
    rest = np.hstack([records.static.numpy()[:, ~is_static_id], np.add.reduceat(others, first_row)])
    rest[is_telling] = 0
    same = _numbered(pd.DataFrame(rest).assign(readings=_hashes(marked[:-1], edges)))
    # Many records can be blank, or all zeros, without being one.
    same = _without_crowds(same, is_flat)

    _, distinct, same = np.unique(same, return_index=True, return_inverse=True)
    telling = distinct[is_telling[distinct]]
    pairs = [
        (same[a], same[b])
        for window, direction in ((head, 1), (tail, -1))
        for a, b in telling[_close_pairs(marked[window[telling]])]
        if _overlap(*(marked[edges[n] : edges[n + 1]][::direction] for n in (a, b)))
    ]
    return _without_crowds(_components(np.array(pairs), len(distinct)), True)[same]


def merged_groups(copies: np.ndarray, groups: np.ndarray | None) -> np.ndarray | None:
    """Groups, numbered from zero, that also keep copies together. `None` if none are needed."""
    if len(np.unique(copies)) in (1, len(copies)):
        return groups
    if groups is None:
        return pd.factorize(copies)[0]
    _, first, own = np.unique(copies, return_index=True, return_inverse=True)
    return _components(np.column_stack([groups, groups[first[own]]]), groups.max() + 1)[groups]


def _variety(values: np.ndarray, window: np.ndarray) -> np.ndarray:
    ordered = np.sort(np.where(window < 0, np.nan, values[window]))
    return (np.diff(ordered) > 0).sum(1) + 1


def _hashes(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Of each stretch of `values`. Sums of unsigned integers wrap around."""
    place = np.arange(len(values)) - edges[:-1].repeat(np.diff(edges))
    terms = pd.util.hash_array(values) * (2 * place + 1).astype(np.uint64)
    return np.diff(np.append(np.uint64(0), terms.cumsum())[edges])


def _numbered(rows: pd.DataFrame) -> np.ndarray:
    return pd.factorize(pd.util.hash_pandas_object(rows, index=False))[0]


def _close_pairs(windows: np.ndarray) -> np.ndarray:
    """Searched in a few random directions, in which a tree stays quick."""
    sets = _numbered(pd.DataFrame(windows))
    if len(rare := np.flatnonzero(np.bincount(sets)[sets] <= _MOST_COPIES)) < 2:
        return np.zeros((0, 2), dtype=np.int64)
    points = windows[rare] @ np.random.default_rng(0).standard_normal((_WINDOW, _DIRECTIONS))
    reach = 2 * _ROUNDING * _WINDOW**0.5
    tree = KDTree(points)
    found = tree.query(points, _NEIGHBORS + 1, distance_upper_bound=reach * _DIRECTIONS)[1]
    own, rank = np.nonzero((found < len(rare)) & (found != np.arange(len(rare))[:, None]))
    pairs = rare[np.column_stack([own, found[own, rank]])]
    return pairs[np.linalg.norm(windows[pairs[:, 0]] - windows[pairs[:, 1]], axis=1) < reach]


def _overlap(one: np.ndarray, other: np.ndarray) -> bool:
    shared = min(len(one), len(other))
    difference = one[:shared] - other[:shared]
    return bool(difference @ difference < shared * _ROUNDING**2)


def _components(pairs: np.ndarray, count: int) -> np.ndarray:
    links = coo_array((np.ones(len(pairs)), pairs.reshape(-1, 2).T.astype(int)), (count, count))
    return connected_components(links, directed=False)[1]


def _without_crowds(sets: np.ndarray, may_be_alike: np.ndarray | bool) -> np.ndarray:
    """Large sets are broken up: their records are of one kind, and not copies."""
    is_crowd = may_be_alike & (np.bincount(sets)[sets] > _MOST_COPIES)
    return np.where(is_crowd, len(sets) + np.arange(len(sets)), sets)
