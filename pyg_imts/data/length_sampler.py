"""Batches of records of like length, which waste little on padding."""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.utils.data import Sampler

_BATCHES_A_POOL = 8


class LengthSampler(Sampler[list[int]]):
    """A `batch_sampler` for `DataLoader`.

    Args:
        lengths: The rows of each record.
        batch_size: Records a batch.
        shuffle: Sort within random pools of a few batches, so that each pass has new batches in a
            new order. If `False`, sort all records.
    """

    def __init__(
        self, lengths: Tensor | Sequence[int], batch_size: int, shuffle: bool = True
    ) -> None:
        self.lengths = torch.as_tensor(lengths)
        self.batch_size = batch_size
        self.shuffle = shuffle

    def __len__(self) -> int:
        return math.ceil(len(self.lengths) / self.batch_size)

    def __iter__(self) -> Iterator[list[int]]:
        order = torch.randperm if self.shuffle else torch.arange
        count = len(self.lengths)
        pools = order(count).split(_BATCHES_A_POOL * self.batch_size if self.shuffle else count)
        batches = [
            batch
            for pool in pools
            for batch in pool[self.lengths[pool].argsort(stable=True)].split(self.batch_size)
        ]
        return (batches[index].tolist() for index in order(len(batches)))
