"""The beginnings of records, in bins, cut only when a network asks for them."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from pyg_imts.data import SensorRecord
from pyg_imts.data.runs import running_sums


class Prefixes:
    """For each of the rows `ends`, the last `reach` bins of its record up to that row.

    Bins of `width` steps count from a record's start. So prefixes share all but their last bin,
    and each costs the same however long the record is.
    """

    def __init__(
        self,
        records: SensorRecord,
        ends: Tensor,
        width: float,
        reach: int,
        digest: Callable[[SensorRecord], SensorRecord],
    ) -> None:
        owner = records.owner
        # The margin keeps evenly spaced rows from straddling a bin's edge by rounding.
        time = (records.time / width + 1e-3).floor()
        opens = torch.ones_like(owner, dtype=torch.bool)
        opens[1:] = (owner[1:] != owner[:-1]) | (time[1:] != time[:-1])
        number, closes = opens.cumsum(0) - 1, opens.roll(-1).nonzero()[:, 0]
        rows = torch.cat([closes, ends])

        x = torch.empty(len(rows), *records.x.shape[1:])
        for out, values, mask in zip(
            *(part.flatten(1).T for part in (x, records.x, records.mask)), strict=True
        ):
            terms = np.stack([values.numpy(), mask.numpy()], dtype=float).T
            total, count = torch.from_numpy(running_sums(terms, ~opens.numpy()))[rows].T
            out.copy_(total / count)
        self._bins = SensorRecord(x, time=time[rows])
        """The whole bins, and then the last bin of each prefix as far as it reaches."""
        self._whole, self._last, self._digest = len(closes), number[ends], digest
        self.length = (self._last - number[records.first_row[owner[ends]]] + 1).clamp(max=reach)

    def take(self, index: Tensor) -> SensorRecord:
        length = self.length[index]
        ends = length.cumsum(0) - 1
        rows = (self._last[index] - ends).repeat_interleave(length) + torch.arange(
            int(length.sum())
        )
        rows[ends] = self._whole + index
        records = self._bins.rows(rows)
        records.length = length
        return self._digest(records)
