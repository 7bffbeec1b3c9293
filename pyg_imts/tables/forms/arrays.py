"""Arrays, whose rows are even steps and whose columns have no names."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from pyg_imts.tables.forms.base import Form


class ArrayForm(Form):
    """One series `[T, N]` or `[T, N, F]`."""

    has_names, is_frame, is_padded = False, False, True

    def __init__(self, given: Any) -> None:
        array = _as_array(given, ensure_min_samples=0)
        if array.ndim > 3:
            raise ValueError(
                f"Expected a frame or an array [T, N] or [T, N, F], got shape {array.shape}"
            )
        self._shape, self.lengths = array.shape, [len(array)]
        if array.ndim == 2:
            self.frame = pd.DataFrame(array, copy=False)
        else:
            columns = pd.MultiIndex.from_product([range(size) for size in array.shape[1:]])
            self.frame = pd.DataFrame(array.reshape(len(array), len(columns)), None, columns)

    def restore(self, values: np.ndarray, is_reading: np.ndarray) -> list[Any]:
        return [values.reshape(self._shape)]

    def like(self, frame: pd.DataFrame, lengths: list[int]) -> list[Any]:
        return [frame.to_numpy(copy=True).reshape(len(frame), *self._shape[1:])]


class PanelForm(ArrayForm):
    """Records `[records, T, N]` or `[records, T]`."""

    def __init__(self, given: Any) -> None:
        array = _as_array(given, input_name="X")
        if array.ndim > 3 or not array.size:
            raise ValueError(f"Expected an array [records, T, N], got shape {array.shape}")
        count, steps = array.shape[:2]
        self._shape, self.lengths = array.shape, [steps] * count
        self.matrix_width = steps if array.ndim == 2 else None
        time = np.tile(np.arange(steps), count)
        self.frame = pd.DataFrame(array.reshape(count * steps, -1), time)


class ListedArrayForm(ArrayForm):
    """One record `[T, N]` or `[T]` of a list. It may hold a static column of text."""

    def __init__(self, given: Any) -> None:
        self.frame = pd.DataFrame(given)
        self._shape, self.lengths = np.shape(given), [len(self.frame)]


def _as_array(given: Any, **checks: Any) -> np.ndarray:
    if np.ma.isMaskedArray(given):
        given = np.ma.filled(given.astype(float), np.nan)
    return check_array(given, ensure_all_finite=False, allow_nd=True, **checks)
