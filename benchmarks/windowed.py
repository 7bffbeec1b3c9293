"""What the peers that fill windows of a table share: scaling, timed training, and stitching."""

import time
from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch

from benchmarks.adapters import ImputationMethod
from benchmarks.protocols import Layout
from pyg_imts.data.times import to_seconds

_DEFAULT_SECONDS = 180
_WINDOWS_AT_ONCE = 64


class WindowedPeer(ImputationMethod):
    """Trains on random windows until its authors' `epochs` are done or the time is up."""

    windows_a_step = 32
    overlap = 2
    """How many windows fill each row."""
    is_causal = False
    """It reads no later row, so only the window with the longest past counts."""
    scored_at: tuple[float, ...] = (1 / 18, 1 / 3)
    """The shares of its time after which it is scored on the way."""

    @abstractmethod
    def build(self, num_sensors: int, layout: Layout) -> None: ...

    @abstractmethod
    def learn(self, windows: np.ndarray) -> None:
        """Train on `[B, T, N]`, standardised and with NaN for missing."""

    @abstractmethod
    def impute(self, windows: np.ndarray) -> np.ndarray: ...

    def fit(self, train: pd.DataFrame, layout: Layout) -> Iterator[None]:
        self.mean = train.mean().fillna(train.mean().mean())
        self.std = train.std().fillna(train.std().mean())
        self.window = layout.window
        self.build(train.shape[1], layout)
        values, rng = self._standardized(train), np.random.default_rng(self.seed)
        seconds = to_seconds(train.index)
        spans = seconds[self.window - 1 :] - seconds[: 1 - self.window]
        starts = np.flatnonzero(spans <= 2 * np.median(spans))  # No window joins two stretches.
        steps = self.settings["epochs"] * len(starts) // self.windows_a_step

        spent = 0.0
        for share in (*self.scored_at, 1):
            while steps and spent < share * (self.max_time or _DEFAULT_SECONDS):
                started, steps = time.perf_counter(), steps - 1
                chosen = rng.choice(starts, self.windows_a_step)
                self.learn(values[chosen[:, None] + np.arange(self.window)])
                spent += time.perf_counter() - started
            if share < 1:
                yield
        self.cut_short = steps > 0

    def fill(self, gappy: pd.DataFrame, wanted: np.ndarray) -> pd.DataFrame:
        values, final = self._standardized(gappy), len(gappy) - self.window
        starts = np.append(np.arange(0, final, self.window // self.overlap), final)
        rows = starts[:, None] + np.arange(self.window)
        rows, total = rows[wanted[rows].any(1)], np.zeros_like(values)
        counts = np.ones(rows.shape, dtype=bool)
        if self.is_causal:
            counts[1:] = rows[1:] > rows[:-1, -1:]
        with torch.no_grad():
            for part in np.array_split(range(len(rows)), len(rows) // _WINDOWS_AT_ONCE + 1):
                estimates = self.impute(values[rows[part]])
                np.add.at(total, rows[part], estimates * counts[part, :, None])
        mean = total / np.bincount(rows[counts], minlength=len(values)).clip(min=1)[:, None]
        return gappy.fillna(pd.DataFrame(mean, gappy.index, gappy.columns) * self.std + self.mean)

    def _standardized(self, frame: pd.DataFrame) -> np.ndarray:
        return ((frame - self.mean) / self.std).to_numpy(dtype=np.float32)


def with_mask(windows: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    x = torch.from_numpy(windows)
    return x.nan_to_num(), ~x.isnan()


def descend(optimizer: torch.optim.Optimizer, loss: torch.Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], 5.0)
    optimizer.step()
