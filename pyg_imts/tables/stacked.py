"""Any user's input as one stack of rows with record and time, and the way back."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyg_imts.data.columns import Columns, numeric_values
from pyg_imts.data.times import as_time_index, from_seconds, parse_times, time_kind, to_seconds
from pyg_imts.tables.events import EventCells, wide_columns
from pyg_imts.tables.forms import Form, read_forms
from pyg_imts.tables.new_rows import Keys, new_rows
from pyg_imts.tables.vocabulary import Vocabulary


class StackedTable:
    """The rows of all records, with a column for each sensor.

    Args:
        data: A table in any of the forms in docs/tables.md.
        record, time, sensor: The columns or index levels of ids, times and sensors' names.
        static: The columns that are constant within a record.
        as_records: Read for an answer a record, not a row. An array's first axis is then the
            record, labels are no times, and a sensor's events at one time give their mean.
        words: The numbers for columns of text, or what finds those in the frame.

    Attributes:
        frame: The rows in the order given, without the id, time and sensor columns.
        owner: For each row, the position of its record.
        time: For each row, seconds or the user's own numbers.
        kind: Whether the times were dates, durations or numbers.
        timezone: The name of the first record's zone, if it has one.
        ids: Each record's name: its id in a long frame, otherwise its position.
        carried_ids: The ids that the records of a list carry, if they do.
        labels: Likewise their labels.
        static: The columns that were named static, and those that the input declares so.
        edges: The `(edge_index, edge_weight)` of a `SensorData`, over the sensors in their order.
        positions: Its `pos`, likewise. Either is `None` unless all records have the same.
        form: That of the first record.
        is_long: The records came as one frame with their ids.
        is_untimed: That frame's index only counted its rows.
        vocabulary: The one by which `frame` holds numbers in place of words.
        categories: The columns that pandas held as categories.
    """

    def __init__(
        self,
        data: Any,
        record: Hashable = None,
        time: Hashable = None,
        sensor: Hashable = None,
        static: Sequence[Hashable] = (),
        *,
        as_records: bool = False,
        words: Vocabulary | Callable[[pd.DataFrame], Vocabulary] | None = None,
    ) -> None:
        self._forms, self._is_list = read_forms(data, record, time, static, as_records)
        self.form = form = self._forms[0]
        self._keys = Keys(record, time, sensor)
        self.static = list(dict.fromkeys([*static, *form.static]))
        self.edges, self.positions = (
            (form.edges, form.positions) if len(self._forms) == 1 else (None, None)
        )
        self.labels, ids = (_joined(self._forms, name) for name in ("labels", "ids"))
        self.carried_ids = None if ids is None else pd.Index(ids, name="record")
        lengths = [length for each in self._forms for length in each.lengths]
        self.ids, self.owner = pd.RangeIndex(len(lengths)), np.arange(len(lengths)).repeat(lengths)
        self.is_long = self.is_untimed = False
        self._events: EventCells | None = None
        self._sources: slice | np.ndarray = slice(None)

        filled = [each.frame for each in self._forms if len(each.frame)] or [form.frame]
        self.frame = self._stack(filled)
        self.categories = {name for name, dtype in filled[0].dtypes.items() if dtype == "category"}
        if not form.is_frame or (self._is_list and not len(self.frame)):
            keys = [key for key in (record, time, sensor) if form.is_frame and key in self.frame]
            self.frame, record, time, sensor = self.frame.drop(columns=keys), None, None, None
        levels = self.frame.index.names
        sensors = None if sensor is None else self._take(sensor, "sensor")
        self._take_ids(record, time)
        if time is not None:
            self.frame.index = self._take(time, "time")
        if self.frame.empty and (self.is_long or not as_records):
            raise ValueError("The table is empty: it has no rows, or no columns of readings")

        # Stacked, records would lose their own time zones.
        is_mixed = len({frame.index.dtype for frame in filled}) > 1
        apart = is_mixed and time is None and self.frame.index.names == levels
        self._read_times(
            [frame.index for frame in filled] if apart else [self.frame.index],
            may_be_labels=not (as_records or self.is_long) and time is None and sensor is None,
        )
        self._given_columns = self.frame.columns
        if callable(words) and form.is_frame and form.has_names:
            # Where times repeat, text is more likely the ids that `record` or `sensor` should name.
            repeats = (np.diff(self.time[self.order]) == 0) & (np.diff(self.owner[self.order]) == 0)
            words = (
                words(self.frame)
                if sensors is not None or repeats.sum() <= len(repeats) / 4
                else None
            )
            del self.order
        self.vocabulary = words if isinstance(words, Vocabulary) else Vocabulary()
        self.frame = self.vocabulary.encode(self.frame)
        if sensors is not None:
            self._spread(sensors, as_records)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def order(self) -> np.ndarray:
        """The rows, record by record and in order of time."""
        owners, times = np.diff(self.owner), np.diff(self.time)
        is_sorted = ((owners > 0) | ((owners == 0) & (times >= 0))).all()
        return np.arange(len(self.time)) if is_sorted else np.lexsort((self.time, self.owner))

    def name(self, position: Any) -> str:
        """Of a record, for messages."""
        return repr(self.ids[[int(position)]].tolist()[0])

    def columns_from(self, name: Hashable) -> np.ndarray:
        """Which columns of `frame` hold the input's column `name`. Events have one a sensor."""
        return np.resize([label == name for label in self._given_columns], self.frame.shape[1])

    def map_times(self, convert: Callable[[pd.Index], np.ndarray]) -> np.ndarray:
        """For each row, what `convert` makes of its time as pandas holds it."""
        return np.concatenate([convert(index) for index in self._indexes])[self._sources]

    def readings(
        self, columns: Columns, estimator: str, static: Sequence[Hashable] = ()
    ) -> tuple[np.ndarray, np.ndarray]:
        """The numbers in all columns but the `static` ones, and their positions in `columns`."""
        static = [name for name in static if name in self.frame]
        frame = self.frame.drop(columns=static) if static else self.frame
        if not self.form.has_names:
            if frame.shape[1] != len(columns.labels):
                raise ValueError(
                    f"X has {frame.shape[1]} features, but {estimator} is expecting "
                    f"{len(columns.labels)} features as input, one for each column"
                )
            frame = frame.set_axis(columns.index, axis=1)
        places = columns.locate(frame.columns)
        return numeric_values(frame, self._place), places

    def restore(self, values: np.ndarray) -> Any:
        """The input, with `values`, which are laid out as `frame`, in place of its readings."""
        results = []
        for form, block, is_reading in self._blocks(values):
            restored = form.restore(block, is_reading)
            if self.vocabulary.columns and form.is_frame:
                numbers = pd.DataFrame(block, columns=form.frame.columns[is_reading])
                words = self.vocabulary.decode(numbers, form.frame)
                restored = [form.with_words(restored[0], words)]
            results += restored
        return results if self._is_list else results[0]

    def restore_marks(self, marks: np.ndarray, names: np.ndarray | None = None) -> Any:
        """As `restore`, for what is said of each reading: a number, or its place among `names`."""
        results = []
        for form, block, is_reading in self._blocks(marks):
            part = block, is_reading
            results += form.restore(*part) if names is None else form.restore_names(*part, names)
        return results if self._is_list else results[0]

    def _blocks(self, values: np.ndarray) -> Iterator[tuple[Form, np.ndarray, np.ndarray]]:
        """Each piece of the input, its share of `values`, and which of its columns those are."""
        if self._events is not None:
            values = self._events.gather(values)
        start, known = 0, self._given_columns
        for form in self._forms:
            block = values[start : (start := start + len(form.frame))]
            is_reading = np.ones(len(known), dtype=bool)
            if not form.frame.columns.equals(known):
                places = known.get_indexer(form.frame.columns)
                block, is_reading = block[:, places[places >= 0]], places >= 0
            yield form, block, is_reading

    def as_times(self, seconds: np.ndarray) -> pd.Index:
        """The inverse of `time`, as pandas holds the first record's times."""
        return from_seconds(seconds, self._indexes[0])

    def as_frame(self, values: np.ndarray) -> pd.DataFrame:
        """`values` under the columns of `frame`, with any words in place of their numbers."""
        frame = pd.DataFrame(values, columns=self.frame.columns)
        return self.vocabulary.spelled(frame) if self._events is None else frame

    def continued(self, owner: np.ndarray, seconds: np.ndarray, values: np.ndarray) -> Any:
        """New rows in the input's form, for the records `owner`, which are in ascending order.

        `values` are laid out as the columns of `frame`. Every record must have had a row.
        """
        sensors, rows = None, np.arange(len(owner))
        if self._events is not None:
            sensors = self.frame.columns.unique(0)
            rows, sensors = (
                rows.repeat(len(sensors)),
                sensors[np.tile(range(len(sensors)), len(rows))],
            )
        readings = pd.DataFrame(values.reshape(len(rows), -1), columns=self._given_columns)
        readings, owner = self.vocabulary.spelled(readings), owner[rows]
        source = np.arange(sum(len(form.frame) for form in self._forms))[self._sources]
        source = source[np.unique(self.owner, return_index=True)[1]][owner]
        times, results, start = self.as_times(seconds[rows]), [], 0
        first_record = 0
        for number, form in enumerate(self._forms):
            records = len(self) if self.is_long else len(form.lengths)
            own = slice(*owner.searchsorted([first_record, first_record + records]))
            own_times = times[own]
            if len(self._indexes) > 1:  # Each record keeps its own time zone.
                own_times = from_seconds(seconds[rows][own], self._indexes[number])
            frame = new_rows(
                form.frame.iloc[source[own] - start],
                self._keys if form.is_frame else Keys(),
                None if self.is_untimed else own_times,
                None if sensors is None else sensors[own],
                readings[own],
            )
            lengths = np.bincount(owner[own] - first_record, minlength=records)
            results += form.like(frame, lengths.tolist())
            start, first_record = start + len(form.frame), first_record + records
        return results if self._is_list else results[0]

    def _place(self, row: int) -> str:
        time = str(self.frame.index[row])
        is_alone = not (self._is_list or self.is_long or len(self) > 1)
        return time if is_alone else f"record {self.name(self.owner[row])} ({time})"

    def _stack(self, filled: list[pd.DataFrame]) -> pd.DataFrame:
        width = filled[0].shape[1]
        for position, form in enumerate(self._forms if self._is_list else ()):
            columns = form.frame.columns
            if columns.has_duplicates:
                repeated = columns[columns.duplicated()][0]
                raise ValueError(f"Column {repeated!r} appears more than once in record {position}")
            if not self.form.has_names and len(form.frame) and len(columns) != width:
                raise ValueError(
                    f"Record {position} has {len(columns)} columns, not {width}; "
                    "an array has times as rows"
                )
        return pd.concat(filled, sort=False) if len(filled) > 1 else filled[0].copy(deep=False)

    def _take(self, name: Hashable, option: str) -> pd.Index:
        """Take the column or index level `name` out of the frame."""
        frame = self.frame
        if name in frame.columns:
            self.frame = frame.drop(columns=name)
            return pd.Index(frame[name])
        if name not in frame.index.names:
            raise ValueError(f"The table has no column {name!r}, which '{option}' names")
        is_alone = frame.index.nlevels == 1
        self.frame = frame.reset_index(drop=True) if is_alone else frame.droplevel(name)
        return frame.index.get_level_values(name)

    def _take_ids(self, record: Hashable, time: Hashable) -> None:
        index = self.frame.index
        is_there = record in self.frame or record in index.names
        if record is None and index.nlevels == 2:
            level = int(time is not None and index.names[0] == time)
            ids, self.frame = index.get_level_values(level), self.frame.droplevel(level)
        elif record is None or (self._is_list and not is_there):
            return
        else:
            ids = self._take(record, "record")
        if self._is_list:
            groups = pd.Series(ids).groupby(self.owner)
            for position in groups.nunique().loc[lambda count: count > 1].index[:1]:
                raise ValueError(f"Record {position} holds several ids in {ids.name!r}")
            if record is not None:
                self.carried_ids = pd.Index(groups.first().reindex(self.ids), name=record)
            return
        if ids.hasnans:
            raise ValueError(f"Row {np.flatnonzero(ids.isna())[0]} has no record id")
        self.owner, unique = ids.factorize()
        self.ids, self.is_long = unique.rename(ids.name), True
        index = self.frame.index
        self.is_untimed = (
            time is None
            and index.dtype.kind in "iu"
            and index.name is None
            and index.is_unique
            and (len(unique) > 1 or isinstance(index, pd.RangeIndex))
        )
        if self.is_untimed:
            self.frame.index = index.to_series().groupby(self.owner).rank().to_numpy()

    def _read_times(self, indexes: list[pd.Index], may_be_labels: bool) -> None:
        self._indexes, start = [], 0
        for index in indexes:
            owner = self.owner[start : (start := start + len(index))]
            times = as_time_index(index) if may_be_labels else self._parse(index, owner)
            self._indexes.append(times)
            self.kind = time_kind(self._indexes[0])
            if time_kind(times) != self.kind:
                raise ValueError(
                    f"Record {owner[0]} has {time_kind(times)} as row times, "
                    f"and an earlier one has {self.kind}"
                )
        self.time = self.map_times(to_seconds)
        self.timezone = getattr(getattr(self._indexes[0], "tz", None), "key", None)
        for row in np.flatnonzero(np.isinf(self.time))[:1]:
            raise ValueError(f"Record {self.name(self.owner[row])} has an infinite time")

    def _parse(self, index: pd.Index, owner: np.ndarray) -> pd.Index:
        if index.nlevels == 1 and index.hasnans:
            raise ValueError(f"Record {self.name(owner[index.isna()][0])} has a row with no time")
        if (times := parse_times(index)) is None:
            odd = (text for text in index.unique()[:1000] if parse_times(pd.Index([text])) is None)
            row = np.argmax(index == next(odd, index[0]))
            raise ValueError(
                f"Cannot read the times, such as {index[row]!r} of record "
                f"{self.name(owner[row])}; give numbers, dates or durations"
            )
        return times

    def _spread(self, sensors: pd.Index, merges_repeats: bool) -> None:
        """From a row for each event to a row for each record and time."""
        if sensors.hasnans:
            raise ValueError(f"Row {np.flatnonzero(sensors.isna())[0]} has no {sensors.name!r}")
        codes, names = sensors.factorize(sort=True)
        keys = pd.DataFrame({"owner": self.owner, "time": self.time, "sensor": codes})
        index = self.frame.index
        counts_rows = index.name is None and index.dtype.kind in "iu"
        if self.is_untimed or (counts_rows and not keys.duplicated(["owner", "time"]).any()):
            raise ValueError("An event table needs its times; name their column with 'time'")
        keys["turn"] = 0 if merges_repeats else keys.groupby(list(keys)).cumcount()
        row = keys.groupby(["owner", "time", "turn"]).ngroup().to_numpy()
        static = [name for name in self.static if name in self.frame]
        readings, constants = self.frame.drop(columns=static), self.frame[static]
        self._events, self._sources = EventCells(row, codes), np.unique(row, return_index=True)[1]
        self.frame = pd.DataFrame(
            self._events.spread(numeric_values(readings, self._place)),
            index[self._sources],
            wide_columns(pd.Index(names.tolist()), list(readings)),
            copy=False,
        )
        if static:
            constants = constants.groupby(row).first().set_axis(self.frame.index)
            self.frame = pd.concat([self.frame, constants], axis=1)
        self.owner, self.time = self.owner[self._sources], self.time[self._sources]


def _joined(forms: list[Form], name: str) -> np.ndarray | None:
    if any(getattr(form, name) is None for form in forms):
        return None
    return np.concatenate([getattr(form, name) for form in forms])
