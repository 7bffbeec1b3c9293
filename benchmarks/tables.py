"""The real tables, read from `$PYG_IMTS_DATA/<folder>`."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from pyg_imts.datasets import ExchangeRate
from pyg_imts.io import read_table


def folder(name: str) -> Path:
    return Path(os.environ.get("PYG_IMTS_DATA", "data")) / name


def exchange() -> pd.DataFrame:
    return ExchangeRate(folder("exchange_rate"))[0].to_frame().astype(float)


def metr_la_week() -> pd.DataFrame:
    frame = read_table(folder("metr_la") / "los_speed.csv").frame
    # The extract has no time column. It is the first week of March 2012.
    return frame.set_axis(pd.date_range("2012-03-01", periods=len(frame), freq="5min"))


def pems_bay_16() -> pd.DataFrame:
    return read_table(folder("pems_bay") / "pems_bay_16_sensors.csv").frame.replace(0, np.nan)


def uci_air() -> pd.DataFrame:
    return read_table(folder("tables") / "AirQualityUCI.csv", na=["-200"]).frame


def nyc_weather() -> pd.DataFrame:
    return read_table(folder("tables") / "nyc_weather.csv", sensor="origin").frame


def pamap2() -> pd.DataFrame:
    """Body-worn motion sensors at 100 Hz: acceleration, rotation and magnetic field."""
    frame = pd.read_csv(
        folder("pamap2") / "Protocol" / "subject109.dat", sep=" ", header=None, index_col=0
    )
    return frame[[unit + channel for unit in (3, 20, 37) for channel in (1, 2, 3, *range(7, 13))]]


# For each table, whether its columns differ in units.
TABLES: dict[str, tuple[Callable[[], pd.DataFrame], bool]] = {
    "metr-la-week": (metr_la_week, False),
    "pems-bay-16": (pems_bay_16, False),
    "exchange": (exchange, False),
    "uci-air": (uci_air, True),
    "nyc-weather": (nyc_weather, True),
    "pamap2": (pamap2, True),
}
