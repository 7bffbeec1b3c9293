"""Windows over a series, cut on demand."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Dataset

from pyg_imts.data.segments import segment_bounds, segment_lengths
from pyg_imts.data.sensor_data import SensorData


def _starts(length: int, window: int, stride: int) -> list[int]:
    final = max(length - window, 0)
    return [*range(0, final, stride), final]


class SlidingWindows(Dataset):
    """Windows of `window` rows, one every `stride` rows and a last one that ends with the series.

    The windows are views of `data`, so they take no memory of their own.

    With a `horizon`, each is a copy with that many more rows, whose readings are hidden: they have
    moved from `x` to `target`.
    """

    def __init__(
        self,
        data: SensorData,
        window: int,
        stride: int = 1,
        transform: Callable[[SensorData], SensorData] | None = None,
        horizon: int = 0,
    ) -> None:
        if not 0 <= horizon < data.num_steps:
            raise ValueError(f"Expected a horizon of 0 to {data.num_steps - 1} rows, got {horizon}")
        if not 1 <= window <= data.num_steps - horizon or stride < 1:
            raise ValueError(
                f"Expected a window of 1 to {data.num_steps - horizon} rows and a positive stride, "
                f"got {window} and {stride}"
            )
        super().__init__(transform=transform)
        self.series = data
        self.window = window
        self.horizon = horizon
        self.starts = _starts(data.num_steps - horizon, window, stride)

    def len(self) -> int:
        return len(self.starts)

    def get(self, idx: int) -> SensorData:
        start, rows = self.starts[idx], self.window + self.horizon
        out = self.series.rows(slice(start, start + rows))
        is_later = torch.arange(rows, device=out.x.device) >= self.window
        return out.hide(is_later.view(-1, 1, 1)) if self.horizon else out


def covering_windows(segment: Tensor, window: int, stride: int, rows: int) -> Iterator[Tensor]:
    """Row indices `[B, T]`, about `rows` at a time, that cover each segment without padding."""
    starts: dict[int, list[int]] = {}
    first = 0
    for length in segment_lengths(segment).tolist():
        own = [first + start for start in _starts(length, window, stride)]
        starts.setdefault(min(length, window), []).extend(own)
        first += length
    for length, group in starts.items():
        index = torch.tensor(group).unsqueeze(1) + torch.arange(length)
        yield from index.split(max(rows // length, 1))


def random_windows(
    segment: Tensor, window: int, rows: int, rng: np.random.Generator
) -> Iterator[Tensor]:
    """Endless row indices `[B, T]` of about `rows` rows, each window inside one segment."""
    first, last = (bound.numpy() for bound in segment_bounds(segment))
    room = last - first + 1
    roomiest_first = np.argsort(-room, kind="stable")
    negated_room = -room[roomiest_first]
    while True:
        # A batch shares one length, so that nothing is padded.
        length = min(window, int(rng.choice(room)))
        fitting = roomiest_first[: np.searchsorted(negated_room, -length, side="right")]
        middle = rng.choice(fitting, max(rows // length, 1))
        start = np.clip(middle - length // 2, first[middle], last[middle] + 1 - length)
        yield torch.from_numpy(start[:, None] + np.arange(length))


def join_stretches(data: SensorData, starts: np.ndarray, length: int) -> SensorData:
    """The `length` rows from each of `starts`, one after another, each beginning a new segment."""
    out = data.rows(torch.from_numpy(starts[:, None] + np.arange(length)).flatten())
    begins = out.segments.diff(prepend=out.segments[:1]) != 0
    begins[::length] = True
    out.segment = begins.cumsum(0)
    return out


def sample_rows(data: SensorData, rows: int, stretches: int = 8) -> SensorData:
    """At most `rows` rows of `data`, in evenly spread stretches."""
    if data.num_steps <= rows:
        return data
    length = rows // stretches
    return join_stretches(
        data, np.linspace(0, data.num_steps - length, stretches, dtype=int), length
    )


def blend_windows(
    data: SensorData, window: int, stride: int, rows: int, estimate: Callable[[Tensor], Tensor]
) -> Tensor:
    """Join `estimate(index)` of the covering windows, trusting each most in its middle."""
    total, weight = torch.zeros_like(data.x), data.x.new_zeros(data.num_steps)
    for index in covering_windows(data.segments, window, stride, rows):
        rising = torch.arange(1, index.size(1) + 1, dtype=weight.dtype)
        taper = rising.minimum(rising.flip(0)).expand_as(index).flatten()
        total.index_add_(0, index.flatten(), estimate(index).flatten(0, 1) * taper.view(-1, 1, 1))
        weight.index_add_(0, index.flatten(), taper)
    return total / weight.view(-1, 1, 1)
