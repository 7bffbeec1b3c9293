"""What the parts judge: whole records, or records as they stood at some moments."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from pyg_imts.data import SensorRecord
from pyg_imts.data.runs import GrowingRuns, Runs
from pyg_imts.data.summaries import COUNTS, STATISTICS, Memories, Summaries, cell_chunks
from pyg_imts.parallel import map_tasks
from pyg_imts.records.prefixes import Prefixes
from pyg_imts.training.record_batches import Records

Digest = Callable[[SensorRecord], SensorRecord]
_LEVELS = [STATISTICS.index(n) for n in ("last", "mean", "spread", "mean_change", "latest_mean")]
_EXAMPLES_AT_ONCE = 4096


@dataclass
class Examples:
    """Each of the `records`, whole."""

    records: SensorRecord

    def __len__(self) -> int:
        return len(self.row)

    @property
    def row(self) -> Tensor:
        """For each example, the last row of `records` that it reads. They ascend."""
        return self.records.last_row

    @property
    def owner(self) -> Tensor:
        """For each example, the position of its record."""
        return torch.searchsorted(self.records.last_row, self.row)

    @property
    def static(self) -> Tensor:
        return self.records.static

    def take(self, index: Tensor) -> Self:
        """The examples at the ascending positions `index`, and only the records that they need."""
        return type(self)(self.records.take(index))

    def with_records(self, records: SensorRecord) -> Self:
        """With other values in the same rows."""
        return replace(self, records=records)

    def groups(self) -> list[Tensor]:
        """The positions of all examples, in groups that split no record and are quick to judge."""
        starts = torch.stack([chunk[0] for chunk in cell_chunks(self.records)])
        groups = torch.arange(len(self)).tensor_split(torch.searchsorted(self.owner, starts))
        return [group for group in groups if len(group)]

    def tables(self, duration: float | None, memories: Memories) -> Iterator[tuple[Tensor, Tensor]]:
        """Piece by piece, the examples' positions and a row of features for each.

        They are each sensor's summaries, how much was measured, and the static features. Without
        a `duration`, there are only the last.
        """
        records, static = self.records, self.static
        pieces = torch.arange(len(self)).split(_EXAMPLES_AT_ONCE)
        if duration is None:
            yield from ((piece, static[piece]) for piece in pieces)
            return
        summaries = Summaries(records, self._runs(), duration, memories)
        readings, rows, firsts = (
            records.mask.flatten(1).sum(1),
            self.row,
            records.first_row[self.owner],
        )
        empty_rows = torch.cat([readings.new_zeros(1), (readings == 0).cumsum(0)])
        for piece in pieces:
            row, first = rows[piece], firsts[piece]
            summary = summaries.at(row)
            totals = summary[..., COUNTS].double().sum(1).float()
            # How unusual the sensors are as a whole, which no single split could see.
            unusual = summary[..., _LEVELS].abs().clamp(max=3).double().nanmean(1).float()
            sizes = [
                records.time[row],
                row - first + 1,
                empty_rows[row + 1] - empty_rows[first],
                (summary[..., 0] > 0).sum(1),
                readings[row],
            ]
            whole = [totals, unusual, torch.stack(sizes, 1).float(), static[piece]]
            yield piece, torch.cat([summary.flatten(1), *whole], dim=1)

    def describe(self, duration: float | None, memories: Memories) -> Tensor:
        """The `tables` as one."""

        def of_group(index: Tensor) -> Tensor:
            return torch.cat([table for _, table in self.take(index).tables(duration, memories)])

        return torch.cat(map_tasks(of_group, self.groups()))

    def binned(self, width: float, reach: int, digest: Digest) -> Records:
        """For a network: the last `reach` bins of `width` steps of each example."""
        records = self.records.binned(width)
        if records.length.max() > reach:
            from_end = records.last_row[records.owner] - torch.arange(len(records.x))
            records = records.rows((from_end < reach).nonzero()[:, 0])
            records.length = records.length.clamp(max=reach)
        return digest(records)

    def _runs(self) -> Runs:
        return Runs(self.records)


@dataclass
class Moments(Examples):
    """The `records` up to each row of `ends`, with the static features `known` by then."""

    ends: Tensor
    known: Tensor

    @property
    def row(self) -> Tensor:
        return self.ends

    @property
    def static(self) -> Tensor:
        return self.known

    def take(self, index: Tensor) -> Self:
        owner = torch.searchsorted(self.records.last_row, self.ends[index])
        kept, place = owner.unique_consecutive(return_inverse=True)
        records = self.records.take(kept)
        ends = self.ends[index] - self.records.first_row[owner] + records.first_row[place]
        return type(self)(records, ends, self.known[index])

    def binned(self, width: float, reach: int, digest: Digest) -> Records:
        return Prefixes(self.records, self.ends, width, reach, digest)

    def _runs(self) -> Runs:
        return GrowingRuns(self.records)
