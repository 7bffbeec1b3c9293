"""Any table, filled in sample."""

from functools import partial

from benchmarks import tables
from benchmarks.protocols import Imputation, hide
from pyg_imts.transforms import BlockMissing, PointMissing


def whole_table(name: str, pattern: str) -> Imputation:
    read, mixed_units = tables.TABLES[name]
    frame = read()
    gappy = hide(frame, PointMissing(0.25, seed=0) if pattern == "points" else BlockMissing(seed=0))
    unit = frame.std() if mixed_units else 1.0
    return Imputation(f"{pattern}, in sample", gappy, gappy, frame.where(gappy.isna()), unit)


TASKS = {
    f"{name}-{pattern}": partial(whole_table, name, pattern)
    for name in tables.TABLES
    for pattern in ("points", "blocks")
}
