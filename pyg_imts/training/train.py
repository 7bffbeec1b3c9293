"""Running Lightning: early stopping, a time limit, the device, and no files left behind."""

import contextlib
import logging
import math
import signal
import threading
import warnings
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import EarlyStopping
from lightning.pytorch.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities.exceptions import SIGTERMException

from pyg_imts.data import SensorData
from pyg_imts.models import Network
from pyg_imts.training import distributed
from pyg_imts.training.checkpoint import Checkpoint
from pyg_imts.training.module import VALIDATION_ERROR, NetworkModule
from pyg_imts.training.progress import Progress
from pyg_imts.training.schedule import Schedule


def train(
    network: Network,
    batches: Iterator[SensorData],
    validation: list[SensorData],
    schedule: Schedule,
    device: torch.device,
    seconds: float = math.inf,
    verbose: bool | None = None,
    checkpoint: Checkpoint | None = None,
) -> None:
    """Train `network`, and leave it in eval mode with the weights that validated best.

    Under `torchrun`, each process brings its own `batches` and ends with the same weights.
    """
    seconds = max(distributed.from_first(seconds), 1e-3)
    module = NetworkModule(network.train(), schedule, seconds, checkpoint)
    if (steps := schedule.steps - module.steps_done) > 0:
        progress = Progress(schedule.steps, module.steps_done, verbose)
        with _contained_lightning(), progress.bar:
            Trainer(
                **_placement(device),
                precision="bf16-mixed" if schedule.bfloat16 else "32-true",
                max_epochs=1,
                limit_train_batches=steps,
                val_check_interval=max(
                    steps // math.ceil(schedule.checks * steps / schedule.steps), 1
                ),
                num_sanity_val_steps=0 if module.errors else -1,  # Untrained weights compete too.
                max_time=timedelta(seconds=seconds) if math.isfinite(seconds) else None,
                callbacks=[EarlyStopping(VALIDATION_ERROR, patience=schedule.patience), progress],
                logger=False,
                enable_checkpointing=False,
                enable_model_summary=False,
                enable_progress_bar=False,
            ).fit(module, batches, _Batches(validation))
    network.load_state_dict(module.best_weights)
    network.eval()


def _placement(device: torch.device) -> dict[str, Any]:
    if distributed.world_size() == 1:
        devices = 1 if device.index is None or device.type == "cpu" else [device.index]
        return {"accelerator": device.type, "devices": devices, "plugins": [LightningEnvironment()]}
    return {
        "accelerator": device.type,
        "devices": distributed.local_world_size(),
        "num_nodes": distributed.world_size() // distributed.local_world_size(),
        "plugins": [TorchElasticEnvironment()],
        # Each of SaD's objectives leaves the other's parameters unused.
        "strategy": DDPStrategy(find_unused_parameters=True, broadcast_buffers=False),
        "use_distributed_sampler": False,
    }


class _Batches:
    """Lightning would take a plain list for a list of loaders."""

    def __init__(self, batches: list[SensorData]) -> None:
        self.batches = batches

    def __iter__(self) -> Iterator[SensorData]:
        return iter(self.batches)

    def __len__(self) -> int:
        return len(self.batches)


@contextlib.contextmanager
def _contained_lightning() -> Iterator[None]:
    """Keep Lightning's banners and advice, and its way of exiting on Ctrl-C, from the caller."""
    logger = logging.getLogger("lightning.pytorch")
    level, on_interrupt = logger.level, signal.getsignal(signal.SIGINT)
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            yield
    except SIGTERMException:  # Lightning would exit as if all were well.
        raise KeyboardInterrupt from None
    except SystemExit as stop:
        if not isinstance(stop.__context__, KeyboardInterrupt):
            raise
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, on_interrupt)
        raise stop.__context__ from None
    finally:
        logger.setLevel(level)
