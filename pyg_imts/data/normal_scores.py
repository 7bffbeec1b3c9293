"""Scaling by rank, which no outlier or skew can upset."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.special import ndtr, ndtri
from torch import Tensor

from pyg_imts.parallel import map_tasks

_SCORES = np.linspace(-2.8, 2.8, 29)
_MAX_ROWS, _CELLS_A_TASK = 50_000, 1_000_000


@dataclass
class NormalScores:
    """Maps each column to about N(0, 1), linearly between its `quantiles` `[Q, C]`.

    `scores` `[Q]` are those of the quantiles.
    """

    quantiles: np.ndarray
    scores: np.ndarray

    @classmethod
    def fit(cls, values: Tensor) -> Self:
        """From `[rows, C]`, with NaN for missing."""
        levels, quantiles = ndtr(_SCORES), np.zeros((len(_SCORES), values.size(1)))

        def fit_block(block: slice) -> None:
            for out, column in zip(quantiles.T[block], _columns(values, block), strict=True):
                known = column[~np.isnan(column)]
                if len(known):
                    ordered = np.sort(known[:: len(known) // _MAX_ROWS + 1])
                    out[:] = np.interp(
                        levels * (len(ordered) - 1), np.arange(len(ordered)), ordered
                    )

        map_tasks(fit_block, _blocks(values))
        return cls(quantiles, _SCORES)

    def transform(self, values: Tensor) -> Tensor:
        """NaN becomes zero."""
        scores, levels = torch.empty(values.shape), ndtr(self.scores)

        def transform_block(block: slice) -> None:
            columns = _columns(values, block)
            found = np.zeros(columns.shape, np.float32)
            for out, column, quantiles in zip(found, columns, self.quantiles.T[block], strict=True):
                knots, first, ties = np.unique(quantiles, return_index=True, return_counts=True)
                middle = ndtri((levels[first] + levels[first + ties - 1]) / 2)
                known = np.flatnonzero(~np.isnan(column))
                out[known] = np.interp(column[known], knots, middle)
            scores.numpy()[:, block] = found.T

        map_tasks(transform_block, _blocks(values))
        return scores


def _blocks(values: Tensor) -> list[slice]:
    width = max(_CELLS_A_TASK // max(len(values), 1), 8)
    return [slice(start, start + width) for start in range(0, values.size(1), width)]


def _columns(values: Tensor, block: slice) -> np.ndarray:
    return values[:, block].contiguous().T.contiguous().numpy()
