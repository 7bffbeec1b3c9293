"""Segments: stretches of one series, such as records, between which nothing may flow."""

import torch
from torch import Tensor


def segment_lengths(segment: Tensor) -> Tensor:
    return segment.unique_consecutive(return_counts=True)[1]


def segment_bounds(segment: Tensor) -> tuple[Tensor, Tensor]:
    """For each row, the first and the last row of its segment."""
    lengths = segment_lengths(segment)
    if len(lengths) == 1:
        return torch.zeros_like(segment), torch.full_like(segment, len(segment) - 1)
    last = (lengths.cumsum(0) - 1).repeat_interleave(lengths)
    return last - lengths.repeat_interleave(lengths) + 1, last


class Neighborhood:
    """Shifts and moving sums along the rows of `[T, ...]` that stay inside each segment.

    Results leave out the first `skip` rows, which serve only as the others' past.
    """

    def __init__(self, segment: Tensor, skip: int = 0) -> None:
        self.first, self.last = (bound[skip:] for bound in segment_bounds(segment))
        self.rows = torch.arange(skip, len(segment))

    def _clamped(self, offset: int) -> Tensor:
        return (self.rows + offset).clamp(self.first, self.last)

    def shift(self, values: Tensor, offset: int) -> Tensor:
        """The values `offset` rows later, or those of the segment's nearer end."""
        return values.index_select(0, self._clamped(offset))

    def sums(self, values: Tensor, spans: list[tuple[int, int]]) -> list[Tensor]:
        """For each `(behind, ahead)`, the sums over that many rows around each row."""
        running = values.new_zeros(len(values) + 1, *values.shape[1:], dtype=torch.float64)
        running[1:] = values
        running.numpy().cumsum(0, out=running.numpy())  # Far faster than torch along a first axis.
        return [
            (
                running.index_select(0, self._clamped(ahead) + 1)
                - running.index_select(0, self._clamped(-behind))
            ).to(values.dtype)
            for behind, ahead in spans
        ]
