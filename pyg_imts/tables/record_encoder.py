"""From a table's rows to scaled tensors, as learned from the training records."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import torch

from pyg_imts.data.columns import Columns, fold, numeric_values
from pyg_imts.data.sensor_record import SensorRecord
from pyg_imts.tables.stacked import StackedTable

_MAX_LEVELS = 64
_LONG_RECORD, _OFTEN = 0.9, 0.01
_STEPS_A_ROW, _ALWAYS_RESOLVED = 4, 256
_FARTHEST = 1e9  # In spreads. Squares of it stay finite in float32.


@dataclass
class RecordEncoder:
    """
    Attributes:
        sensors: The columns of readings.
        static: For each static column its levels as text, or `None` if it holds numbers.
        center: Of each sensor, then of each static feature.
        spread: Likewise. NaN for a column that had no value, which is then ignored.
        kind: Whether times are dates, durations or numbers.
        is_untimed: The rows of each training record were simply numbered.
        counts_empty_rows: Rows without a reading extend a record, instead of being padding.
        step: The usual time between rows, which becomes the unit.
        duration: The steps that a long record lasts.
        is_online: Every row counts, since whether it is padding would depend on later ones.
        ignored: The columns that were left out of the fit, and are passed over ever after.
    """

    sensors: Columns
    static: dict[Hashable, list[str] | None]
    center: np.ndarray
    spread: np.ndarray
    kind: str
    is_untimed: bool
    counts_empty_rows: bool = False
    step: float = 1.0
    duration: float = 1.0
    is_online: bool = False
    ignored: list[Hashable] = field(default_factory=list)

    @classmethod
    def fit(cls, table: StackedTable, is_online: bool = False) -> Self:
        static = static_columns(table)
        for name in static:
            if name not in table.frame.columns:
                raise ValueError(f"No record has the column {name!r}, which 'static' names")
        sensors = Columns([name for name in table.frame.columns.tolist() if name not in static])
        levels = {
            name: _levels(_constant(table, name), name in table.categories) for name in static
        }
        encoder = cls(
            sensors, levels, np.zeros(0), np.zeros(0), table.kind, _is_evenly_numbered(table)
        )
        encoder.is_online = is_online
        encoder.counts_empty_rows = _ends_in_silence(table, sensors.labels)
        values, owner, time = encoder._readings(table)
        if np.isnan(values).all():
            raise ValueError("The records have no readings at all")
        columns = [*values.T, *encoder._static(table).T]
        encoder.center, encoder.spread = np.array([_scale(column) for column in columns]).T.copy()

        waits = np.diff(time)[np.diff(owner) == 0]
        if waits.any():
            encoder.step = float(np.quantile(waits[waits > 0], 0.4, method="lower"))
        span = float(np.quantile(time[np.diff(owner, append=-1) != 0], _LONG_RECORD))
        # Sensors stamped a moment apart must not make the unit that moment.
        rows = float(np.quantile(np.bincount(owner), _LONG_RECORD))
        encoder.step = max(encoder.step, span / max(_STEPS_A_ROW * rows, _ALWAYS_RESOLVED))
        encoder.duration = span / encoder.step + 1
        return encoder

    @cached_property
    def variables(self) -> dict[Hashable, np.ndarray]:
        """Each column's places among the sensors and, after them, the static features."""
        widths = [1] * len(self.sensors.labels)
        widths += [1 if levels is None else len(levels) for levels in self.static.values()]
        places = np.split(np.arange(sum(widths)), np.cumsum(widths[:-1]))
        return dict(zip([*self.sensors.labels, *self.static], places, strict=True))

    @property
    def categories(self) -> dict[Hashable, np.ndarray]:
        """Those of the `variables` that have an indicator for each level."""
        return {n: self.variables[n] for n, levels in self.static.items() if levels is not None}

    def encode(self, table: StackedTable) -> SensorRecord:
        """Every column is a node. A record with no readings keeps one empty row."""
        values, owner, time = self._readings(table)
        if len(values) and table.kind != self.kind:
            raise ValueError(f"Expected {self.kind} as row times, as in fit, got {table.kind}")
        if table.is_untimed and not self.is_untimed:
            raise ValueError(
                "The records in fit had times, and this frame's index only counts rows"
            )
        length = np.bincount(owner, minlength=len(table))
        if not length.all():
            places = length.cumsum()[length == 0]
            values, time = np.insert(values, places, np.nan, axis=0), np.insert(time, places, 0)
        width = values.shape[1]
        return SensorRecord(
            self._scaled(values, slice(width)).unsqueeze(-1),
            time=torch.from_numpy((time / self.step).round(6)),
            length=torch.from_numpy(length.clip(min=1)),
            static=self._scaled(self._static(table), slice(width, None)),
        )

    def static_at(
        self, table: StackedTable, static: torch.Tensor, rows: np.ndarray
    ) -> torch.Tensor:
        """The records' encoded `static` at some `rows`. Before a value is given, it is missing."""
        owner, is_early, blank = table.owner[rows], [np.zeros((len(rows), 0), bool)], []
        for name, levels in self.static.items():
            given = table.frame[name].notna().to_numpy() if name in table.frame else True
            since = np.full(len(table), np.inf)
            np.minimum.at(since, table.owner, np.where(given, table.time, np.inf))
            own = [np.nan] if levels is None else [0.0] * len(levels)
            is_early.append((table.time[rows] < since[owner])[:, None].repeat(len(own), 1))
            blank += own
        missing = self._scaled(np.array([blank]), slice(len(self.sensors.labels), None))
        return torch.where(torch.from_numpy(np.hstack(is_early)), missing, static[owner])

    def _scaled(self, values: np.ndarray, columns: slice) -> torch.Tensor:
        values -= self.center[columns]
        values /= self.spread[columns]
        return torch.from_numpy(values).float().contiguous().clamp_(-_FARTHEST, _FARTHEST)

    def _readings(self, table: StackedTable) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows that count, in order: their values, owners, and time since the record began."""
        given, places = table.readings(self.sensors, "Classifier", list(self.static))
        all_count = self.is_online or (self.counts_empty_rows and not table.form.is_padded)
        counts = ~np.isnan(given).all(1) | all_count
        rows = table.order[counts[table.order]]
        values = np.full((len(self.sensors.labels), len(rows)), np.nan)
        for place, column in zip(places, given.T, strict=True):
            values[place] = column[rows]
        owner, time = table.owner[rows], table.time[rows]
        return values.T, owner, time - time[owner.searchsorted(owner)]

    def _static(self, table: StackedTable) -> np.ndarray:
        """`[records, features]`. A level that is unknown or missing sets none of its indicators."""
        parts = [np.zeros((len(table), 0))]
        for name, levels in self.static.items():
            value = _constant(table, name)
            if levels is None:
                parts.append(numeric_values(value.to_frame(), lambda n: f"record {table.name(n)}"))
            else:
                parts.append(_as_text(value).to_numpy()[:, None] == np.array(levels, dtype=object))
        return np.hstack(parts)


def static_columns(table: StackedTable) -> list[Hashable]:
    """As the frame labels them: pandas pads a plain name with empty levels."""
    if table.frame.columns.nlevels == 1:
        return table.static
    return [next((c for c in table.frame if c[0] == n and not any(c[1:])), n) for n in table.static]


def leave_out(table: StackedTable, columns: list[Hashable]) -> None:
    """Take those of `columns` that it has out of `table`."""
    if columns := [name for name in table.frame if name in columns]:
        pairs = zip(table.static, static_columns(table), strict=True)
        table.static = [name for name, label in pairs if label not in columns]
        table.frame = table.frame.drop(columns=columns)


def _is_evenly_numbered(table: StackedTable) -> bool:
    waits = np.diff(table.time)[np.diff(table.owner) == 0]
    return table.kind == "numbers" and bool((np.abs(waits) == 1).all())


def _ends_in_silence(table: StackedTable, sensors: list[Hashable]) -> bool:
    """Whether frames often end with empty rows, though they are not padded to a common length."""
    length = np.bincount(table.owner, minlength=1)
    if table.form.is_padded or np.mean(length == length.max()) > 0.5:
        return False
    last = pd.Series(table.time).groupby(table.owner).idxmax()
    return bool(table.frame.iloc[last][sensors].isna().all(axis=1).mean() > _OFTEN)


def _constant(table: StackedTable, name: Hashable) -> pd.Series:
    """The value of a static column in each record."""
    if name not in table.frame.columns:
        return pd.Series(np.nan, range(len(table)), name=name)
    groups = table.frame[name].reset_index(drop=True).groupby(table.owner)
    counts = groups.nunique()
    for position in counts.index[counts > 1][:1]:
        raise ValueError(f"Column {name!r} is static, but varies in record {table.name(position)}")
    return groups.first().reindex(range(len(table)))


def _levels(value: pd.Series, is_category: bool) -> list[str] | None:
    if not is_category and value.dropna().infer_objects().dtype.kind in "fiub":
        return None
    if value.dtype.kind in "mM":
        raise ValueError(f"Static column {value.name!r} holds times; give numbers or categories")
    counts = _as_text(value).value_counts().sort_index()
    # A level that one record has can teach nothing, and may identify that record.
    return sorted(counts[counts > 1].nlargest(_MAX_LEVELS).index)


def _as_text(value: pd.Series) -> pd.Series:
    """One spelling for `01`, `1` and `1.0`, which a file may give as text or as a number."""

    def spell(level: object) -> str:
        text = fold(str(level))
        return f"{float(text):.15g}" if re.fullmatch(r"-?\d{1,15}(\.\d+)?", text) else text

    return value.astype(object).map(spell, na_action="ignore")


def _scale(column: np.ndarray) -> tuple[float, float]:
    """The mean and the standard deviation, with the wildest values drawn in."""
    known = column[~np.isnan(column)]
    if not len(known):
        return 0.0, np.nan
    low, high = np.quantile(known, [0.002, 0.998])
    known = known.clip(low, high) if low < high else known
    return known.mean(), known.std() if np.ptp(known) else 1.0
