"""Batches of labelled records."""

from collections.abc import Iterator
from typing import Protocol

import torch
from torch import Tensor

from pyg_imts.data import LengthSampler, SensorRecord
from pyg_imts.training import distributed
from pyg_imts.training.schedule import Schedule

_ROWS_AT_ONCE = 8000


class Records(Protocol):
    """A `SensorRecord`, or anything else from which records can be taken."""

    @property
    def length(self) -> Tensor: ...

    def take(self, index: Tensor) -> SensorRecord: ...


def thinned(y: Tensor, imbalance: int) -> Tensor:
    """Random positions among which no class outnumbers all others over `imbalance` times.

    This shifts that class's logit by a constant, which the blend's calibration takes out again.
    """
    order = torch.randperm(len(y))
    if y.is_floating_point():
        return order
    is_common = y[order] == y.bincount().argmax()
    return order[~is_common | (is_common.cumsum(0) <= imbalance * (~is_common).sum().clamp(min=20))]


def labelled_batch(inputs: Records, y: Tensor, index: Tensor) -> SensorRecord:
    batch = inputs.take(index).padded()
    batch.y = y[index]
    return batch


def record_batches(
    inputs: Records, y: Tensor, index: Tensor, schedule: Schedule, imbalance: int
) -> Iterator[SensorRecord]:
    """Endless padded batches of the records at `index`, thinned afresh in each pass."""
    while True:
        chosen = index[thinned(y[index], imbalance)]
        size = min(distributed.share_of(schedule.batch_size), len(chosen))
        chosen = chosen[: len(chosen) // size * size]
        for part in LengthSampler(inputs.length[chosen], size):
            batch = labelled_batch(inputs, y, chosen[part])
            batch.mask = batch.mask & (torch.rand_like(batch.x) >= schedule.hidden_share)
            yield batch


def by_length(length: Tensor) -> tuple[Tensor, ...]:
    """The positions of all records, in batches of like length."""
    return length.argsort().split(_ROWS_AT_ONCE // int(length.max()) + 1)
