"""AQI-36, from Microsoft Research's Urban Air project (Zheng et al. 2015; Yi et al. 2016)."""

import zipfile
from pathlib import Path

import h5py
import pandas as pd
import pooch
import torch

from pyg_imts.data import SensorData
from pyg_imts.datasets.base import SeriesDataset
from pyg_imts.io import atomic_write
from pyg_imts.transforms import DistanceGraph

_FILE = "small36.h5"
_SHA256 = "aedcb5080287fba05e99cd4b692300968b9c33113117db9fa37f2aa955a1091d"


class AirQuality(SeriesDataset):
    """Hourly PM2.5 at 36 stations in Beijing, May 2014 to April 2015: `[8759, 36, 1]`.

    `x` and `mask` are the published gappy series. `target_mask` marks the readings that were taken
    out of it, and `target` holds every reading. `pos` is latitude and longitude, and the graph is
    `DistanceGraph()`. The usual protocol scores the months in `test_months`.
    """

    url = "https://drive.switch.ch/index.php/s/W0fRqotjHxIndPj/download"
    test_months = (3, 6, 9, 12)

    @property
    def raw_file_names(self) -> list[str]:
        return [_FILE]

    def download(self) -> None:
        # The server zips its folder on demand, so only the file inside has a stable checksum.
        archive = Path(self.fetch("air_quality.zip", None))
        try:
            with zipfile.ZipFile(archive) as files, atomic_write(self.raw_paths[0]) as partial:
                partial.write_bytes(files.read(_FILE))
                if pooch.file_hash(str(partial)) != _SHA256:
                    raise OSError(f"{_FILE} from {self.url} has the wrong checksum")
        finally:
            archive.unlink()

    def read(self) -> SensorData:
        with h5py.File(self.raw_paths[0]) as file:
            frame = pd.DataFrame(
                file["pm25/block0_values"][:],
                pd.to_datetime(file["pm25/axis1"][:], unit="ns"),
                [f"{station:06d}" for station in file["pm25/axis0"][:]],
            )
            hidden = torch.from_numpy(file["eval_mask/block0_values"][:]).bool().unsqueeze(-1)
            pos = torch.from_numpy(file["stations/block0_values"][:])
        return DistanceGraph()(SensorData.from_frame(frame, pos=pos).hide(hidden))
