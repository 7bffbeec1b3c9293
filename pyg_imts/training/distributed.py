"""The processes that `torchrun` starts. Without it there is one, and nothing here has an effect."""

import atexit
import os
from typing import TypeVar

import numpy as np
import torch.distributed as dist

T = TypeVar("T")


def world_size() -> int:
    return int(os.environ["WORLD_SIZE"]) if dist.is_torchelastic_launched() else 1


def rank() -> int:
    return int(os.environ["RANK"]) if world_size() > 1 else 0


def local_rank() -> int:
    return int(os.environ["LOCAL_RANK"]) if world_size() > 1 else 0


def local_world_size() -> int:
    return int(os.environ["LOCAL_WORLD_SIZE"]) if world_size() > 1 else 1


def join() -> None:
    if world_size() > 1 and not dist.is_initialized():
        dist.init_process_group()
        atexit.register(lambda: dist.is_initialized() and dist.destroy_process_group())


def from_first(value: T) -> T:
    """The first process's `value`, for what a clock or chance could make differ."""
    if world_size() == 1:
        return value
    join()
    values = [value]
    dist.broadcast_object_list(values)
    return values[0]


def own_stream(rng: np.random.Generator) -> np.random.Generator:
    """Draws that differ from process to process."""
    return rng if world_size() == 1 else rng.spawn(world_size())[rank()]


def share_of(batch_size: int) -> int:
    return -(-batch_size // world_size())
