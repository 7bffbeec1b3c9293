"""Downloading and caching, shared by the public data sets."""

import hashlib
from abc import abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pooch
import torch
from torch_geometric.data import InMemoryDataset

from pyg_imts.data import SensorData
from pyg_imts.io import atomic_write

Transform = Callable[[SensorData], SensorData]


class SeriesDataset(InMemoryDataset):
    """One series, read from raw files in `root` or `root/raw` and cached in `root/processed`."""

    url: str

    def __init__(
        self,
        root: str | Path,
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
        force_reload: bool = False,
    ) -> None:
        super().__init__(str(root), transform, pre_transform, log=False, force_reload=force_reload)
        self.data = SensorData.from_dict(torch.load(self.processed_paths[0], weights_only=True))

    @abstractmethod
    def read(self) -> SensorData:
        """The series, from the raw files."""

    @property
    def raw_dir(self) -> str:
        root = Path(self.root)
        by_hand = all((root / name).exists() for name in self.raw_file_names)
        return str(root if by_hand else root / "raw")

    @property
    def processed_file_names(self) -> str:
        options = hashlib.sha256(repr(self.pre_transform).encode()).hexdigest()[:12]
        return f"{type(self).__name__}-{options}.pt"

    def fetch(self, name: str, sha256: str | None, **kwargs: Any) -> Any:
        """Download `url` to `name` among the raw files."""
        try:
            return pooch.retrieve(self.url, sha256, name, self.raw_dir, **kwargs)
        except (OSError, ValueError) as error:
            raise OSError(
                f"Could not download {self.url} ({error}). "
                f"Put {', '.join(self.raw_file_names)} in {self.root} by hand."
            ) from error

    def process(self) -> None:
        data = self.read() if self.pre_transform is None else self.pre_transform(self.read())
        Path(self.processed_dir).mkdir(parents=True, exist_ok=True)
        with atomic_write(self.processed_paths[0]) as partial:
            torch.save(data.to_dict(), partial)

    def _process(self) -> None:
        # PyG's own version unpickles its notes on the transforms; ours are in the cache's name.
        if self.force_reload or not Path(self.processed_paths[0]).exists():
            self.process()
