import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

SHARED = Path(__file__).parents[2] / "shared"
FOLDERS = ["aqi", "exchange_rate", "metr_la", "pamap2", "pems_bay", "tables"]

# The tests run in one process a core.
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def real_data(tmp_path_factory):
    if "PYG_IMTS_DATA" in os.environ:
        return Path(os.environ["PYG_IMTS_DATA"])
    if not (SHARED / "unpack-data").exists():
        pytest.skip("the public data sets are not here; set PYG_IMTS_DATA")
    folder = tmp_path_factory.mktemp("data")
    subprocess.run(["bash", SHARED / "unpack-data", folder, *FOLDERS], check=True)
    return folder


@pytest.fixture(scope="session")
def make_table():
    """Hourly sensors that share a slow signal: the complete table, and a copy with gaps."""

    def make(rows=300, sensors=4, missing=0.15, seed=0):
        rng = np.random.default_rng(seed)
        common = pd.Series(rng.standard_normal(rows)).ewm(alpha=0.2).mean().to_numpy() * 12
        daily = 3 * np.sin(np.arange(rows) * 2 * np.pi / 24)
        values = 50 + np.outer(common + daily, rng.uniform(0.7, 1.3, sensors))
        truth = pd.DataFrame(
            values + 0.4 * rng.standard_normal(values.shape),
            pd.date_range("2024-01-01", periods=rows, freq="h", name="time"),
            [f"s{n}" for n in range(sensors)],
        )
        gaps = rng.random(truth.shape) < missing
        for sensor in range(sensors):
            for start in rng.integers(rows, size=rows // 150):
                gaps[start : start + 12, sensor] = True
        return truth, truth.mask(gaps)

    return make
