"""`SensorData` and `SensorRecord`: alone, batched, or as the items of a list or a data set."""

import copy
import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch_geometric.data import Batch
from torch_geometric.utils import is_sparse, to_edge_index

from pyg_imts.data import SensorData
from pyg_imts.data.columns import Columns
from pyg_imts.data.times import to_seconds
from pyg_imts.tables.forms.base import Form


class SensorDataForm(Form):
    """Items of one `layout`, which are read together for speed.

    `source` is the data set that they came from, if any: it may name their `sensors`, their
    `static_names` and their `classes`.
    """

    is_frame = False

    def __init__(self, items: list[SensorData], source: Any) -> None:
        self._items, self._source = items, source
        self._lengths = [_lengths(item) for item in items]
        self.lengths = [length for lengths in self._lengths for length in lengths]
        x, mask, time = (
            torch.cat([item[key][_rows(item)] for item in items]).detach().cpu()
            for key in ("x", "mask", "time")
        )
        (nodes, channels), columns, timezone = layout(items[0])
        sensors = getattr(source, "sensors", ())
        if columns is None and len(sensors) == nodes:
            columns = [s if channels == 1 else (s, f) for s in sensors for f in range(channels)]
        if columns is not None and Columns(columns).shape != (nodes, channels):
            raise ValueError(
                f"'columns' names {Columns(columns).shape} sensors and variables, "
                f"and 'x' has {(nodes, channels)}"
            )
        self.has_names = columns is not None
        x = x.to(torch.promote_types(x.dtype, torch.float32))
        self.frame = SensorData(x, mask, time, columns=columns, timezone=timezone).to_frame()
        self._columns = Columns(self.frame.columns.tolist())

        edge_index, weight, pos = map(self._shared, ("edge_index", "edge_weight", "pos"))
        if edge_index is None and "adj_t" in items[0] and len(items) == 1:
            adj_t = items[0].adj_t
            index, weight = to_edge_index(adj_t if is_sparse(adj_t) else adj_t.to_sparse())
            edge_index, weight = index.flip(0).cpu(), weight.cpu()
        # The items of a batch may differ in their graphs, which then have a batch axis.
        if (
            edge_index is not None
            and edge_index.shape[:-1] == (2,)
            and (weight is None or weight.dim() == 1)
        ):
            self.edges = edge_index, torch.ones(edge_index.size(1)) if weight is None else weight
        self.positions = pos if pos is not None and pos.dim() <= 2 else None

    def read_records(self, static: Sequence[Hashable]) -> None:
        """Take up the ids, labels and static features. `static` names those that have no name."""
        ids, y, features = map(self._per_record, ("record", "y", "static"))
        if ids is not None:
            self.ids = pd.Index(ids[:, 0], name="record")
        if y is not None and y.shape[1] == 1:
            classes = getattr(self._source, "classes", None)
            self.labels = y[:, 0] if classes is None else np.array(classes)[y[:, 0]]
        if features is not None:
            numbered = [f"static {number}" for number in range(features.shape[1])]
            names = (getattr(self._source, "static_names", ()), static, numbered)
            self.static = next(each for each in names if len(each) == len(numbered))
            rows = pd.DataFrame(features.repeat(self.lengths, 0), self.frame.index, self.static)
            self.frame = pd.concat([self.frame, rows], axis=1)

    def restore(self, values: np.ndarray, is_reading: np.ndarray) -> list[Any]:
        grid = torch.from_numpy(self._columns.to_grid(values[:, : len(self._columns.labels)]))
        results = []
        for item, rows in zip(self._items, grid.split(list(map(sum, self._lengths))), strict=True):
            dtype = item.x.dtype if item.x.is_floating_point() else grid.dtype
            x = torch.full_like(item.x, torch.nan, dtype=dtype)
            x[_rows(item)] = rows.to(x)
            out = copy.copy(item)
            out.x, out.mask = x.nan_to_num(), ~x.isnan()
            results.append(out)
        return results

    def restore_names(
        self, codes: np.ndarray, is_reading: np.ndarray, names: np.ndarray
    ) -> list[Any]:
        """A tensor holds no text, so each item gives an array shaped as its `x`."""
        items = self.restore(codes.astype(float), is_reading)
        return [names[item.x.long().cpu().numpy()] for item in items]

    def like(self, frame: pd.DataFrame, lengths: list[int]) -> list[Any]:
        """Each keeps what does not run along time, such as its graph. A batch stays a batch."""
        grids = torch.from_numpy(self._columns.to_grid(frame.to_numpy())).split(lengths)
        times = torch.tensor(to_seconds(frame.index)).split(lengths)
        records, results = zip(grids, times, strict=True), []
        for item, own in zip(self._items, self._lengths, strict=True):
            dtype = item.x.dtype if item.x.is_floating_point() else grids[0].dtype
            x, time = (
                pad_sequence(list(parts), True, torch.nan).to(item.x.device)
                for parts in zip(*itertools.islice(records, len(own)), strict=True)
            )
            out = copy.copy(item)
            for key in [k for k in item.keys() if item._store.axes_of(k)[:1] == "T"]:  # noqa: SIM118
                del out[key]
            if "length" in item:
                out.length = (~time.isnan()).sum(1)
            if item.x.dim() == 3:
                x, time = (part[~time.isnan()] for part in (x, time))
            out.x, out.mask, out.time = x.nan_to_num().to(dtype), ~x.isnan(), time.nan_to_num()
            results.append(out)
        return results

    def _shared(self, key: str) -> Tensor | None:
        """The attribute, if all items agree on it."""
        if not all(key in item for item in self._items):
            return None
        first = self._items[0][key]
        agree = all(item[key] is first or torch.equal(item[key], first) for item in self._items)
        return first.detach().cpu() if agree else None

    def _per_record(self, key: str) -> np.ndarray | None:
        """`[records, features]`, if all items have the attribute."""
        if not all(key in item for item in self._items):
            return None
        parts = (item[key] for item in self._items)
        arrays = [p.numpy(force=True) if isinstance(p, Tensor) else np.asarray(p) for p in parts]
        if len({a.size / len(n) for a, n in zip(arrays, self._lengths, strict=True)}) > 1:
            return None
        return np.concatenate([array.ravel() for array in arrays]).reshape(len(self.lengths), -1)


def layout(data: SensorData) -> tuple[tuple[int, ...], list[Hashable] | None, str | None]:
    """The numbers of nodes and channels, and any `columns` and `timezone`."""
    found = []
    for key, kind in (("columns", list), ("timezone", str)):
        value = data.get(key, None)
        is_listed = (
            isinstance(data, Batch) and isinstance(value, list) and isinstance(value[0], kind)
        )
        each = value if is_listed else [value]  # A batch lists what its items do not share.
        if any(other != each[0] for other in each[1:]):
            raise ValueError(f"The items of the batch differ in {key!r}; pass them as a list")
        found.append(each[0])
    return tuple(data.x.shape[-2:]), None if found[0] is None else list(found[0]), found[1]


def _lengths(data: SensorData) -> list[int]:
    if "length" in data:
        return data.length.tolist()
    return [data.num_steps] * (len(data.x) if data.x.dim() == 4 else 1)


def _rows(data: SensorData) -> Tensor | slice:
    """An index of the rows that are not padding, which puts them one after another."""
    if data.x.dim() == 3:
        return slice(None)
    inside = torch.arange(data.num_steps) < torch.tensor(_lengths(data))[:, None]
    return inside.to(data.x.device)
