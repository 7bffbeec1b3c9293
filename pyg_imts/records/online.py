"""The moments that an online model learns from, and those at which it is asked."""

from dataclasses import replace

import numpy as np
import torch

from pyg_imts.data import SensorRecord
from pyg_imts.records.examples import Examples, Moments
from pyg_imts.records.folds import Folds
from pyg_imts.records.tasks import Task
from pyg_imts.tables.record_encoder import RecordEncoder
from pyg_imts.tables.stacked import StackedTable

_MOMENTS_A_RECORD, _FEWEST_MOMENTS = 4, 4000
_MOST_MOMENTS, _MOST_CELLS = 150_000, 5_000_000  # The second counts each sensor of each moment.
_IF_LABELS_CHANGE = 2  # Each moment then brings a label of its own.


def moments_at(
    encoder: RecordEncoder, table: StackedTable, records: SensorRecord, rows: np.ndarray
) -> Moments:
    """The table's encoded `records` as they stood at some of its `rows`, which are in order."""
    place = np.empty_like(table.order)
    place[table.order] = np.arange(len(place))
    # A record without rows was given an empty one.
    added = (np.bincount(table.owner, minlength=len(table)) == 0).cumsum()
    ends = torch.from_numpy(place[rows] + added[table.owner[rows]])
    return Moments(records, ends, encoder.static_at(table, records.static, rows))


def last_moments(records: SensorRecord, is_padded: bool) -> Moments:
    """Each record as it stands at its last row or, if padded, at its last reading."""
    ends = records.last_row
    if is_padded:
        read = records.mask.flatten(1).any(1).nonzero()[:, 0]
        ends = records.first_row.scatter_reduce(0, records.owner[read], read, "amax")
    return Moments(records, ends, records.static)


def training_moments(moments: Examples, task: Task, folds: Folds) -> tuple[Examples, Task, Folds]:
    """A sample that is spread along the records, and favours rare labels. Its weights undo that.

    The moments of one record are far from independent, so the weights add up to the records.
    """
    owner = moments.owner
    count, is_changing = len(owner.unique_consecutive()), task.y.diff()[owner.diff() == 0].any()
    wanted = max(_MOMENTS_A_RECORD * _IF_LABELS_CHANGE ** int(is_changing) * count, _FEWEST_MOMENTS)
    wanted = max(min(wanted, _MOST_CELLS // moments.records.x.size(1), _MOST_MOMENTS), count)
    chance = task.rarity().sqrt()
    for _ in range(5):
        chance = (chance * wanted / chance.sum()).clamp(max=1)
    order = chance.argsort(stable=True)
    # One draw from each stretch of equal chance: even steps could fall in time with the records.
    reached = chance[order].cumsum(0)
    draws = torch.arange(round(float(reached[-1]))).double()
    drawn = torch.searchsorted(reached, draws + torch.rand_like(draws)).clamp(max=len(order) - 1)
    kept = torch.cat([order[drawn], (chance == 1).nonzero()[:, 0]]).unique()
    kind = chance.unique(return_inverse=True)[1]
    weight = kind.bincount()[kind[kept]] / kind[kept].bincount()[kind[kept]].double()
    sample = replace(task.take(kept), weight=weight * count / weight.sum())
    sampled = Moments(moments.records, moments.row[kept], moments.static[kept])
    return sampled, sample, folds.of_moments(sampled.owner)
