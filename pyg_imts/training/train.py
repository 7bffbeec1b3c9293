"""Running Lightning: early stopping, a time limit, the device, and no files left behind."""

import contextlib
import logging
import math
import signal
import threading
import warnings
from collections.abc import Iterator
from datetime import timedelta

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import EarlyStopping
from lightning.pytorch.plugins.environments import LightningEnvironment

from pyg_imts.data import SensorData
from pyg_imts.models import Network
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
) -> None:
    """Train `network`, and leave it in eval mode with the weights that validated best."""
    seconds = max(seconds, 1e-3)
    module = NetworkModule(network.train(), schedule, seconds)
    progress = Progress(schedule.steps, verbose)
    with _contained_lightning(), progress.bar:
        Trainer(
            accelerator=device.type,
            devices=1 if device.index is None or device.type == "cpu" else [device.index],
            precision="bf16-mixed" if schedule.bfloat16 else "32-true",
            plugins=[LightningEnvironment()],
            max_epochs=1,
            limit_train_batches=schedule.steps,
            val_check_interval=max(schedule.steps // schedule.checks, 1),
            num_sanity_val_steps=-1,  # The untrained weights compete too.
            max_time=timedelta(seconds=seconds) if math.isfinite(seconds) else None,
            callbacks=[EarlyStopping(VALIDATION_ERROR, patience=schedule.patience), progress],
            logger=False,
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=False,
        ).fit(module, batches, _Batches(validation))
    network.load_state_dict(module.best_weights)
    network.eval()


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
    except SystemExit as stop:
        if not isinstance(stop.__context__, KeyboardInterrupt):
            raise
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, on_interrupt)
        raise stop.__context__ from None
    finally:
        logger.setLevel(level)
