"""Where and for how long a fit may run."""

import math
import time
from dataclasses import dataclass

import torch


@dataclass
class Budget:
    device: torch.device
    seconds: float = math.inf
    verbose: bool | None = None

    def __post_init__(self) -> None:
        if not self.seconds > 0:
            raise ValueError(f"Expected 'max_time' above zero seconds, got {self.seconds}")
        self._started = time.monotonic()

    def deadline(self, share: float) -> float:
        return self._started + share * self.seconds
