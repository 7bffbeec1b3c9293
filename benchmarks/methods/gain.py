"""GAIN (Yoon et al. 2018), which takes each row by itself."""

import time
from typing import ClassVar

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from sklearn.preprocessing import MinMaxScaler
from torch import Tensor, nn

from benchmarks.adapters import ImputationMethod
from benchmarks.protocols import Layout
from benchmarks.windowed import descend, with_mask
from pyg_imts.metrics import masked_mse


class Gain(ImputationMethod):
    defaults: ClassVar = {"batch_size": 128, "hint_rate": 0.9, "alpha": 100, "steps": 10_000}

    def fit(self, train: pd.DataFrame, layout: Layout) -> None:
        deadline = time.monotonic() + (self.max_time or np.inf)
        self.mean, self.scaler = train.mean(), MinMaxScaler()
        values, known = with_mask(self.scaler.fit_transform(train.to_numpy(np.float32)))
        values, known = values[known.any(1)], known[known.any(1)]
        self.generator, critic = _network(train.shape[1]), _network(train.shape[1])
        generating, judging = (torch.optim.Adam(n.parameters()) for n in (self.generator, critic))
        for _ in range(self.settings["steps"]):
            rows = torch.randint(len(values), (self.settings["batch_size"],))
            x, mask = values[rows], known[rows]
            hint = mask * (torch.rand_like(x) < self.settings["hint_rate"])
            estimate = self._generate(x, mask)
            shown = torch.cat([torch.where(mask, x, estimate), hint], dim=1)
            descend(
                judging, F.binary_cross_entropy_with_logits(critic(shown.detach()), mask.float())
            )
            fooling = -(F.logsigmoid(critic(shown)) * ~mask).mean()
            descend(generating, fooling + self.settings["alpha"] * masked_mse(estimate, x, mask))
            if time.monotonic() > deadline:
                self.cut_short = True
                break

    @torch.no_grad()
    def fill(self, gappy: pd.DataFrame, wanted: np.ndarray) -> pd.DataFrame:
        estimate = self._generate(*with_mask(self.scaler.transform(gappy.to_numpy(np.float32))))
        values = self.scaler.inverse_transform(estimate.numpy())
        values[gappy.isna().all(axis=1)] = np.nan  # Like the other row methods, it needs a reading.
        return gappy.fillna(pd.DataFrame(values, gappy.index, gappy.columns)).fillna(self.mean)

    def _generate(self, x: Tensor, mask: Tensor) -> Tensor:
        noisy = torch.where(mask, x, 0.01 * torch.rand_like(x))
        return self.generator(torch.cat([noisy, mask], dim=1)).sigmoid()


def _network(width: int) -> nn.Module:
    hidden = (nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
    return nn.Sequential(*hidden, nn.Linear(width, width))


IMPUTERS = {"gain": Gain}
