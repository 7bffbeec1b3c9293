"""Read the labels of records, from a file of their own or from a column of the records."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from pyg_imts.data.columns import fold
from pyg_imts.data.times import time_kind
from pyg_imts.io.atomic import StrPath
from pyg_imts.io.formats.arrow_column import ArrowColumn
from pyg_imts.io.formats.files import read_sheet
from pyg_imts.io.gaps import GapRules, reject_doubts
from pyg_imts.io.names import RECORD_ID, among, find_column, listed, merge_spellings
from pyg_imts.io.numbers import number_format_of
from pyg_imts.io.options import Precedent, ReadOptions
from pyg_imts.io.reader import naming
from pyg_imts.io.record_reader import RecordTable
from pyg_imts.io.row_times import choose_time
from pyg_imts.io.sheet import Sheet, as_strings
from pyg_imts.io.times.columns import TimeColumns

_LABEL = re.compile(r"(?i)label|class|target|outcome|y")
_NO_LABEL = ("", "na", "n/a", "#n/a", "nan", "null", "?")


@dataclass(frozen=True)
class LabelFormat:
    """Labels are text, for which only the `na` options that name their column hold, or numbers."""

    are_numbers: bool = False
    na: Sequence[str] = ()
    decimal: str | None = None


class Labels(NamedTuple):
    values: pd.Series
    """By record id or, if they change within a record, by id and time."""
    groups: pd.Series | None
    """By record id."""


def read_labels(
    path: StrPath,
    ids: pd.Index,
    label: str | None = None,
    group: str | None = None,
    form: LabelFormat | None = None,
    records: RecordTable | None = None,
) -> Labels:
    """The labels of the records `ids`, and their groups if `group` names a column.

    The column of ids is found by its name and its cells. Other records are passed over. Given the
    `records`, the labels may have times like theirs.
    """
    with naming(path):
        sheet = read_sheet(path)
        body, has_header = sheet.to_frame(), sheet.has_header
        keys = _key(ids.to_series()) if _key(ids.to_series()).is_unique else None
        lookup = pd.Series(ids, ids if keys is None else keys.to_numpy())
        found = {n: (body[n] if keys is None else _key(body[n])).map(lookup) for n in body}
        id_column = _find_ids(found, ids)
        owners = found[id_column]
        first = pd.Series([id_column])
        lost = (first if keys is None else _key(first)).map(lookup).dropna()
        if has_header and len(lost):  # What passed for the header is a record.
            line = body.index[:1] - 1 if len(body) else [1]
            body = pd.concat([pd.DataFrame([list(body)], line, list(body)), body])
            owners, has_header = pd.concat([lost.set_axis(line), owners]), False
        group = group and find_column(group, list(body), "--group")
        others = [name for name in body if name not in (id_column, group)]
        clock = TimeColumns({})
        if records and has_header and owners.dropna().duplicated().any():
            clock = _clock(
                sheet, [n for n in others if n not in among([label or ""], others)], records
            )
        label = _find_label(label, [name for name in others if name not in clock.names])

        def times() -> pd.Series:
            assert records is not None
            own = records.frame.index.levels[1]
            if time_kind(read := clock.read(sheet)) != time_kind(own) or not records.clock.names:
                raise ValueError(
                    f"the labels' times, {listed(clock.names)}, are not like those of the records"
                )
            return pd.Series(read, sheet.lines)

        body, owners = body[owners.notna()], owners.dropna()
        values = _read(body[label], sheet, form or LabelFormat()).rename(
            label if has_header else None
        )
        return _labels(values, body.get(group), owners, times if clock.names else None)


def labels_among(records: RecordTable, label: str, group: str | None, form: LabelFormat) -> Labels:
    """From columns of the records' own file, which their reading must have ignored."""
    sheet, index = records.sheet, records.index
    cells = sheet.cells(find_column(label, sheet.names, "--label"))
    groups = sheet.cells(find_column(group, sheet.names, "--group")) if group else None
    owners, times = (pd.Series(index.get_level_values(n), sheet.lines) for n in (0, 1))
    return _labels(_read(cells, sheet, form), groups, owners, lambda: times)


def _labels(
    values: pd.Series,
    groups: pd.Series | None,
    owners: pd.Series,
    times: Callable[[], pd.Series] | None,
) -> Labels:
    """From series by line. The times are read only if they matter."""

    def by_record(cells: pd.Series) -> pd.Series:
        pairs = pd.DataFrame({"id": owners.loc[cells.index], "cell": cells}).drop_duplicates()
        return pd.Series(pairs["cell"].to_numpy(), pairs["id"].to_numpy(), name=cells.name)

    labels = by_record(values)
    if times and labels.index.has_duplicates:
        levels = [each.loc[values.index] for each in (owners, times())]
        labels = values.set_axis(pd.MultiIndex.from_arrays(levels, names=[None, "time"]))
    return Labels(labels, None if groups is None else by_record(_as_classes(groups)))


def _read(cells: pd.Series, sheet: Sheet, form: LabelFormat) -> pd.Series:
    """The labels that are there."""
    name = str(cells.name)
    rules = GapRules.of(form.na, [name]).rules
    gaps = GapRules([rule for rule in rules if rule.column or form.are_numbers])
    if not form.are_numbers:
        said = [value for value, is_label in gaps.values_for(name).items() if not is_label]
        return _as_classes(cells).loc[lambda text: ~text.str.lower().isin(said)]
    cells = cells[~cells.str.lower().isin(_NO_LABEL)]
    column, numbers = ArrowColumn(as_strings(cells)), number_format_of(sheet, [name], form.decimal)
    parsed = gaps.apply(name, column, numbers.read(column))
    values, doubts = gaps.readings(name, column, parsed, cells.index.to_numpy())
    reject_doubts(doubts, numbers.decimal)
    return pd.Series(values, cells.index, name=name).dropna()


def _as_classes(cells: pd.Series) -> pd.Series:
    cells = cells[~cells.str.lower().isin(_NO_LABEL)]
    return merge_spellings(cells.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True))


def _clock(sheet: Sheet, names: list[str], records: RecordTable) -> TimeColumns:
    """The columns named like the records' time, or else any that hold one."""
    precedent = Precedent(order=records.clock.order)
    options = ReadOptions(time=among(records.clock.names, names), precedent=precedent)
    return choose_time(sheet, names, set(), options)[0]


def _key(ids: pd.Series) -> pd.Series:
    """Ids without what a spreadsheet may change: case, leading zeros and a trailing `.0`."""
    # Compiled, so that pandas 2 does not hand it to Arrow, which cannot look ahead.
    padding = re.compile(r"^0+(?=\d)|[.,]0$|\.[ctp]sv$|\.txt$")
    return ids.str.casefold().str.replace(padding, "", regex=True)


def _find_ids(found: dict[str, pd.Series], ids: pd.Index) -> str:
    """Row numbers can pass for ids, so a column's name decides among those that hold them."""
    most = max(records.nunique() for records in found.values())
    if not most:
        raise ValueError(f"no column holds the records' ids, such as {ids[0]!r}")
    likely = [name for name, records in found.items() if records.nunique() > most / 2]
    for is_named in (lambda name: fold(name) == fold(str(ids.name)), RECORD_ID.fullmatch):
        likely = list(filter(is_named, likely)) or likely
    if not all(found[name].equals(found[likely[0]]) for name in likely):
        raise ValueError(f"the columns {likely} all look like ids; name the right one {ids.name!r}")
    return likely[0]


def _find_label(label: str | None, names: list[str]) -> str:
    if label is not None:
        return find_column(label, names, "--label")
    named = [name for name in names if not name.startswith("column_")] or names
    likely = named if len(named) == 1 else [name for name in named if _LABEL.fullmatch(name)]
    if len(likely) != 1:
        raise ValueError(f"name the column of labels with --label; the columns are {names[:20]}")
    return likely[0]
