"""What a run of the command read and did, in a few lines."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pyg_imts.data.columns import select
from pyg_imts.io.names import listed
from pyg_imts.series.checking.summary import flag_counts, of_flags, of_stretches
from pyg_imts.series.imputer import Imputer
from pyg_imts.tables.kinds import KINDS
from pyg_imts.transforms.lookalike import run_lengths

if TYPE_CHECKING:
    from pyg_imts.io.table import Table

_ROLES = {"id": "ids", "counter": "counters", "flag": "flags", "time": "other times"}
_NO_TIME = "No time column was found, so the rows count as even steps; name one with --time."


def of_fill(
    frame: pd.DataFrame,
    filled: pd.DataFrame,
    imputer: Imputer,
    table: "Table | None" = None,
    flags: pd.DataFrame | None = None,
) -> list[str]:
    """`table` is the file that `frame` came from, if it did."""
    is_gap, size = frame.isna().to_numpy(), of_size(frame, table)
    left = int((filled.isna().to_numpy() & is_gap).sum())
    counts = None if flags is None else flag_counts(flags)
    return [
        *(of_reading(table, size, table.missing_codes) if table else [size]),
        *of_kinds(imputer.kinds_),
        *([] if counts is None else of_faults(counts, int((~is_gap).sum()), imputer)),
        of_gaps(int(is_gap.sum()), left, imputer),
        *of_validation(imputer),
        *of_long_gaps(frame, imputer),
    ]


def of_check(frame: pd.DataFrame, flags: pd.DataFrame, table: "Table | None" = None) -> list[str]:
    size = of_size(frame, table)
    return [
        *(of_reading(table, size, table.missing_codes, "checked") if table else [size]),
        *of_flags(flag_counts(flags), int(frame.count().sum())),
        *of_stretches(flags, frame),
    ]


def of_faults(counts: pd.DataFrame, readings: int, imputer: Imputer) -> list[str]:
    kept = "They are kept as they are. `pyg-imts check` lists them, and --repair replaces them."
    model, replaced = imputer.fitted_.table_model, "They were replaced"
    replaced += ", except in covariates" * bool(len(model.covariates))
    replaced += ", and stretches longer than --max-gap are left empty" * (model.max_gap is not None)
    treatment = [f"{replaced}." if imputer.repair else kept]
    return of_flags(counts, readings) + treatment * bool(counts.to_numpy().any())


def of_size(frame: pd.DataFrame, table: "Table | None") -> str:
    times = frame.index.get_level_values(-1)
    is_timed = bool(table.time_columns) if table else not isinstance(times, pd.RangeIndex)
    size = f"{len(frame):,} rows of {frame.shape[1]:,} columns"
    if table and table.is_regridded:
        size = f"{table.rows_in_file:,} rows, and made an even grid of {size}"
    if frame.index.nlevels > 1:
        size += f" in {len(frame.index.unique(0)):,} records"
    size += f", from {times.min()} to {times.max()}" if is_timed else ""
    return f"Read {size}."


def of_reading(
    table: "Table", size: str, codes: Mapping[str, int], verb: str = "filled"
) -> list[str]:
    """What was found in a file, around the line on its `size`."""
    lines = (
        [size, f"Time: {listed(table.time_columns)}."] if table.time_columns else [_NO_TIME, size]
    )
    if table.sensor_columns:
        lines.append(f"A long table, with a series for each {listed(table.sensor_columns)}.")
    if table.record_columns:
        lines.append(f"Records, kept apart: one for each {listed(table.record_columns)}.")
    if table.is_aligned:
        lines.append("The stations' clocks differ, so their rows were aligned for the fill.")
    if repeats := table.frame.index.duplicated().sum():
        lines.append(f"{repeats:,} rows repeat a time. If they are other stations', pass --sensor.")
    if codes:
        counts = [f"{code!r} ({count:,})" for code, count in sorted(codes.items())]
        lines.append(f"Taken as missing: {', '.join(counts)}.")
    roles = {role: [n for n, r in table.other_columns.items() if r == role] for role in _ROLES}
    if found := [f"{_ROLES[role]} {listed(names)}" for role, names in roles.items() if names]:
        lines.append(f"Not readings, unless --reading names them: {'; '.join(found)}.")
    return lines + [f"Text, so not {verb}: {listed(table.text_columns)}."] * bool(
        table.text_columns
    )


def of_kinds(kinds: pd.Series, verb: str = "Filled") -> list[str]:
    found = {kind.argument: kinds[kinds == kind.name] for kind in KINDS}
    return [f"{verb} as {name}: {listed(each.index)}." for name, each in found.items() if len(each)]


def of_gaps(gaps: int, left: int, imputer: Imputer) -> str:
    causes = {
        "in covariates": len(imputer.covariates),
        "past --max-gap": imputer.max_gap is not None,
    }
    why = " or ".join(cause for cause, applies in causes.items() if applies)
    rest = f" Gaps {why} stay empty." if left and why else ""
    return f"Filled {gaps - left:,} of {gaps:,} gaps (model: {imputer.model_}).{rest}"


def of_long_gaps(frame: pd.DataFrame, imputer: Imputer) -> list[str]:
    calibration, gaps = imputer.fitted_.calibration, frame.isna().to_numpy()
    if calibration is None or np.isinf(limit := calibration.longest_validated):
        return []
    too_long = frame.columns[(run_lengths(gaps).max(0) > limit) & ~gaps.all(0)]
    length = f" of over {limit:,.0f} steps" * (limit >= 1)
    line = (
        f"Too few gaps{length} could be validated, so in those the intervals "
        f"come from the model's own variance: {listed(too_long)}."
    )
    return [line] * bool(len(too_long))


def of_validation(imputer: Imputer) -> list[str]:
    if (errors := imputer.validation_).empty:
        return []
    baseline = "last_value_mae" if "last_value_mae" in errors else "interpolation_mae"
    is_filled = ~select(errors.index.tolist(), imputer.covariates, "covariates")
    errors = errors[is_filled & (errors[baseline] > 0)]
    if errors.empty:
        return []
    ratio, name = errors["mae"] / errors[baseline], baseline.removesuffix("_mae").replace("_", " ")
    order = ratio.to_numpy().argsort()
    lines = [f"Mean absolute error on {errors['hidden_readings'].sum():,} hidden readings:"]
    examples = {order[0]: "best", order[-1]: "worst", order[len(order) // 2]: "median"}
    for position in sorted(examples, key=lambda position: ratio.iloc[position]):
        row, column = errors.iloc[position], listed(errors.index[[position]])
        lines.append(
            f"  {examples[position]} column, {column}: {row['mae']:.3g} "
            f"against {row[baseline]:.3g} for {name} ({ratio.iloc[position]:.0%})"
        )
    if "coverage" in errors and errors["coverage"].notna().any():
        lines.append(f"The 90% intervals held {errors['coverage'].mean():.0%} of them.")
    return lines
