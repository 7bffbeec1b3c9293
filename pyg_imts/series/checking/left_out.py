"""Each reading's error when the Gaussian graph model predicts it from the cells around it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from pyg_imts.data import SensorData
from pyg_imts.data.gaps import interpolate
from pyg_imts.gaussian import GaussianGraphModel, GaussianSettings
from pyg_imts.gaussian.regression import Regressions
from pyg_imts.gaussian.seasons import seasonal_terms
from pyg_imts.series.checking.grid import BridgedGrid

_SETTINGS = {"lags": 3, "shrinkage": 50.0, "root": False, "tails": None, "memory": 0}
_ROWS_A_NEIGHBOR, _MOST_NEIGHBORS = 40, 14
_DENSE_COLUMNS = 300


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
class LeftOut:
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

    def __call__(self, grid: BridgedGrid) -> Evidence:
        model, around, count = self.gaussian, grid.around, len(grid.x)
        z = (grid.x - model.warp.scaler.mean.numpy()) / model.warp.scaler.scale.numpy()
        weight = (grid.seen & (around.rows > around.first)[:, None]).astype(z.dtype)
        lagged = z.take(around.clamped(-np.arange(model.lags + 1)), 0)
        terms = seasonal_terms(torch.from_numpy(grid.day), model.daily, model.weekly).numpy()
        innovation = sum(each @ matrix.T for each, matrix in zip(lagged, self._lags, strict=True))
        innovation = (innovation - terms.astype(z.dtype) @ self._seasonal) * weight
        pull, stiffness = np.zeros_like(z), np.full_like(z, 1e-6)
        for lag, matrix in enumerate(self._lags[: 1 if self.causal else count]):
            same = (around.rows + lag <= around.last)[: count - lag, None]
            pull[: count - lag] += innovation[lag:] @ matrix * same
            stiffness[: count - lag] += weight[lag:] @ (matrix * matrix) * same
        other = lagged[2] if self.causal else z.take(around.clamped(1), 0)
        rise = z - (lagged[1] if self.causal else (lagged[1] + other) / 2)
        return Evidence(z, pull / stiffness, innovation, rise, lagged[1] - other)

    def _matrix(self, values: Tensor) -> Any:
        """`values` `[D, K]` at their neighbours' places in `[D, D]`, sparse if that is large."""
        (size, count), columns = values.shape, self.gaussian.neighbors.numpy().ravel()
        matrix = csr_array(
            (values.numpy().ravel(), columns, np.arange(size + 1) * count), (size,) * 2
        )
        return matrix if size > _DENSE_COLUMNS else matrix.toarray()

    @cached_property
    def _lags(self) -> list[Any]:
        return [self._matrix(each) for each in self.gaussian.coefficients.unbind(-1)]

    @cached_property
    def _seasonal(self) -> np.ndarray:
        return (self.gaussian.seasonal.T / self.gaussian.sigma).numpy()

    @cached_property
    def peers(self) -> Any:
        """`[D, D]`: each row weighs a column's neighbours, and sums to one if it has any."""
        strengths = self.gaussian.strengths().clone()
        strengths[:, 0] = 0
        return self._matrix(strengths / strengths.sum(1, keepdim=True).clamp(min=1e-9))
