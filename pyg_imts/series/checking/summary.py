"""What the checks found, in a few lines."""

import numpy as np
import pandas as pd

from pyg_imts.io.names import listed
from pyg_imts.series.checking.flags import KINDS
from pyg_imts.transforms.lookalike import run_lengths

_LISTED, _STRETCH = 5, 3


def flag_counts(flags: pd.DataFrame) -> pd.DataFrame:
    """By column and kind."""
    cells = flags.to_numpy(object)
    row, column = np.nonzero(pd.notna(cells))
    counts = {
        kind: np.bincount(column[cells[row, column] == kind], minlength=cells.shape[1])
        for kind in KINDS
    }
    return pd.DataFrame(counts, flags.columns)


def of_flags(counts: pd.DataFrame, readings: int) -> list[str]:
    if not (total := counts.to_numpy().sum()):
        return [f"None of the {readings:,} readings looks faulty."]
    lines = [f"Flagged {total:,} of {readings:,} readings ({total / readings:.2%}):"]
    for kind, by_column in counts.items():
        if len(found := by_column[by_column > 0].sort_values(ascending=False, kind="stable")):
            lines.append(f"  {kind}: {found.sum():,} in {listed(found.index, _LISTED)}")
    return lines


def of_stretches(flags: pd.DataFrame, frame: pd.DataFrame) -> list[str]:
    """The longest runs of flagged readings, which gaps do not end."""
    found = []
    for column in np.flatnonzero(flags.notna().sum() >= _STRETCH):
        own = flags.iloc[:, column][frame.iloc[:, column].notna().to_numpy()]
        lengths = run_lengths(own.notna().to_numpy()[:, None])[:, 0]
        start = lengths.argmax()
        found.append((lengths[start], column, own.iloc[start : start + lengths[start]]))
    lines = [
        f"  {listed(flags.columns[[column]])}: {length:,} readings ({stretch.iloc[-1]}), "
        f"from {stretch.index[0]} to {stretch.index[-1]}"
        for length, column, stretch in sorted(found, key=lambda each: -each[0])[:_LISTED]
        if length >= _STRETCH
    ]
    return ["The longest stretches:", *lines] * bool(lines)
