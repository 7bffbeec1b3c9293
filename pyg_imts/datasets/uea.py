"""The UEA and UCR archives of time series (Bagnall et al. 2018)."""

from pathlib import Path

import numpy as np
import torch

from pyg_imts.data import SensorRecord
from pyg_imts.datasets.base import Transform
from pyg_imts.datasets.record_dataset import RecordDataset, read_members
from pyg_imts.datasets.ts_file import parse_ts

_SPLITS = {"train": ("TRAIN",), "test": ("TEST",), "all": ("TRAIN", "TEST")}


class UEA(RecordDataset):
    """Any classification set in the `.ts` format, from `root/name`. Each dimension is a node.

    Args:
        name: Such as `"BasicMotions"`.
        split: The archive's `"train"` or `"test"` records, or `"all"`: the former, then the latter.
    """

    url = "https://www.timeseriesclassification.com/aeon-toolkit/"

    def __init__(
        self,
        root: str | Path,
        name: str,
        split: str = "all",
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
        force_reload: bool = False,
    ) -> None:
        if split not in _SPLITS:
            raise ValueError(f"Expected 'split' to be one of {', '.join(_SPLITS)}, got {split!r}")
        self.name, self.split, self.options = name, split, (split,)
        super().__init__(Path(root) / name, transform, pre_transform, force_reload)

    @property
    def raw_file_names(self) -> list[str]:
        parts = _SPLITS[self.split]
        return list({self.at_hand(f"{self.name}_{p}.ts", f"{self.name}.zip"): 0 for p in parts})

    def download(self) -> None:
        self.fetch(f"{self.url}{self.name}.zip", f"{self.name}.zip", None)

    def read(self) -> SensorRecord:
        source = Path(self.raw_paths[0])
        files = read_members(source if source.suffix == ".zip" else source.parent, ".ts")
        times, values, labels = [], [], []
        for part in _SPLITS[self.split]:
            try:
                self.classes, cases = parse_ts(files[f"{self.name}_{part}"].decode("latin-1"))
            except (KeyError, ValueError) as error:
                raise ValueError(f"Cannot read {self.name}_{part}.ts: {error}") from None
            for time, case, label in cases:
                times.append(time)
                values.append(case)
                labels.append(self.classes.index(label))
        self.sensors = [f"dim_{number}" for number in range(values[0].shape[1])]
        return SensorRecord(
            torch.from_numpy(np.concatenate(values)).float().unsqueeze(-1),
            time=torch.from_numpy(np.concatenate(times)),
            length=torch.tensor([len(time) for time in times]),
            y=torch.tensor(labels),
            record=torch.arange(len(labels)),
        )
