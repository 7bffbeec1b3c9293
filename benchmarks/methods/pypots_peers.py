"""BRITS and SAITS, from PyPOTS (the extra `bench`), trained for a given time."""

import contextlib
import time
from typing import Any

import numpy as np
import pandas as pd
import torch

_WINDOW = 24
_WINDOWS_A_ROUND = 128
_DEFAULT_SECONDS = 180
# The sizes of PyPOTS's own examples.
_SETTINGS: dict[str, dict[str, Any]] = {
    "BRITS": {"rnn_hidden_size": 128},
    "SAITS": {
        "n_layers": 2,
        "d_model": 256,
        "n_heads": 4,
        "d_k": 64,
        "d_v": 64,
        "d_ffn": 128,
        "dropout": 0.1,
    },
}


class PyPotsPeer:
    def __init__(
        self, name: str, seed: int, max_time: float | None, params: dict[str, Any]
    ) -> None:
        with contextlib.redirect_stdout(None):  # It prints a banner.
            from pypots import imputation
            from pypots.utils.logging import logger_creator
        logger_creator.set_level("error")
        self.model_class = getattr(imputation, name)
        self.settings = _SETTINGS[name] | params
        self.seed, self.seconds = seed, max_time or _DEFAULT_SECONDS

    def fit(self, train: pd.DataFrame) -> None:
        deadline = time.monotonic() + self.seconds
        torch.manual_seed(self.seed)
        rng = np.random.default_rng(self.seed)
        self.mean, self.std = train.mean(), train.std()
        self.model = self.model_class(
            _WINDOW, train.shape[1], epochs=1, verbose=False, **self.settings
        )
        values = self._standardized(train)
        # PyPOTS has no time limit, so it gets short epochs of fresh windows until the time is up.
        while time.monotonic() < deadline:
            starts = rng.integers(len(values) - _WINDOW + 1, size=_WINDOWS_A_ROUND)
            self.model.fit({"X": values[starts[:, None] + np.arange(_WINDOW)]})

    def transform(self, gappy: pd.DataFrame) -> pd.DataFrame:
        values = self._standardized(gappy)
        final = len(values) - _WINDOW
        rows = np.append(np.arange(0, final, _WINDOW // 2), final)[:, None] + np.arange(_WINDOW)
        total = np.zeros_like(values)
        np.add.at(total, rows, self.model.impute({"X": values[rows]}))
        mean = total / np.bincount(rows.ravel())[:, None]
        return pd.DataFrame(mean, gappy.index, gappy.columns) * self.std + self.mean

    def _standardized(self, frame: pd.DataFrame) -> np.ndarray:
        return ((frame - self.mean) / self.std).to_numpy(dtype=np.float32)
