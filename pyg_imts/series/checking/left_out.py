"""Each reading's error when the Gaussian graph model predicts it from the cells around it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from pyg_imts.data import SensorData
from pyg_imts.data.gaps import interpolate
from pyg_imts.data.segments import Neighborhood
from pyg_imts.gaussian import GaussianGraphModel, GaussianSettings
from pyg_imts.gaussian.model import CachesMatrices, neighbor_matrix
from pyg_imts.gaussian.regression import Regressions

_SETTINGS = {"lags": 3, "shrinkage": 50.0, "root": False, "tails": None, "memory": 0}
_ROWS_A_NEIGHBOR, _MOST_NEIGHBORS = 40, 14


class Evidence(NamedTuple):
    """`[T, D]` each, in standard deviations."""

    z: np.ndarray
    """The series, with its gaps bridged."""
    error: np.ndarray
    """The reading less its estimate."""
    innovation: np.ndarray
    rise: np.ndarray
    """The reading less what the rows beside it suggest."""
    across: np.ndarray
    """The difference between those rows: if causal, the two before."""


@dataclass
class LeftOut(CachesMatrices):
    """Gaps are bridged plainly, and their own equations dropped, so that nothing is solved for."""

    gaussian: GaussianGraphModel
    causal: bool

    @classmethod
    def fit(cls, data: SensorData, causal: bool, steps_a_day: float) -> Self:
        has_days = data.num_steps >= 3 * steps_a_day
        settings = GaussianSettings(
            neighbors=int(np.clip(data.num_steps // _ROWS_A_NEIGHBOR, 2, _MOST_NEIGHBORS)),
            daily=min(round(steps_a_day) // 4, 3) * has_days,
            **_SETTINGS,  # type: ignore[arg-type]
        )
        filled = interpolate(data.x, data.mask, data.time, data.segments).flatten(1)
        return cls(Regressions(data).fit(filled, settings, passes=2), causal)

    def __call__(self, data: SensorData, x: Tensor, around: Neighborhood) -> Evidence:
        """`x` `[T, D]` is `data` with its gaps bridged."""
        model, equations = self.gaussian, self.gaussian.equations
        z = model.warp.forward(x)
        counts = data.mask.flatten(1) & torch.from_numpy(around.rows > around.first)[:, None]
        weight, lagged = counts.to(z.dtype), around.shift(z, list(range(0, -model.lags - 1, -1)))
        misfit = sum(
            matrix @ each.T for matrix, each in zip(equations.matrices, lagged, strict=True)
        )
        innovation = (misfit.T - model.drift(data)) * weight  # type: ignore[union-attr]
        pull, stiffness = torch.zeros_like(z), torch.full_like(z, 1e-6)
        for lag, (matrix, squares) in enumerate(self._readers[: len(z)]):
            same = torch.from_numpy(around.rows + lag <= around.last)[: len(z) - lag, None]
            pull[: len(z) - lag] += (matrix @ innovation[lag:].T).T * same
            stiffness[: len(z) - lag] += (squares @ weight[lag:].T).T * same
        other = lagged[2] if self.causal else around.shift(z, 1)
        rise = z - (lagged[1] if self.causal else (lagged[1] + other) / 2)
        parts = z, pull / stiffness, innovation, rise, lagged[1] - other
        return Evidence(*(part.numpy() for part in parts))

    @cached_property
    def _readers(self) -> list[tuple[Tensor, Tensor]]:
        """By lag, how each column counts in the equations that may be used, and the squares."""
        return [(each, each * each) for each in self.gaussian.equations.transposed][
            : 1 if self.causal else None
        ]

    @cached_property
    def peers(self) -> Tensor:
        """`[D, D]`: each row weighs a column's neighbours, and sums to one if it has any."""
        strengths = self.gaussian.strengths().clone()
        strengths[:, 0] = 0
        return neighbor_matrix(
            self.gaussian.neighbors, strengths / strengths.sum(1, keepdim=True).clamp(min=1e-9)
        )
