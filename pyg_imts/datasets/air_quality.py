"""AQI-36 and AQI-437, from Microsoft Research's Urban Air (Zheng et al. 2015; Yi et al. 2016)."""

import zipfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pooch
import torch

from pyg_imts.data import SensorData
from pyg_imts.datasets.base import SeriesDataset, Transform
from pyg_imts.io import atomic_write
from pyg_imts.transforms import DistanceGraph

_FILES = {36: "small36.h5", 437: "full437.h5"}
_SHA256 = "aedcb5080287fba05e99cd4b692300968b9c33113117db9fa37f2aa955a1091d"
_BEIJING_SIGMA_KM = 26.68  # The usual protocol scales the national graph by Beijing's distances.


class AirQuality(SeriesDataset):
    """Hourly PM2.5 from May 2014 to April 2015, at 36 stations in Beijing or 437 in China.

    `x` and `mask` are the gappy series. `target_mask` marks the readings that were taken out of it,
    and `target` holds every reading. For 36 stations those are published; for 437 they are the
    ones that are missing at the same day and hour of the next month. `pos` is latitude and
    longitude, and the graph is a `DistanceGraph`. The usual protocol scores `test_months`.
    """

    url = "https://drive.switch.ch/index.php/s/W0fRqotjHxIndPj/download"
    test_months = (3, 6, 9, 12)

    def __init__(
        self,
        root: str | Path,
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
        force_reload: bool = False,
        stations: int = 36,
    ) -> None:
        if stations not in _FILES:
            raise ValueError(f"Expected 'stations' to be 36 or 437, got {stations}")
        self.stations, self.options = stations, (stations,)
        super().__init__(root, transform, pre_transform, force_reload)

    @property
    def raw_file_names(self) -> list[str]:
        return [_FILES[self.stations]]

    def download(self) -> None:
        # The server zips its folder on demand, so only a file inside has a stable checksum.
        archive = self.fetch(self.url, "air_quality.zip", None)
        try:
            with zipfile.ZipFile(archive) as files, atomic_write(self.raw_paths[0]) as partial:
                partial.write_bytes(files.read(_FILES[self.stations]))
                if self.stations == 36 and pooch.file_hash(str(partial)) != _SHA256:
                    raise OSError(f"{_FILES[36]} from {self.url} has the wrong checksum")
        finally:
            archive.unlink()

    def read(self) -> SensorData:
        with h5py.File(self.raw_paths[0]) as file:
            frame = pd.DataFrame(
                file["pm25/block0_values"][:],
                pd.to_datetime(file["pm25/axis1"][:], unit="ns"),
                [f"{int(station):06d}" for station in file["pm25/axis0"][:]],
            )
            is_small = self.stations == 36
            hidden = file["eval_mask/block0_values"][:] if is_small else _gaps_of_next_month(frame)
            axes = file["stations/block0_items"][:].tolist()
            order = [axes.index(b"latitude"), axes.index(b"longitude")]
            pos = torch.from_numpy(file["stations/block0_values"][:][:, order])
        data = SensorData.from_frame(frame, pos=pos).hide(torch.from_numpy(hidden == 1)[..., None])
        return DistanceGraph(None if is_small else _BEIJING_SIGMA_KM)(data)


def _gaps_of_next_month(frame: pd.DataFrame) -> np.ndarray:
    """The gaps at each row's day and hour in the next month. The last month takes the first's."""
    time = frame.index
    month, months = pd.factorize(time.to_period("M"), sort=True)
    rows = pd.MultiIndex.from_arrays([month, time.day, time.hour])
    later = rows.get_indexer(
        pd.MultiIndex.from_arrays([(month + 1) % len(months), time.day, time.hour])
    )
    return frame.isna().to_numpy()[later] & (later >= 0)[:, None]
