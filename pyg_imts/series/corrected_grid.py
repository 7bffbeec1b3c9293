"""The default model on its grid: the Gaussian fill, corrected cell by cell."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pyg_imts.data import SensorData
from pyg_imts.gaussian import FilterState
from pyg_imts.gaussian.scales import ScalesPrior, Series
from pyg_imts.gaussian.smoother import ROUGH
from pyg_imts.gaussian.warp import Warp
from pyg_imts.models.describer import Describer, Description
from pyg_imts.models.fields import Fields
from pyg_imts.series.grid_model import TOLERANCE, GridModel
from pyg_imts.tables.timeline import EPOCH_WEEKDAY

_CELLS_AT_ONCE = 8192
_WORTH_ITS_TIME = 0.97


class CorrectedState(NamedTuple):
    """What a causal model carries from one row to the next."""

    gaussian: FilterState | None = None
    recent: Fields | None = None


@dataclass
class SecondOpinion:
    """The prior with many time scales, asked about a grid.

    Attributes:
        columns, cells: Its columns that are on the grid, and their places in a row there.
    """

    prior: ScalesPrior
    columns: np.ndarray
    cells: np.ndarray

    def __call__(self, data: SensorData, warp: Warp) -> np.ndarray:
        """`[3, T, D]`: its fill and its usual level after `warp`, and how little it knows."""
        x = data.x.masked_fill(~data.mask, torch.nan).flatten(1).numpy()
        values = np.full((len(x), len(self.prior.warp.knots)), np.nan)
        values[:, self.columns] = x[:, self.cells]
        is_first, days = np.append(True, np.diff(data.segments.numpy()) != 0), data.days.numpy()
        found = self.prior.smooth(Series(values, data.time.numpy(), days - EPOCH_WEEKDAY, is_first))
        parts = [*found.warp.inverse(np.stack([found.center, found.level])), found.unexplained]
        outlook = np.zeros((3, *x.shape), np.float32)
        outlook[..., self.cells] = np.stack(parts)[..., self.columns]
        outlook[:2] = warp.forward(torch.from_numpy(outlook[:2])).numpy()
        return outlook

    def is_better(self, data: SensorData, warp: Warp, z: Tensor) -> bool:
        """Whether it clearly beats the warped fill `z` on the hidden cells of `data`."""
        fills = np.stack([self(data, warp)[0], z.numpy()])
        errors = np.abs(fills - warp.forward(data.target.flatten(1)).numpy())
        own, other = errors[:, data.target_mask.flatten(1).numpy()].sum(1)
        return bool(own < _WORTH_ITS_TIME * other)


@dataclass(kw_only=True)
class CorrectedGridModel(GridModel):
    """
    Attributes:
        describer: Makes the features of the `network`, which is a `Corrector`.
        second_opinion: Joins those features where it is the better prior, unless causal.
        familiar: `[2, D]`, the warped levels that the network knows. Beyond them it falls silent.
    """

    describer: Describer
    second_opinion: SecondOpinion | None
    familiar: Tensor

    def lessons(self, data: SensorData, cells: Tensor | None = None) -> SensorData:
        """The hidden cells of `data`, or some, with the corrections `y` needed and a `weight`.

        Cells deep in a gap or in a blackout err together, and volatile ones err widely, so they
        count for less. No weight reads a hidden value, so the best estimate is still the median.
        """
        cells = data.target_mask.flatten().nonzero()[:, 0] if cells is None else cells
        z, descriptions, _ = self._describe(data, cells.numpy(), None, ROUGH)
        parts = [
            [torch.from_numpy(part).t().contiguous() for part in each] for each in descriptions
        ]
        features, depth = (torch.cat(each) for each in zip(*parts, strict=True))
        step, warp = self.describer.step, self.gaussian.warp
        y = (warp.forward(data.target.flatten(1)) - z) / step
        silent = 1 - data.mask.flatten(1).float().mean(1, keepdim=True)
        weight = (1 - silent**4 / 2) * (step * warp.slope(z)) ** 0.3
        weight = weight.take(cells) / (1 + 0.15 * depth.clamp(max=200))
        column = cells % len(step)
        return SensorData(features=features, column=column, y=y.take(cells), weight=weight)

    def _estimate(
        self, data: SensorData, state: CorrectedState | None = None
    ) -> tuple[Tensor, CorrectedState]:
        assert self.network is not None
        cells, step = (~data.mask).flatten().nonzero()[:, 0], self.describer.step
        if not (len(cells) or self.causal):
            return data.x, CorrectedState()
        z, descriptions, state = self._describe(data, cells.numpy(), state, TOLERANCE)
        corrections = torch.zeros_like(z)
        for each, some in zip(descriptions, cells.split(_CELLS_AT_ONCE), strict=False):
            inputs = torch.from_numpy(each.features).T, some % len(step)
            found = self.network(*(part.to(self.network.device) for part in inputs))
            corrections.put_(some, found.mean(0).cpu())
        beyond = (z - z.clamp(*self.familiar)).abs()
        corrections *= step * (1 - beyond).clamp(min=0)
        return self.gaussian.warp.inverse(z + corrections).view_as(data.x), state

    def _describe(
        self, data: SensorData, cells: np.ndarray, state: CorrectedState | None, tolerance: float
    ) -> tuple[Tensor, Iterator[Description], CorrectedState]:
        """The warped Gaussian fill, and the `cells` a few thousand at a time."""
        gaussian, recent = state or CorrectedState()
        z, surprises, gaussian = self._gaussian_fill(data, gaussian, tolerance)
        describer, opinion = self.describer, self.second_opinion
        outlook = opinion(data, self.gaussian.warp) if opinion else None
        fields = describer.fields(data, z, surprises(), recent)
        descriptions = (
            describer(fields, data, cells[start : start + _CELLS_AT_ONCE], outlook)
            for start in range(0, len(cells), _CELLS_AT_ONCE)
        )
        return z, descriptions, CorrectedState(gaussian, fields.last(describer.reach))
