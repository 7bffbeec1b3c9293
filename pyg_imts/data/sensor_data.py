"""The PyG data type of a sensor series."""

import copy
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data

from pyg_imts.data.columns import Columns, numeric_values
from pyg_imts.data.times import as_time_index, to_seconds
from pyg_imts.nn.checks import check_shape

ROW_KEYS = frozenset(
    {"x", "mask", "time", "target", "target_mask", "prior"}
    | {"segment", "day", "last_x", "last_time", "features", "unit", "depth"}
)


class SensorData(Data):
    """A multivariate time series on the nodes of a graph.

    Args:
        x: Values `[T, N, F]`. NaN means missing, and is stored as zero.
        mask: `[T, N, F]`, true where a model may see `x`. By default, wherever `x` is not NaN.
        time: `[T]` float64. By default, the row numbers.
        **kwargs: `target` and `target_mask` (the cells to score), `prior` (an earlier fill), `y`,
            `static`, `pos`, `edge_index`, `edge_weight` or any other attribute.

    PyG's `DataLoader` stacks what runs along time to `[B, T, ...]`, and joins graphs as usual.
    """

    def __init__(
        self,
        x: Tensor | None = None,
        mask: Tensor | None = None,
        time: Tensor | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if x is None:  # PyG builds empty instances while it batches.
            return
        check_shape("x", x, "time", "nodes", "channels")
        mask = ~x.isnan() if mask is None else mask.bool()
        time = torch.arange(len(x), device=x.device) if time is None else time
        check_shape("mask", mask, *x.shape)
        check_shape("time", time, len(x))
        self.mask = mask & ~x.isnan()
        self.x = torch.where(self.mask, x, 0)
        self.time = time.double()
        self.num_nodes = x.size(1)

    def __cat_dim__(self, key: str, value: Any, *args: Any, **kwargs: Any) -> Any:
        if key in ROW_KEYS or key == "static":
            return None
        return super().__cat_dim__(key, value, *args, **kwargs)

    @property
    def num_steps(self) -> int:
        return self.x.size(-3)

    @property
    def segments(self) -> Tensor:
        """`segment`, which numbers the stretches that share nothing, or zeros without one."""
        return self.segment if "segment" in self else torch.zeros_like(self.time, dtype=torch.long)

    @property
    def days(self) -> Tensor:
        """`day`, the days since a Monday's midnight, or zeros without it."""
        return self.day if "day" in self else torch.zeros_like(self.time)

    def rows(self, index: slice | Tensor | None) -> Self:
        """The series at the given rows. An index `[B, T]` gives a batch, and `None` one of one."""
        out = copy.copy(self)
        for key, value in self.items():
            if key in ROW_KEYS:
                out[key] = value[index]
        return out

    def hide(self, cells: Tensor) -> Self:
        """A copy in which the visible ones among `cells` have moved from `x` to `target`."""
        out = copy.copy(self)
        hidden = cells & self.mask
        out.target = torch.where(self.mask, self.x, self.target) if "target" in self else self.x
        out.target_mask = hidden | self.target_mask if "target_mask" in self else hidden
        out.mask = self.mask & ~hidden
        out.x = torch.where(out.mask, self.x, 0)
        return out

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, **kwargs: Any) -> Self:
        """From rows of times and columns of sensors or `(sensor, variable)` pairs.

        Dates become seconds since 1970.
        """
        columns = Columns(frame.columns.tolist())
        index = as_time_index(frame.index)
        if isinstance(index, pd.DatetimeIndex):
            kwargs["timezone"] = str(index.tz or "")
        x = torch.tensor(columns.to_grid(numeric_values(frame)), dtype=torch.float32)
        return cls(x, time=torch.tensor(to_seconds(index)), columns=columns.labels, **kwargs)

    def to_frame(self, values: Tensor | None = None) -> pd.DataFrame:
        """The visible cells as a table with NaN for the others, or `values` laid out likewise."""
        values = self.x.masked_fill(~self.mask, torch.nan) if values is None else values
        _, nodes, channels = values.shape
        numbered = range(nodes) if channels == 1 else np.ndindex(nodes, channels)
        columns = Columns(self.columns if "columns" in self else list(numbered))
        index = pd.Index(self.time.numpy(force=True))
        if "timezone" in self:
            index = pd.to_datetime(np.round(index * 1e6).astype("int64"), unit="us", utc=True)
            index = index.tz_convert(self.timezone or None)
        return pd.DataFrame(columns.from_grid(values.numpy(force=True)), index, columns.index)


torch.serialization.add_safe_globals([SensorData])
