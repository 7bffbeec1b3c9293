"""The PhysioNet/CinC Challenge 2012 (Silva et al.)."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import torch

from pyg_imts.data import SensorRecord
from pyg_imts.datasets.base import Transform
from pyg_imts.datasets.record_dataset import RecordDataset, read_members

_SHA256 = {
    "set-a.tar.gz": "8cb250f179cd0952b4b9ebcf8954b63d70383131670fac1cfee13deaa13ca920",
    "set-b.tar.gz": "b1637a2a423a8e76f8f087896cfc5fdf28f88519e1f4e874fbda69b2a64dac30",
    "set-c.tar.gz": "a4a56b95bcee4d50a3874fe298bf2998f2ed0dd98a676579573dc10419329ee1",
    "Outcomes-a.txt": "2613ea60ccda29f87571a7d6b09ad130858a8ccd66325bd073365925026883c2",
    "Outcomes-b.txt": "1305f29734da374a809483229a99f33a9230aa8d4fa74b1a2d6ad788136423d5",
    "Outcomes-c.txt": "0b32dcb7753c0f18f2f5fde498a28618b8879c5e527ce0dae8ad120dd7e205c9",
}
_LABELS = ("death", "short_stay")
_DESCRIPTORS = ("Age", "Gender", "Height", "Weight", "ICUType")
_UNITS = (1, 2, 3, 4)
_MINUTES = 10_000  # More than any stay has, so that a stay and a minute make one key.


class PhysioNet2012(RecordDataset):
    """The first 48 hours of 11,988 ICU stays: 36 variables, with `time` in hours.

    Stays without a reading are dropped. Of two readings in one minute, the later line counts.

    Args:
        label: `"death"` in hospital, or `"short_stay"`: three days or fewer, or of unknown length.
    """

    url = "https://www.physionet.org/files/challenge-2012/1.0.0/"
    sensors = (
        *("ALP", "ALT", "AST", "Albumin", "BUN", "Bilirubin", "Cholesterol", "Creatinine"),
        *("DiasABP", "FiO2", "GCS", "Glucose", "HCO3", "HCT", "HR", "K", "Lactate", "MAP"),
        *("MechVent", "Mg", "NIDiasABP", "NIMAP", "NISysABP", "Na", "PaCO2", "PaO2", "Platelets"),
        *("RespRate", "SaO2", "SysABP", "Temp", "TroponinI", "TroponinT", "Urine", "WBC", "pH"),
    )
    static_names = (*_DESCRIPTORS[:-1], *(f"ICUType{unit}" for unit in _UNITS))

    def __init__(
        self,
        root: str | Path,
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
        force_reload: bool = False,
        label: str = "death",
    ) -> None:
        if label not in _LABELS:
            raise ValueError(f"Expected 'label' to be one of {', '.join(_LABELS)}, got {label!r}")
        self.label = label
        super().__init__(root, transform, pre_transform, force_reload)

    @property
    def raw_file_names(self) -> list[str]:
        stays = [self.at_hand(f"set-{part}", f"set-{part}.tar.gz") for part in "abc"]
        return [*stays, *(f"Outcomes-{part}.txt" for part in "abc")]

    def download(self) -> None:
        for name in self.raw_file_names:
            self.fetch(self.url + name, name, _SHA256.get(name))

    def restore(self, cache: dict[str, Any]) -> None:
        super().restore(cache)
        self._data.y = self._data.y[:, _LABELS.index(self.label)]  # One cache holds both labels.

    def read(self) -> SensorRecord:
        lines = read_stay_lines(self.raw_paths[:3])
        starts = (lines["Parameter"] == "RecordID").to_numpy()
        ids = lines["Value"].to_numpy()[starts].astype(np.int64)
        stay, minute = starts.cumsum() - 1, lines["minute"].to_numpy()
        value = lines["Value"].mask(lines["Value"] == -1).to_numpy()  # The code for unknown.

        descriptor = _positions(lines["Parameter"], _DESCRIPTORS)
        on_admission = np.flatnonzero((descriptor >= 0) & (minute == 0))[::-1]
        static = np.full((len(ids), len(_DESCRIPTORS)), np.nan)
        static[stay[on_admission], descriptor[on_admission]] = value[on_admission]
        static = np.hstack([static[:, :-1], static[:, -1:] == _UNITS])

        sensor = _positions(lines["Parameter"], self.sensors)
        read = (sensor >= 0) & ~np.isnan(value)
        keys, row = np.unique((stay * _MINUTES + minute)[read], return_inverse=True)
        x = np.full((len(keys), len(self.sensors), 1), np.nan, dtype=np.float32)
        x[row, sensor[read], 0] = value[read]
        kept, length = np.unique(keys // _MINUTES, return_counts=True)

        outcomes = pd.concat(pd.read_csv(path, index_col=0) for path in self.raw_paths[3:])
        outcomes = outcomes.loc[ids[kept]]
        y = np.stack([outcomes["In-hospital_death"], outcomes["Length_of_stay"] <= 3], axis=1)
        return SensorRecord(
            torch.from_numpy(x),
            time=torch.from_numpy(keys % _MINUTES / 60),
            length=torch.from_numpy(length),
            y=torch.from_numpy(y),
            static=torch.from_numpy(static[kept]).float(),
            record=torch.from_numpy(ids[kept]),
        )


def read_stay_lines(sources: list[str]) -> pd.DataFrame:
    """The lines of all stays, parsed in one call."""
    files = (text for source in sources for text in read_members(source, ".txt").values())
    category = pa.dictionary(pa.int32(), pa.string())
    types = {"Time": category, "Parameter": category, "Value": pa.float64()}
    lines = pyarrow.csv.read_csv(
        pa.BufferReader(b"\n".join(text.partition(b"\n")[2] for text in files)),
        pyarrow.csv.ReadOptions(column_names=list(types)),
        convert_options=pyarrow.csv.ConvertOptions(column_types=types),
    ).to_pandas()
    clock = lines["Time"].cat
    minutes = np.array([60 * int(text[:-3]) + int(text[-2:]) for text in clock.categories])
    return lines.assign(minute=minutes[clock.codes])


def _positions(parameter: pd.Series, names: Any) -> np.ndarray:
    return pd.Index(names).get_indexer(parameter.cat.categories)[parameter.cat.codes]
