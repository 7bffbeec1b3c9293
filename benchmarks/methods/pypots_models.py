"""GRU-D, BRITS, SAITS, ImputeFormer, CSDI and Raindrop, from PyPOTS."""

import contextlib
import importlib
import os
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.gridded import GriddedPeer
from benchmarks.protocols import Layout
from benchmarks.windowed import WindowedPeer


def pypots(module: str) -> Any:
    with open(os.devnull, "w") as sink, contextlib.redirect_stdout(sink):  # It prints a banner.
        importlib.import_module("pypots.utils.logging").logger_creator.set_level("error")
        return importlib.import_module(f"pypots.{module}")


class _PyPots(WindowedPeer):
    """PyPOTS has no time limit, so it gets one short epoch of fresh windows after another."""

    name: str
    windows_a_step = 64

    def build(self, num_sensors: int, layout: Layout) -> None:
        model_class = getattr(pypots("imputation"), self.name)
        settings = self.settings | {"epochs": 1}
        self.model = model_class(layout.window, num_sensors, verbose=False, **settings)

    def learn(self, windows: np.ndarray) -> None:
        self.model.fit({"X": windows})

    def impute(self, windows: np.ndarray) -> np.ndarray:
        return self.model.impute({"X": windows})


class GruD(_PyPots):
    name, is_causal = "GRUD", True
    defaults: ClassVar = {"rnn_hidden_size": 64, "epochs": 100}


class Brits(_PyPots):
    name = "BRITS"
    defaults: ClassVar = {"rnn_hidden_size": 64, "epochs": 300}


class Saits(_PyPots):
    name = "SAITS"
    defaults: ClassVar = {
        **{"n_layers": 2, "d_model": 256, "n_heads": 4, "d_k": 64, "d_v": 64, "d_ffn": 128},
        **{"dropout": 0.1, "epochs": 300},
    }


class ImputeFormer(_PyPots):
    name, windows_a_step, overlap = "ImputeFormer", 16, 1
    defaults: ClassVar = {
        **{"n_layers": 3, "d_input_embed": 32, "d_learnable_embed": 96, "d_proj": 8, "d_ffn": 256},
        **{"n_temporal_heads": 4, "dropout": 0.1, "batch_size": 8, "epochs": 200},
    }


class Csdi(_PyPots):
    """One sample a cell, where its authors take the median of 100: each costs 50 passes."""

    name, windows_a_step, overlap, scored_at = "CSDI", 16, 1, ()
    defaults: ClassVar = {
        **{"n_layers": 4, "n_heads": 8, "n_channels": 64, "d_time_embedding": 128},
        **{"d_feature_embedding": 16, "d_diffusion_embedding": 128, "target_strategy": "mix"},
        **{"batch_size": 16, "epochs": 200},
    }

    def impute(self, windows: np.ndarray) -> np.ndarray:
        return np.median(super().impute(windows), axis=1)


class Raindrop(GriddedPeer):
    defaults: ClassVar = {"lr": 1e-4, "batch_size": 128, "channels_a_sensor": 4}
    grid: ClassVar = {"lr": (1e-3, 1e-4), "batch_size": (32, 64, 128)}

    def build(self, num_steps: int, num_sensors: int, num_classes: int) -> nn.Module:
        width = num_sensors * self.settings["channels_a_sensor"]
        sizes = {"n_layers": 2, "d_model": width, "n_heads": 2, "d_ffn": 2 * width, "dropout": 0.2}
        peer = pypots("classification").Raindrop(num_steps, num_sensors, num_classes, **sizes)
        return _RaindropNetwork(peer.model)


class _RaindropNetwork(nn.Module):
    def __init__(self, core: nn.Module) -> None:
        super().__init__()
        self.core = core

    def forward(self, x: Tensor, mask: Tensor) -> tuple[Tensor, float]:
        count, steps = x.shape[:2]
        inputs = {"X": x, "missing_mask": mask.float(), "static": None}
        inputs["timestamps"] = torch.arange(float(steps)).repeat(count, 1)
        inputs["lengths"] = torch.full((count,), float(steps))
        return self.core(inputs)["logits"], 0.0


IMPUTERS = {
    "gru-d": GruD,
    "brits": Brits,
    "saits": Saits,
    "imputeformer": ImputeFormer,
    "csdi": Csdi,
}
CLASSIFIERS = {"raindrop": Raindrop}
