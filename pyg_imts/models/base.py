"""What training and the estimators ask of a network, for each task."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pyg_imts.data import SensorData, SensorRecord
from pyg_imts.metrics import masked_mae
from pyg_imts.nn.checks import check_shape


class Objective(NamedTuple):
    """A loss and the parameters that it updates."""

    loss: Callable[[SensorData], Tensor]
    parameters: Iterable[nn.Parameter]


class Network(nn.Module, ABC):
    """A network on `[B, T, N, F]` with gaps. Its task supplies a loss, which it may replace.

    Attributes:
        settings: The constructor's arguments, if a `Blueprint` built it.
        is_dense: It holds a number for every pair of sensors.
    """

    settings: dict[str, Any]
    is_dense: ClassVar[bool] = False
    edge_index: Tensor | None
    edge_weight: Tensor | None

    def __init__(
        self,
        num_nodes: int,
        in_channels: int,
        edge_index: Tensor | None = None,
        edge_weight: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.num_nodes = num_nodes
        self.in_channels = in_channels
        self.register_buffer("edge_index", edge_index, persistent=False)
        self.register_buffer("edge_weight", edge_weight, persistent=False)

    @property
    def device(self) -> torch.device:
        return next(itertools.chain(self.parameters(), self.buffers())).device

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

    def rehearse(self, batch: SensorData) -> None:
        """Called with one batch before training, to finish building and to find faults early."""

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


class Effort(NamedTuple):
    """How a network's training grows with a table."""

    fewest_steps: int = 200
    most_steps: int = 1200
    cells_a_step: int = 100
    narrow_steps: int = 200
    """The fewest for a table so narrow that its steps are cheap."""
    batch_cells: int = 14_000
    free_cells: int = 0
    """These earn no steps, which keeps a small table quick."""
    in_batch: float = 0.0
    """The power of a user's `effort` that goes into larger batches. The rest goes into steps."""


class ImputationModel(Network):
    """A network from `[B, T, N, F]` with gaps to an estimate of the same shape.

    Attributes:
        causal: `True` if it never reads a later row, `False` if it must, `None` if it can do both.
        schedule: Its default settings for training.
        effort: The defaults that depend on the table.
        is_windowed: It must see windows as long as those that it trained on.
        is_guarded: It gives way to something simpler in a short table, and in a column where it
            validates badly. Other models are reported as they are.
    """

    causal: ClassVar[bool | None] = None
    schedule: ClassVar[Mapping[str, Any]] = {"lr": 1e-2, "weight_decay": 0.01}
    effort: ClassVar[Effort] = Effort()
    is_windowed: ClassVar[bool] = True
    is_guarded: ClassVar[bool] = False

    @classmethod
    def wants_prior(cls, settings: Mapping[str, Any]) -> bool:
        """Whether, by default, a `prior` that `forward` takes is the Gaussian fill."""
        return True

    @classmethod
    def settings_for(cls, effort: float) -> dict[str, Any]:
        """Its settings that follow a user's `effort`, a multiple of the default work."""
        return {}

    @classmethod
    def check_settings(cls, settings: Mapping[str, Any]) -> None:
        """Refuse those that the module allows and an imputer must not."""

    @abstractmethod
    def impute(self, batch: SensorData) -> Tensor:
        """The estimate for a batch of windows."""

    def scan_batch(self, batch: SensorData, state: Any) -> tuple[Tensor, Any]:
        """For a causal network: the estimate of rows that follow `state`, and the new state."""
        raise NotImplementedError(f"{type(self).__name__} reads later rows")

    def error(self, batch: SensorData) -> Tensor:
        return masked_mae(self.impute(batch), batch.target, batch.target_mask)

    def conclude(self, validation: list[SensorData]) -> Tensor | None:
        """Called after training, for last choices. Gives the network's own `adj_t`, if any."""
        return None


class Verdict(NamedTuple):
    """What a network makes of a batch of records."""

    heads: Tensor
    """`[heads, B, classes]`, each head's logits. A measurement counts as one class."""
    embedding: Tensor
    """`[B, width]`"""

    @property
    def logits(self) -> Tensor:
        return self.heads.mean(0)


class RecordModel(Network):
    """A network from padded records to a `Verdict` on each.

    Attributes:
        is_blended: It reads each sensor's summaries, and is one part of a blend of such models.
            Any other is reported as it is.
        max_imbalance: In training, how many times one class may outnumber all the others.
        not_for_records: Its settings that only imputation uses.
    """

    is_blended: ClassVar[bool] = False
    max_imbalance: ClassVar[int] = 5
    not_for_records: ClassVar[frozenset[str]] = frozenset()

    @classmethod
    def record_settings(cls, records: SensorRecord) -> dict[str, Any]:
        """Its default settings for these records."""
        return {}

    @classmethod
    def record_schedule(cls, steps_a_pass: float) -> dict[str, Any]:
        """Its default settings for training."""
        steps = min(max(round(20 * steps_a_pass), 300), 2000)
        return {"steps": steps, "lr": 6e-3, "checks": 6, "hidden_share": 0.1}

    @classmethod
    def digest(cls, records: SensorRecord) -> SensorRecord:
        """`records` with whatever the network would otherwise work out again in every pass."""
        return records

    @abstractmethod
    def judge(self, batch: SensorData) -> Verdict:
        """The verdict on a batch of padded records."""

    def error(self, batch: SensorData) -> Tensor:
        return _label_loss(self.judge(batch).logits, batch.y)

    def loss(self, batch: SensorData) -> Tensor:
        """The heads' losses, summed."""
        heads = self.judge(batch).heads
        return len(heads) * _label_loss(heads.flatten(0, 1), batch.y.repeat(len(heads)))


def _label_loss(outputs: Tensor, y: Tensor) -> Tensor:
    """The cross-entropy of class numbers, or half the squared error of measurements."""
    return (
        F.mse_loss(outputs[:, 0], y) / 2 if y.is_floating_point() else F.cross_entropy(outputs, y)
    )


def reconstruction_loss(estimate: Tensor, batch: SensorData, visible_weight: float) -> Tensor:
    """The mean absolute error on hidden cells, if any, plus a multiple of that on visible ones."""
    loss = visible_weight * masked_mae(estimate, batch.x, batch.mask)
    if "target_mask" in batch:
        loss = loss + masked_mae(estimate, batch.target, batch.target_mask)
    return loss
