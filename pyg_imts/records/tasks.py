"""What the parts learn: classes or a measurement. Nothing else in them knows which."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from scipy.stats import rankdata
from torch import Tensor

from pyg_imts.records.blend import Blend
from pyg_imts.records.target_scale import TargetScale

_SOLVED = 0.08  # Of the labels' entropy. Below it, validation could not show another part's gain.
_RECORDS_A_STRATUM, _MAX_STRATA = 10, 10


@dataclass
class Task(ABC):
    """
    Attributes:
        y: Each example's label, as a network's loss takes it.
        weight: How many records each example counts as, in calibration and validation.
    """

    y: Tensor
    weight: Tensor

    def take(self, index: Tensor | slice) -> Self:
        return replace(self, y=self.y[index], weight=self.weight[index])

    @property
    def outputs(self) -> int:
        """The width of each part's scores."""
        return self.target.size(1)

    @cached_property
    def target(self) -> Tensor:
        """`[examples, outputs]`, for least squares."""
        return self.y[:, None]

    @abstractmethod
    def strata(self, owner: Tensor, count: int) -> np.ndarray:
        """For each of `count` records, which own the examples, the kind that folds share evenly."""

    @abstractmethod
    def rarity(self) -> Tensor:
        """One over the share of the examples that are like each."""

    @abstractmethod
    def first_guess(self) -> Tensor:
        """The scores from which boosting starts."""

    @abstractmethod
    def derivatives(self, scores: Tensor) -> Tensor:
        """The loss's downward slope in each of such `scores`, and then its curvature."""

    @abstractmethod
    def loss(self, scores: Tensor) -> Tensor:
        """Of each example, for scores `[examples, outputs]`."""

    def is_solved(self, scores: Tensor) -> bool:
        """Whether these held-out scores leave nothing for another part to add."""
        return False

    def share_of(self, other: Tensor, boosted: Tensor) -> tuple[float, float]:
        """The best weight of `other` scores beside the trees' `boosted`, and its standard error.

        It is one Newton step from the trees alone, for one or two outputs.
        """
        sides = torch.tensor([-1.0, 1.0])[-self.outputs :, None]
        terms = F.pad(torch.cat([other @ sides, boosted @ sides], 1), (0, 1), value=1.0).double()
        slope, curvature = self.derivatives(boosted @ sides + self.first_guess()).double().T
        inverse = torch.linalg.pinv(terms.T * curvature @ terms)
        pulls = inverse[0] @ terms.T * slope
        return float(pulls.sum()), float(pulls.norm())

    def errors(self, scores: dict[str, Tensor]) -> Tensor | None:
        """`[examples, 1]`, how far the parts are off, if their scores do not tell their doubt."""
        return None


@dataclass
class Classification(Task):
    """`y` holds positions in `classes`. Two classes are boosted as the second's log odds."""

    classes: np.ndarray[Any, Any]

    @cached_property
    def target(self) -> Tensor:
        return F.one_hot(self.y, len(self.classes)).float()

    def strata(self, owner: Tensor, count: int) -> np.ndarray:
        """A record's rarest class."""
        order = self.rarity().argsort(stable=True)
        strata = np.full(count, int(self.y[order[0]]))
        strata[owner[order].numpy()] = self.y[order].numpy()
        return strata

    def rarity(self) -> Tensor:
        return len(self.y) / self.y.bincount()[self.y].double()

    def first_guess(self) -> Tensor:
        prior = (self.target.sum(0) + 0.5) / (len(self.y) + 1)
        return prior[1:].logit() if self.outputs == 2 else prior.log()

    def derivatives(self, scores: Tensor) -> Tensor:
        width = scores.size(1)
        p = scores.sigmoid() if width == 1 else scores.softmax(1)
        curvature = (p * (1 - p)).sum(1, keepdim=True) / min(width, 4)
        return torch.cat([self.target[:, -width:] - p, curvature], dim=1)

    def loss(self, scores: Tensor) -> Tensor:
        return F.cross_entropy(scores, self.y, reduction="none")

    def is_solved(self, scores: Tensor) -> bool:
        logits = Blend.calibrate("", scores, self.y, self.weight).logits({"": scores})
        return bool(
            self.loss(logits).mean() < _SOLVED * torch.special.entr(self.target.mean(0)).sum()
        )


@dataclass
class Regression(Task):
    """`y` holds the `values` on their `scale`, with the wildest drawn in."""

    values: np.ndarray[Any, Any]
    scale: TargetScale

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        scale = TargetScale.fit(values)
        y = torch.from_numpy(scale.tamed(values)).float()
        return cls(y, torch.ones(len(y)).double(), values, scale)

    def take(self, index: Tensor | slice) -> Self:
        return replace(super().take(index), values=torch.tensor(self.values)[index].numpy())

    def strata(self, owner: Tensor, count: int) -> np.ndarray:
        """Bands of the records' mean values."""
        means = np.bincount(owner, self.y, count) / np.bincount(owner, minlength=count).clip(1)
        bands = min(max(count // _RECORDS_A_STRATUM, 1), _MAX_STRATA)
        return (rankdata(means, "ordinal").astype(np.int64) - 1) * bands // count

    def rarity(self) -> Tensor:
        return torch.ones_like(self.weight)

    def first_guess(self) -> Tensor:
        return self.target.mean(0)

    def derivatives(self, scores: Tensor) -> Tensor:
        return F.pad(self.target - scores, (0, 1), value=1.0)

    def loss(self, scores: Tensor) -> Tensor:
        return (scores[:, 0] - self.y).square() / 2

    def errors(self, scores: dict[str, Tensor]) -> Tensor:
        return (self.target - torch.stack(list(scores.values())).mean(0)).abs()
