"""Forecasts of standardised cells: the linear one, and a network's on top of it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from pyg_imts.data import SensorData
from pyg_imts.models import ImputationModel
from pyg_imts.series.forecasting.describer import Digest, LeadDescriber, LeadDescription
from pyg_imts.series.forecasting.history import Questions
from pyg_imts.series.forecasting.lessons import Lessons
from pyg_imts.series.forecasting.linear import LinearForecast

GUESSES = ("model", "linear", "last value", "last season")
_CELLS_AT_ONCE = 16_384


class Draft(NamedTuple):
    """Of the wanted cells, in the order of `[O, H, D]`."""

    guesses: np.ndarray
    """`[GUESSES, M]`"""
    unrest: np.ndarray
    age: np.ndarray
    """`[1, M]`, the steps from the column's last reading to the origin."""

    def waits(self, step: np.ndarray, horizon: int) -> np.ndarray:
        """The cells' steps, from zero, counted from the last reading and at most the last."""
        return np.minimum(step + self.age[0].round().astype(np.int64), horizon - 1)


@dataclass
class Predictor:
    """
    Attributes:
        network: Corrects each cell's linear forecast, unless a subclass uses it otherwise.
    """

    describer: LeadDescriber
    linear: LinearForecast
    network: ImputationModel | None = None

    def draft(
        self, digest: Digest, origin: np.ndarray, clocks: np.ndarray, wanted: np.ndarray
    ) -> Draft:
        """The cells that `wanted` `[O, H, D]` marks, at `clocks` `[O, H, 2]`."""
        return self._by_cell(digest, digest.history.questions(origin, clocks, wanted), self.network)

    def _by_cell(self, digest: Digest, asked: Questions, network: ImputationModel | None) -> Draft:
        parts = []
        for start in range(0, max(len(asked.pair), 1), _CELLS_AT_ONCE):
            own = asked.cut(slice(start, start + _CELLS_AT_ONCE))
            pair, column = own.pair, own.column
            cells = self.describer(digest, own, self.describer.level(own.day)[pair, column])
            change = corrected = self.linear(cells, column)
            if network is not None:
                inputs = _features(cells, change), torch.from_numpy(column)
                found = network(*(part.to(network.device) for part in inputs))
                corrected = change + found.mean(0).numpy(force=True)
            unit = self.describer.unit[column] * self.linear.trust(cells, column)
            guesses = [cells.last + unit * each for each in (corrected, change)]
            guesses += [cells.last, cells.season]
            parts.append(Draft(np.array(guesses), cells.unrest, cells.wait[None] - own.lead[pair]))
        return Draft(*(np.concatenate(each, 1) for each in zip(*parts, strict=True)))

    def batch(self, digest: Digest, lessons: Lessons, is_mean: np.ndarray) -> SensorData:
        """For the network: the features of the `lessons`, and the corrections that they need."""
        cells, y = describe_lessons(self.describer, digest, lessons)
        change = self.linear(cells, column := lessons.asked.column)
        arrays = {"column": column, "y": y - change, "is_mean": is_mean[column]}
        tensors = {name: torch.from_numpy(each) for name, each in arrays.items()}
        return SensorData(features=_features(cells, change), **tensors)


def describe_lessons(
    describer: LeadDescriber, digest: Digest, lessons: Lessons
) -> tuple[LeadDescription, np.ndarray]:
    """With each one's change from the last reading, in its column's unit."""
    place = lessons.row, lessons.asked.column
    cells = describer(digest, lessons.asked, digest.level[place])
    return cells, (digest.history.values[place] - cells.last) / describer.unit[place[1]]


def _features(cells: LeadDescription, change: np.ndarray) -> torch.Tensor:
    changes = torch.from_numpy(np.vstack([change, cells.terms[:-1]])).asinh()
    return torch.cat([changes, torch.from_numpy(cells.context)]).T
