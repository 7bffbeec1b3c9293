"""The Lightning module around any network."""

import copy
import math
import time

import torch
from lightning.pytorch import LightningModule
from torch import nn

from pyg_imts.data import SensorData
from pyg_imts.models import Network
from pyg_imts.training.schedule import Schedule

VALIDATION_ERROR = "validation_error"
_WARM_UP = 0.05


class NetworkModule(LightningModule):
    """Steps each of a network's objectives in turn, and remembers the best weights.

    The learning rate follows whichever runs out first, the steps or the `seconds`.
    """

    def __init__(self, network: Network, schedule: Schedule, seconds: float) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.network, self.schedule, self.seconds = network, schedule, seconds
        self.steps_done = 0
        self.errors: list[float] = []
        self.best_weights = copy.deepcopy(network.state_dict())

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        self.objectives = [
            (loss, list(parameters)) for loss, parameters in self.network.objectives()
        ]
        self.own_optimizers = [
            self._optimizers_for(parameters) for _, parameters in self.objectives
        ]
        return [optimizer for group in self.own_optimizers for optimizer in group]

    def _optimizers_for(self, parameters: list[nn.Parameter]) -> list[torch.optim.Optimizer]:
        """Muon for the matrices, where it needs fewer steps than Adam, and Adam for the rest."""
        hidden = set(self.network.hidden_matrices())
        matrices = [p for p in parameters if p in hidden]
        others = [p for p in parameters if p not in hidden]
        optimizers: list[torch.optim.Optimizer] = [
            torch.optim.Adam(others, betas=(0.9, 0.98), fused=True)
        ]
        if matrices:
            decay = self.schedule.weight_decay
            optimizers.append(
                torch.optim.Muon(matrices, weight_decay=decay, adjust_lr_fn="match_rms_adamw")
            )
        return optimizers

    def on_train_start(self) -> None:
        self.started = time.monotonic()

    def training_step(self, batch: SensorData) -> None:
        elapsed = (time.monotonic() - self.started) / self.seconds
        progress = min(max((self.steps_done + 0.5) / self.schedule.steps, elapsed), 1)
        lr = self.schedule.lr * min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))
        for (loss, parameters), optimizers in zip(
            self.objectives, self.own_optimizers, strict=True
        ):
            self.network.zero_grad()
            self.manual_backward(loss(batch))
            nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
            for optimizer in optimizers:
                for group in optimizer.param_groups:
                    group["lr"] = lr
                optimizer.step()
        self.steps_done += 1

    def on_validation_epoch_start(self) -> None:
        self.totals = torch.zeros(2, device=self.device)

    def validation_step(self, batch: SensorData) -> None:
        count = (
            batch.target_mask.sum() if "target_mask" in batch else batch.y.new_tensor(len(batch.y))
        )
        self.totals += torch.stack([self.network.error(batch) * count, count])

    def on_validation_epoch_end(self) -> None:
        error = float(self.totals[0] / self.totals[1])
        if not math.isfinite(error):
            raise FloatingPointError(
                f"The loss diverged by step {self.steps_done}; lower 'lr' from {self.schedule.lr}"
            )
        self.log(VALIDATION_ERROR, error)
        self.errors.append(error)
        if error <= min(self.errors[0], min(self.errors) * (1 + self.schedule.tolerance)):
            self.best_weights = copy.deepcopy(self.network.state_dict())
