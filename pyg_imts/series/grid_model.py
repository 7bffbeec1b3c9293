"""Filling a standardised series on its grid, piece by piece."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from pyg_imts.data import SensorData
from pyg_imts.data.segments import segment_lengths
from pyg_imts.data.windows import blend_windows, join_stretches
from pyg_imts.gaussian import Filter, FilterState, GaussianGraphModel, Smoother
from pyg_imts.models import ImputationModel

_PIECE_CELLS, _MIN_PIECE_ROWS, _PIECE_OVERLAP = 500_000, 1024, 256
BATCH_CELLS = 100_000
TOLERANCE = 3e-4


@dataclass
class GridModel(ABC):
    """
    Attributes:
        gaussian: The Gaussian graph model.
        causal: Read no later row.
        network: The trained network, if any.
    """

    gaussian: GaussianGraphModel
    causal: bool
    network: ImputationModel | None = None

    @cached_property
    def _filter(self) -> Filter:
        return Filter(self.gaussian)

    def fill(self, data: SensorData, state: Any = None) -> tuple[Tensor, Any]:
        """An estimate of every missing cell, worked out in pieces of bounded size."""
        width = data.x[0].numel()
        if self.causal:
            return self._scan(data, state, max(BATCH_CELLS // width, 1))

        def fill_pieces(index: Tensor) -> Tensor:
            pieces = join_stretches(data, index[:, 0].numpy(), index.size(1))
            return self._estimate(pieces)[0].reshape(*index.shape, *data.x.shape[1:])

        rows = max(_PIECE_CELLS // width, _MIN_PIECE_ROWS)
        return blend_windows(data, rows, rows - _PIECE_OVERLAP, rows, fill_pieces), None

    def _scan(self, data: SensorData, state: Any, rows: int) -> tuple[Tensor, Any]:
        estimates, first = [], 0
        for length in segment_lengths(data.segments).tolist():
            state = None if first else state
            for start in range(first, first + length, rows):
                piece = data.rows(slice(start, min(start + rows, first + length)))
                estimate, state = self._estimate(piece, state)
                estimates.append(estimate)
            first += length
        return torch.cat(estimates), state

    def _gaussian_fill(
        self, data: SensorData, state: FilterState | None, tolerance: float
    ) -> tuple[Tensor, Callable[[], list[Tensor]], FilterState | None]:
        """The warped fill, what gives the readings' surprises, and the filter's new state."""
        if self.causal:
            z, innovation, state = self._filter(data, state)
            return z, lambda: [innovation], state
        smoother = Smoother(self.gaussian, data, tolerance)
        z = smoother.mean()
        return z, lambda: list(smoother.diagnostics(z)), state

    @abstractmethod
    def _estimate(self, data: SensorData, state: Any = None) -> tuple[Tensor, Any]:
        """For one piece, which if causal lies in one segment and follows `state`."""
