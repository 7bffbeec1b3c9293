"""Choosing a device, and seeding it without disturbing the caller."""

import contextlib
from collections.abc import Iterator

import numpy as np
import torch
from sklearn.utils import check_random_state

from pyg_imts.training import distributed


def resolve_device(name: str | torch.device) -> torch.device:
    available = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    name = f"cuda:{distributed.local_rank()}" if str(name) == "cuda" else str(name)
    if name not in available:
        raise ValueError(f"Device {name!r} is not available; there is {', '.join(available)}")
    return torch.device(name)


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether `device` is a processor with instructions for bfloat16 products."""
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def generator(random_state: int | None) -> np.random.Generator:
    if random_state is None:
        return np.random.default_rng()
    return np.random.default_rng(check_random_state(random_state).randint(2**31))


@contextlib.contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    gpus = [device.index] if device.type == "cuda" else []
    with torch.random.fork_rng(devices=gpus):
        for generator in (
            torch.default_generator,
            *(torch.cuda.default_generators[i] for i in gpus),
        ):
            generator.manual_seed(seed)
        yield
