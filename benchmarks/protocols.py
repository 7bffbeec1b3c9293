"""What a method is given, and what it is scored on. Only a split depends on a run's seed."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from torch_geometric.transforms import BaseTransform

from pyg_imts.data import SensorData

RECORD = "record"
TRAIN, VALIDATION, TEST = range(3)
SCORED = {TEST: "test part scored", VALIDATION: "validation part scored"}
SUFFIXES = {TEST: "", VALIDATION: "-dev"}


class Layout(NamedTuple):
    """What is known of a table's sensors, besides their readings."""

    positions: pd.DataFrame | None = None
    graph: SensorData | None = None
    """Holds the physical `edge_index` and `edge_weight`."""
    window: int = 24
    scores_codes: bool = False
    """A code for missing stands among the readings, and a method must predict it."""


@dataclass
class Imputation:
    """A table whose index has the level `record`, before the time, holds records that lie apart."""

    protocol: str
    train: pd.DataFrame
    gappy: pd.DataFrame
    truth: pd.DataFrame
    """The scored cells of `gappy`; NaN elsewhere."""
    unit: pd.Series | float = 1.0
    """What each column's errors are divided by."""
    layout: Layout = field(default_factory=Layout)
    origin: pd.Series | float = 0.0
    """What relative scores, such as MRE and CRPS, measure each column's readings from."""
    with_crps: bool = False


class Labelled(NamedTuple):
    """A long frame with the columns `record` and `time`, and class numbers by record."""

    frame: pd.DataFrame
    labels: pd.Series

    def only(self, ids: pd.Index) -> "Labelled":
        return Labelled(
            self.frame[self.frame["record"].isin(ids)], self.labels[self.labels.index.isin(ids)]
        )


@dataclass
class Classification:
    protocol: str
    train: Labelled
    validation: pd.Index
    """The records of `train` that are set aside for a method that stops early."""
    test: Labelled
    static: Sequence[str] = ()


class Study(ABC):
    """Any other task. It runs and scores its own methods."""

    protocol: str

    @abstractmethod
    def evaluate(
        self, model: str, seed: int, max_time: float | None, params: dict[str, Any]
    ) -> dict[str, Any]:
        """The scores of `model`, with the `seconds` that it took."""


Task = Imputation | Classification | Study


def has_records(table: pd.DataFrame) -> bool:
    return RECORD in table.index.names


def hide(frame: pd.DataFrame, transform: BaseTransform) -> pd.DataFrame:
    data = transform(SensorData.from_frame(frame))
    return frame.mask(data.to_frame(data.target_mask).to_numpy())


def split_in_time(
    protocol: str, frame: pd.DataFrame, gappy: pd.DataFrame, test_share: float, train: pd.DataFrame
) -> Imputation:
    """Score the last rows, and fit on the rows of `train` before them."""
    is_test = np.arange(len(frame)) >= int((1 - test_share) * len(frame))
    return Imputation(
        protocol, train[~is_test], gappy, frame.where(gappy.isna() & is_test[:, None])
    )
