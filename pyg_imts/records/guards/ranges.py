"""Whether new records are of the kind that a model learned from."""

import warnings
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd

from pyg_imts.data import SensorRecord
from pyg_imts.io.names import listed
from pyg_imts.limits import MAX_DURATIONS
from pyg_imts.records.guards.errors import ColumnError
from pyg_imts.tables.record_encoder import RecordEncoder

_SAMPLE, _FEW = 2000, 16
_SUSPECT, _CERTAIN = 3, 5  # Records.
_BY_CHANCE = 0.02
_FRACTION = 1 / 3  # Of the lowest usual reading. A smaller unit moves no reading far in spreads.


@dataclass
class Ranges:
    """What was usual in training, for each sensor and then each static feature, as encoded.

    Attributes:
        usual: `[2, columns]`, the ends between which nearly all readings lay.
        far: Likewise, those beyond which a reading is far from any usual one.
        median: Of the readings. For a static category, its commonest level.
        share: For each variable, the share of the records that had it.
        rows: Those of a usual record.
        pace: The steps from one of its rows to the next.
    """

    usual: np.ndarray
    far: np.ndarray
    median: np.ndarray
    share: np.ndarray
    rows: float
    pace: float

    @classmethod
    def fit(cls, records: SensorRecord, encoder: RecordEncoder) -> Self:
        columns = [values for values, _ in _columns(_sample(records))]
        low, median, high = np.array(list(map(_quantiles, columns))).T
        having = _presence(records, encoder).sum(0)
        seen = having.repeat([len(places) for places in encoder.variables.values()])
        # Many records may come from a few patients, and repeat their values. So do codes.
        variety = np.array([len(pd.unique(values)) for values in columns])
        is_code = np.isclose((high - low) * encoder.spread, variety - 1, atol=1e-3)
        seen = np.where(is_code, seen, np.minimum(seen, 2 * variety))
        leeway = 1 + _FEW / seen.clip(1)  # A few records show only a part of the range.
        is_known = (high > low) & (seen >= _FEW / 2)
        margin = np.where(is_known, leeway * np.maximum((high - low) / 2, 1), np.inf)
        zero = -encoder.center / encoder.spread
        smallest = zero + _FRACTION / leeway * (low - zero)
        smallest = np.where(is_known & (low > zero), smallest, -np.inf)
        far = np.stack([np.maximum(low - margin, smallest), high + margin])
        slack = np.where(is_known, (leeway - 1) * (high - low) / 2, np.inf)
        usual = np.stack([low - slack, high + slack])
        for levels in filter(len, encoder.categories.values()):
            is_commonest = np.arange(len(levels)) == encoder.center[levels].argmax()
            median[levels] = (is_commonest - encoder.center[levels]) / encoder.spread[levels]
        # As if one more record had lacked it.
        share = having / (len(records.length) + 1)
        return cls(usual, far, median.copy(), share, float(records.length.median()), _pace(records))

    def check(
        self, records: SensorRecord, encoder: RecordEncoder, keep: Collection[Hashable]
    ) -> None:
        """Raise where the results would be wrong, and warn where they are only poorer."""
        self._check_presence(records, encoder)
        self._check_values(_sample(records), encoder, keep)
        if len(records.length) >= _SUSPECT:
            self._check_times(records, encoder)

    def _check_times(self, records: SensorRecord, encoder: RecordEncoder) -> None:
        ratio = float(records.time[records.last_row].median()) / encoder.duration
        if ratio > MAX_DURATIONS:
            finding = f"Most records last over {ratio:.0f} times as long as those in training"
        elif 0 < MAX_DURATIONS * (pace := _pace(records)) < self.pace:
            finding = f"Most records have rows {self.pace / pace:.0f} times as often as in training"
        else:
            return
        warnings.warn(f"{finding}; are their times in another unit?", stacklevel=3)

    def _check_values(
        self, records: SensorRecord, encoder: RecordEncoder, keep: Collection[Hashable]
    ) -> None:
        columns, odd, wrong = _columns(records), {}, {}
        for name in [n for n in encoder.variables if n not in (*keep, *encoder.categories)]:
            place = int(encoder.variables[name][0])
            values, owner = columns[place]
            count = np.bincount(owner)
            beyond, far = (
                np.sum(np.bincount(owner, (values < low) | (values > high)) > count / 2)
                for low, high in (self.usual[:, place], self.far[:, place])
            )
            having, enough = np.count_nonzero(count), min(_SUSPECT, len(records.length))
            # Where 1 and 2 stand for 0 and 1, only the records of one kind lie outside.
            if (far > having / 2 and far >= enough) or (beyond > having / 3 and beyond >= _CERTAIN):
                medians = np.array([np.median(values), self.median[place]])
                odd[name] = medians * encoder.spread[place] + encoder.center[place]
                # A test that few records have leaves the other results as they should be.
                if far >= _CERTAIN and far > max(having / 2, len(records.length) / 4):
                    wrong[name] = odd[name]
        if named := wrong or odd:
            now, then = next(iter(named.values()))
            finding = (
                f"The readings of {listed(named)} lie far outside those in training, "
                f"as if in other units: about {now:.4g}"
                f"{' in the first' * (len(named) > 1)}, where {then:.4g} was usual"
            )
            if wrong:
                remedy = (
                    "Convert them, or leave them out with {ignore}. If they are right, use {keep}"
                )
                raise ColumnError(finding, list(wrong), remedy)
            warnings.warn(finding, stacklevel=3)

    def _check_presence(self, records: SensorRecord, encoder: RecordEncoder) -> None:
        is_absent = _presence(records, encoder).sum(0) == 0
        if is_absent[: records.x.size(1)].all() and len(records.length) >= _CERTAIN:
            raise ValueError(f"No record has a reading of {listed(encoder.sensors.labels)}")
        # A record that has only begun has had less occasion for each test.
        occasions = float((records.length / self.rows).clamp(max=1).sum())
        is_missed = is_absent & ((1 - self.share) ** occasions < _BY_CHANCE)
        if missed := list(compress(encoder.variables, is_missed)):
            unknown = ", or only levels that are new" * any(n in encoder.categories for n in missed)
            warnings.warn(
                f"No record has {listed(missed)}{unknown}, unlike those in training. The results "
                "rest on the other variables, and may be less accurate than validated",
                stacklevel=3,
            )


def _sample(records: SensorRecord) -> SensorRecord:
    count = len(records.length)
    return records.take(records.length.new_tensor(range(0, count, count // _SAMPLE + 1)))


def _pace(records: SensorRecord) -> float:
    has_several = records.length > 1
    paces = (records.time[records.last_row] / (records.length - 1))[has_several]
    return float(paces.median()) if len(paces) else 0.0


def _columns(records: SensorRecord) -> list[tuple[np.ndarray, np.ndarray]]:
    """The values of each sensor, then of each static feature, and the record of each."""
    x, mask = records.x.flatten(1).numpy(), records.mask.flatten(1).numpy()
    static, owner = records.static.numpy(), records.owner.numpy()
    return [
        *((c[known], owner[known]) for c, known in zip(x.T, mask.T, strict=True)),
        *((c[~np.isnan(c)], np.flatnonzero(~np.isnan(c))) for c in static.T),
    ]


def _quantiles(values: np.ndarray) -> np.ndarray:
    return np.quantile(values.astype(float), [0.01, 0.5, 0.99]) if len(values) else np.zeros(3)


def _presence(records: SensorRecord, encoder: RecordEncoder) -> np.ndarray:
    """`[records, variables]`. A level that was not learned counts as absent."""
    nodes, static = records.x.size(1), records.static.numpy()
    read = np.logical_or.reduceat(records.mask.flatten(1).numpy(), records.first_row.numpy())
    known = np.hstack([read, ~np.isnan(static)])
    for levels in encoder.categories.values():
        known[:, levels] = (
            static[:, levels - nodes] * encoder.spread[levels] + encoder.center[levels] > 0.5
        )
    return np.column_stack([known[:, places].any(1) for places in encoder.variables.values()])
