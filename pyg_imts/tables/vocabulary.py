"""Columns of words, such as states and compass points, as numbers and back."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from pyg_imts.data.columns import variable_of

_POINTS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW".split()  # noqa: SIM905
_DEGREES = {point: 22.5 * number for number, point in enumerate(_POINTS)}
_MIN_POINTS, _MAX_OTHERS = 4, 3
_MAX_LEVELS, _REPEATS = 30, 4


@dataclass
class Words:
    """A column's levels, and the number of each: its rank, or a compass point's degrees."""

    levels: list[Any]
    numbers: np.ndarray
    is_compass: bool

    @classmethod
    def fit(cls, cells: pd.Series, may_be_compass: bool) -> Self:
        levels = cells.dropna().astype(object).value_counts().index.tolist()
        points = [level for level in levels if str(level).strip().upper() in _DEGREES]
        if may_be_compass and len(points) >= max(_MIN_POINTS, len(levels) - _MAX_OTHERS):
            return cls(points, np.array([_DEGREES[p.strip().upper()] for p in points]), True)
        if isinstance(cells.dtype, pd.CategoricalDtype):
            levels = cells.cat.remove_unused_categories().cat.categories.tolist()
        else:
            levels.sort(key=str)
        return cls(levels, np.arange(len(levels), dtype=float), False)

    def encode(self, cells: Any) -> np.ndarray:
        """Any other word, such as `calm` among compass points, tells the model nothing."""
        found = pd.Index(self.levels, dtype=object).get_indexer(pd.Index(cells, dtype=object))
        return np.append(self.numbers, np.nan)[found]

    def decode(self, numbers: np.ndarray) -> np.ndarray:
        apart = numbers[:, None] - self.numbers
        apart = (apart + 180) % 360 - 180 if self.is_compass else apart
        nearest = np.where(np.isnan(numbers), -1, np.abs(apart).argmin(1))
        return np.array([*self.levels, np.nan], dtype=object)[nearest]


@dataclass
class Vocabulary:
    """The `Words` of each column that has them. A variable's stations share theirs."""

    columns: dict[Hashable, Words] = field(default_factory=dict)

    @classmethod
    def fit(cls, frame: pd.DataFrame, categories: Any, angles: Any) -> Self:
        """`categories` and `angles` are the imputer's arguments."""
        groups: dict[Hashable, list[Hashable]] = {}
        for label, dtype in frame.dtypes.items() if frame.columns.is_unique else ():
            if dtype.kind in "OUb":
                groups.setdefault(variable_of(label) or label, []).append(label)
        found: dict[Hashable, Words] = {}
        for labels in groups.values():
            cells = pd.concat([frame[label] for label in labels], ignore_index=True)
            is_named, is_angle = (_is_among(labels, names) for names in (categories, angles))
            if not cells.count() or not _is_worded(cells, bool(is_named)):
                continue
            words = Words.fit(cells, not is_named and is_angle is not False)
            is_wanted = is_named or (is_named is None and is_state(cells))
            if words.is_compass or is_wanted:
                found |= dict.fromkeys(labels, words)
        return cls(found)

    def encode(self, frame: pd.DataFrame) -> pd.DataFrame:
        if present := [label for label in self.columns if label in frame]:
            frame = frame.copy(deep=False)
            for label in present:
                frame[label] = self.columns[label].encode(frame[label])
        return frame

    def spelled(self, numbers: pd.DataFrame) -> pd.DataFrame:
        """With words in all cells of the columns that have them."""
        if present := [label for label in self.columns if label in numbers]:
            numbers = numbers.copy(deep=False)
            for label in present:
                numbers[label] = self.columns[label].decode(numbers[label].to_numpy())
        return numbers

    def decode(self, numbers: pd.DataFrame, given: pd.DataFrame) -> dict[Hashable, pd.Series]:
        """The columns of words in `given`, in their own dtype, with new `numbers` put in."""
        filled = {}
        for label in (label for label in self.columns if label in given):
            column, words, new = given[label], self.columns[label], numbers[label].to_numpy()
            old, dtype = words.encode(column), column.dtype
            is_kept = (new == old) | (np.isnan(old) & column.notna())
            cells = np.where(is_kept, column.astype(object), words.decode(new))
            if isinstance(dtype, pd.CategoricalDtype):
                added = pd.Index(cells).dropna().difference(dtype.categories)
                dtype = column.cat.add_categories(added).dtype if len(added) else dtype
            # A column with no entries at all comes as floats.
            filled[label] = pd.Series(cells, given.index, object if dtype.kind == "f" else dtype)
        return filled


def is_state(cells: pd.Series) -> bool:
    """Whether these are a few levels that recur, unlike free text, ids or a constant label."""
    cells = cells.dropna()
    counts = cells.astype(object).value_counts()
    if cells.dtype != object and not isinstance(cells.dtype, pd.StringDtype | pd.ArrowDtype):
        return len(counts) <= _MAX_LEVELS
    if pd.api.types.infer_dtype(cells) == "boolean":
        return True
    runs = np.count_nonzero(np.diff(pd.factorize(cells)[0])) + 1
    return bool(
        2 <= len(counts) <= min(_MAX_LEVELS, len(cells) / _REPEATS)
        and (counts == 1).sum() <= max(len(counts) / 3, 1)
        and (runs > len(counts) or runs == 2)
    )


def _is_worded(cells: pd.Series, is_named: bool) -> bool:
    """Unlike numbers, even those held as text or with a stray `ERR` among them."""
    distinct = pd.Series(cells.dropna().unique())
    if distinct.dtype == "category" or pd.api.types.infer_dtype(distinct) == "boolean":
        return True
    numbers = pd.to_numeric(distinct.astype(object), errors="coerce").notna().mean()
    return pd.api.types.infer_dtype(distinct) == "string" and numbers < (1 if is_named else 1 / 3)


def _is_among(labels: list[Hashable], names: Collection[Hashable] | str) -> bool | None:
    """`None` if the choice is left to the readings."""
    if isinstance(names, str) and names == "auto":
        return None
    parts = {*labels, *(part for label in labels if isinstance(label, tuple) for part in label)}
    return any(name in parts for name in ([names] if isinstance(names, str) else names))
