"""What training and the estimators ask of a network."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pyg_imts.data import SensorData
from pyg_imts.metrics import masked_mae
from pyg_imts.nn.checks import check_shape


class Objective(NamedTuple):
    """A loss and the parameters that it updates."""

    loss: Callable[[SensorData], Tensor]
    parameters: Iterable[nn.Parameter]


class Network(nn.Module, ABC):
    """A network on `[B, T, N, F]` with gaps, which owns its loss."""

    settings: dict[str, Any]

    def __init__(self, num_nodes: int, in_channels: int) -> None:
        super().__init__()
        self.num_nodes = num_nodes
        self.in_channels = in_channels

    @classmethod
    def build(cls, **settings: Any) -> Self:
        """A network that remembers all its `settings`, defaults included, so it can be saved."""
        arguments = inspect.signature(cls).bind(**settings)
        arguments.apply_defaults()
        network = cls(**settings)
        network.settings = dict(arguments.arguments)
        return network

    @abstractmethod
    def error(self, batch: SensorData) -> Tensor:
        """What validation measures: a mean over the batch's hidden cells, or over its labels."""

    def loss(self, batch: SensorData) -> Tensor:
        return self.error(batch)

    def objectives(self) -> list[Objective]:
        """The updates of one training step, in order."""
        return [Objective(self.loss, self.parameters())]

    def hidden_matrices(self) -> list[nn.Parameter]:
        """The weights that map one set of features to another, as opposed to tables and biases."""
        return [
            parameter
            for name, parameter in self.named_parameters()
            if "weight" in name
            and parameter.dim() == 2
            and min(parameter.shape) > 1
            and "embedding" not in name
        ]

    def _clean(self, x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        check_shape("x", x, "batch", "time", self.num_nodes, self.in_channels)
        check_shape("mask", mask, *x.shape)
        return torch.where(mask.bool(), x, 0), mask.bool()

    @staticmethod
    def _times(x: Tensor, time: Tensor | None) -> Tensor:
        if time is None:
            time = torch.arange(x.size(1), device=x.device)
        check_shape("time", time, *([x.size(0)] if time.dim() > 1 else []), x.size(1))
        return time.double().expand(x.shape[:2])


class ImputationModel(Network):
    """A network from `[B, T, N, F]` with gaps to an estimate of the same shape."""

    @abstractmethod
    def impute(self, batch: SensorData) -> Tensor:
        """The estimate for a batch of windows."""

    def scan_batch(self, batch: SensorData, state: Any) -> tuple[Tensor, Any]:
        """For a causal network: the estimate of rows that follow `state`, and the new state."""
        raise NotImplementedError(f"{type(self).__name__} reads later rows")

    def error(self, batch: SensorData) -> Tensor:
        return masked_mae(self.impute(batch), batch.target, batch.target_mask)


class Verdict(NamedTuple):
    """What a classifying network makes of a batch of records."""

    heads: Tensor
    """`[heads, B, classes]`, the logits of each head."""
    embedding: Tensor
    """`[B, width]`"""

    @property
    def logits(self) -> Tensor:
        return self.heads.mean(0)

    def loss(self, y: Tensor) -> Tensor:
        """The heads' cross-entropies, summed."""
        return len(self.heads) * F.cross_entropy(
            self.heads.flatten(0, 1), y.repeat(len(self.heads))
        )


def reconstruction_loss(estimate: Tensor, batch: SensorData, visible_weight: float) -> Tensor:
    """The mean absolute error on hidden cells, if any, plus a multiple of that on visible ones."""
    loss = visible_weight * masked_mae(estimate, batch.x, batch.mask)
    if "target_mask" in batch:
        loss = loss + masked_mae(estimate, batch.target, batch.target_mask)
    return loss
