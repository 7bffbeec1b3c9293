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
    doubt: np.ndarray
    """How many times wider the error's spread is than with no gap around."""


@dataclass
class LeftOut:
    """Nothing is solved for. A gap's own equation is dropped, and those that read it count less.

    `roughness` `[D]` is the variance of what the bridge over a gap misses.
    """

    gaussian: GaussianGraphModel
    causal: bool
    roughness: np.ndarray

    @classmethod
    def fit(cls, data: SensorData, causal: bool, steps_a_day: float) -> Self:
        has_days = data.num_steps >= 3 * steps_a_day
        settings = GaussianSettings(
            neighbors=int(np.clip(data.num_steps // _ROWS_A_NEIGHBOR, 2, _MOST_NEIGHBORS)),
            daily=min(round(steps_a_day) // 4, 3) * has_days,
            **_SETTINGS,  # type: ignore[arg-type]
        )
        filled = interpolate(data.x, data.mask, data.time, data.segments).flatten(1)
        gaussian = Regressions(data).fit(filled, settings, passes=2)
        steps, seen = gaussian.warp.forward(filled).diff(dim=0), data.mask.flatten(1)
        pairs = seen[1:] & seen[:-1]
        roughness = ((steps * pairs).square().sum(0) + 1) / (pairs.sum(0) + 1)
        return cls(gaussian, causal, roughness.numpy() / (1 if causal else 2))

    def __call__(self, grid: BridgedGrid) -> Evidence:
        model, around, count = self.gaussian, grid.around, len(grid.x)
        z = (grid.x - model.warp.scaler.mean.numpy()) / model.warp.scaler.scale.numpy()
        earlier = around.clamped(-np.arange(model.lags + 1))
        lagged, unknown = z.take(earlier, 0), (~grid.seen * self.roughness).take(earlier[:2], 0)
        counts = grid.seen & (around.rows > around.first)[:, None]
        weight = counts / (1 + unknown[0] @ self._squares[0].T + unknown[1] @ self._squares[1].T)
        terms = seasonal_terms(torch.from_numpy(grid.day), model.daily, model.weekly).numpy()
        innovation = sum(each @ matrix.T for each, matrix in zip(lagged, self._lags, strict=True))
        innovation = (innovation - terms.astype(z.dtype) @ self._seasonal) * counts
        weighed = innovation * weight
        pull, stiffness = np.zeros_like(z), np.full_like(z, 1e-6)
        for lag, matrix in enumerate(self._lags[: 1 if self.causal else count]):
            same = (around.rows + lag <= around.last)[: count - lag, None]
            pull[: count - lag] += weighed[lag:] @ matrix * same
            stiffness[: count - lag] += weight[lag:] @ self._squares[lag] * same
        other = lagged[2] if self.causal else z.take(around.clamped(1), 0)
        rise = z - (lagged[1] if self.causal else (lagged[1] + other) / 2)
        doubt = np.sqrt(self._stiffness / stiffness)
        return Evidence(z, pull / stiffness, innovation, rise, lagged[1] - other, doubt)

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
    def _squares(self) -> list[Any]:
        return [each * each for each in self._lags]

    @cached_property
    def _stiffness(self) -> np.ndarray:
        return np.sum([each.sum(0) for each in self._squares[: 1 if self.causal else None]], 0)

    @cached_property
    def _seasonal(self) -> np.ndarray:
        return (self.gaussian.seasonal.T / self.gaussian.sigma).numpy()

    @cached_property
    def peers(self) -> Any:
        """`[D, D]`: each row weighs a column's neighbours, and sums to one if it has any."""
        strengths = self.gaussian.strengths().clone()
        strengths[:, 0] = 0
        return self._matrix(strengths / strengths.sum(1, keepdim=True).clamp(min=1e-9))
