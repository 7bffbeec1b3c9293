"""TSI-Bench (Du et al. 2024) on ETTh1 and ItalyAir. Its ICU sets are in `icu_fills`.

A task's name is that of the set and the pattern. `-whole` after it fills the series in one piece,
and `-dev` at the end scores the validation part after fitting on the training part alone.
"""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks import tables, window_masks
from benchmarks.protocols import (
    RECORD,
    SCORED,
    SUFFIXES,
    TEST,
    TRAIN,
    VALIDATION,
    Imputation,
    Layout,
)
from pyg_imts.datasets import ETT

PATTERNS = ("10", "50", "90", "subsequences", "blocks")


class Series(NamedTuple):
    read: Callable[[], tuple[pd.DataFrame, np.ndarray]]
    """Gives the table, and the part of each row."""
    window: int
    subsequence: int
    block_factor: float
    block_side: int
    skipped: tuple[int, ...]
    """For each pattern, the random numbers that its script spends before it reaches this set."""

    def hidden(
        self, pattern: str, shape: window_masks.Shape, rng: np.random.RandomState
    ) -> np.ndarray:
        if pattern == "subsequences":
            return window_masks.subsequences(shape, rng, self.subsequence)
        if pattern == "blocks":
            return window_masks.blocks(shape, rng, self.block_factor, self.block_side)
        return window_masks.points(shape, rng, int(pattern) / 100)


def _etth1() -> tuple[pd.DataFrame, np.ndarray]:
    frame = ETT(tables.folder("ett"))[0].to_frame().astype(float)
    month = pd.factorize(frame.index.month + 12 * frame.index.year)[0]
    return frame, np.digitize(month, [14, 19])


def _italy_air(keeps_code: bool) -> tuple[pd.DataFrame, np.ndarray]:
    frame = tables.uci_air()
    rows, fifth = len(frame), round(len(frame) / 5)
    part = np.digitize(np.arange(rows), [rows - 2 * fifth, rows - fifth])
    return frame.fillna(tables.UCI_AIR_CODE) if keeps_code else frame, part


_ETT_SKIPPED = (117_833_364, 112_984_656, 112_984_656, 1_732_707, 2_157_052)
_ITALY_SKIPPED = (14_086_596, 9_237_888, 9_237_888, 450_005, 419_171)
SERIES = {
    "etth1": Series(_etth1, 48, 36, 0.36, 6, _ETT_SKIPPED),
    "italy-air": Series(partial(_italy_air, True), 12, 8, 0.07, 4, _ITALY_SKIPPED),
    "italy-air-gaps": Series(partial(_italy_air, False), 12, 8, 0.07, 4, _ITALY_SKIPPED),
}


def windows(name: str, pattern: str, whole: bool, scored: int) -> Imputation:
    """Every part is masked, and loses its last full window and the rows after it, as published."""
    series = SERIES[name]
    frame, part = series.read()
    hidden, window = np.ones(frame.shape, dtype=bool), np.full(len(frame), -1)
    rng = window_masks.published_generator(series.skipped[PATTERNS.index(pattern)])
    for each in (TRAIN, VALIDATION, TEST):
        count = int(np.sum(part == each)) // series.window - 1
        rows = np.flatnonzero(part == each)[: count * series.window]
        shape = (count, series.window, frame.shape[1])
        hidden[rows] = series.hidden(pattern, shape, rng).reshape(len(rows), -1)
        window[rows] = np.arange(count).repeat(series.window)

    gappy, is_scored = frame.mask(hidden), (part == scored) & (window >= 0)
    train, truth = gappy[part < scored], frame.where(hidden & is_scored[:, None])
    if whole:
        gappy, truth = gappy[part <= scored], truth[part <= scored]
    else:
        index = pd.MultiIndex.from_arrays([window, frame.index], names=[RECORD, "time"])
        gappy, truth = gappy.set_axis(index)[is_scored], truth.set_axis(index)[is_scored]
    return Imputation(
        f"TSI-Bench, {'the whole series' if whole else 'each window alone'}, {SCORED[scored]}",
        train,
        gappy,
        truth,
        unit=frame[part == TRAIN].std(ddof=0),
        origin=frame[part == TRAIN].mean(),
        layout=Layout(
            window=series.window, scores_codes=bool((frame == tables.UCI_AIR_CODE).any(axis=None))
        ),
    )


TASKS = {
    f"{name}-{pattern}{'-whole' * whole}{suffix}": partial(windows, name, pattern, whole, scored)
    for name, pattern, whole in product(SERIES, PATTERNS, (False, True))
    for scored, suffix in SUFFIXES.items()
}
