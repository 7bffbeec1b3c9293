"""New series made from a table's own, so that a network cannot learn its episodes by heart."""

import numpy as np
import torch
from torch import Tensor

from pyg_imts.data import SensorData
from pyg_imts.data.gaps import interpolate

_MAX_BLEND, _GAIN, _SENSOR_GAIN = 0.5, 0.3, 0.05


def augment(
    data: SensorData, origin: Tensor, period: int, share: float, rng: np.random.Generator
) -> SensorData:
    """Blend a `share` of the segments with other rows, and rescale them about `origin` `[N, F]`.

    The other rows lie a multiple of `period` away, which keeps the time of day.
    """

    def for_each_row(values: np.ndarray) -> Tensor:
        return torch.from_numpy(values * chosen).float()[data.segment]

    shape = (int(data.segment[-1]) + 1, 1, 1)
    chosen = rng.random(shape) < share
    offset = period * int(rng.integers(data.num_steps // period + 1))
    other = interpolate(data.x, data.mask, data.time, data.segment).roll(offset, 0)
    blended = data.x.lerp(other, for_each_row(rng.uniform(0, _MAX_BLEND, shape)))
    gain = rng.normal(0, _GAIN, shape) + rng.normal(0, _SENSOR_GAIN, (shape[0], *origin.shape))
    x = origin + (blended - origin) * for_each_row(gain).exp()

    # Where the other rows break off, a blend would jump.
    breaks = data.segment.diff(prepend=data.segment[:1] - 1) != 0
    breaks |= breaks.roll(offset) & (for_each_row(np.ones(shape)).flatten() > 0)
    return SensorData(x, data.mask, data.time, segment=breaks.cumsum(0), day=data.days)
