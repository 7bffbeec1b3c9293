"""What every form of input provides."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor


class Form(ABC):
    """A piece of the user's input as a pandas frame, and the way back to its own type.

    Attributes:
        frame: Its rows, as they came.
        lengths: The rows of each record that it is known to hold. Ids may split it further.
        has_names: Its columns are matched by name, not by position.
        is_frame: It may have columns of ids, times and sensors.
        is_padded: Its empty rows only bring records to one length.
        matrix_width: `T`, if it came as `[records, T]`, which scikit-learn calls features.
        static: The columns of `frame` that it declares constant within a record.
        ids, labels: One for each record, if it carries them.
        edges, positions: Its own graph.
    """

    frame: pd.DataFrame
    lengths: list[int]
    has_names = is_frame = True
    is_padded = False
    matrix_width: int | None = None
    static: Sequence[Hashable] = ()
    ids: pd.Index | None = None
    labels: np.ndarray | None = None
    edges: tuple[Tensor, Tensor] | None = None
    positions: Tensor | None = None

    @abstractmethod
    def restore(self, values: np.ndarray, is_reading: np.ndarray) -> list[Any]:
        """What was given, with `values` in the columns of `frame` that `is_reading` marks."""

    def restore_names(
        self, codes: np.ndarray, is_reading: np.ndarray, names: np.ndarray
    ) -> list[Any]:
        """As `restore`, with the text that the `codes` stand for."""
        return self.restore(names[codes], is_reading)

    @abstractmethod
    def like(self, frame: pd.DataFrame, lengths: list[int]) -> list[Any]:
        """Other rows in its own type. `frame` is laid out as its own, in records of `lengths`."""

    def with_words(self, restored: Any, columns: dict[Hashable, pd.Series]) -> Any:
        """A frame from `restore`, with these `columns` of text in place of their numbers."""
        return restored

    def by_record(self, results: pd.DataFrame | pd.Series) -> Any:
        """A long frame's `results`, which are indexed by record, in the user's own library."""
        return results
