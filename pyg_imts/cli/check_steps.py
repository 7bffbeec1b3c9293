"""Checking from files to files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pyg_imts.cli import table_steps
from pyg_imts.cli.saved_model import load_as, remember, spelled_as
from pyg_imts.io.output import Outputs, all_attempted
from pyg_imts.series import summary
from pyg_imts.series.imputer import Imputer


def check_file(
    sources: Sequence[Path],
    outputs: Outputs,
    reading: dict[str, Any],
    settings: dict[str, Any],
    saved: Path | None,
    every_column: bool,
) -> list[str]:
    """Write the flags as the first of the `outputs`, and give a summary."""
    files = table_steps.checked_files(sources, outputs, settings, None, None, saved)
    if saved is None:
        table = table_steps.read_to_fit(files, reading, settings)
        imputer = Imputer(**table_steps.resolved(settings, table)).fit_checks(table.frame)
        remember(imputer, table.precedent())
    else:
        imputer = load_as(saved, Imputer)
        table = table_steps.read_as_fitted(files, reading, imputer)
    frame = table.frame.set_axis(spelled_as(table.frame.columns, imputer.kinds_.index), axis=1)
    flags = imputer.flag(frame).set_axis(table.frame.columns, axis=1)
    with all_attempted() as attempt:
        with attempt():
            table.write_flags(flags, outputs.filled)
        if outputs.model is not None:
            with attempt():
                imputer.save(outputs.model)
    if outputs.report is not None:
        from pyg_imts.report import write_check_report

        title = ", ".join(source.name for source in sources[:3])
        write_check_report(table.frame, flags, outputs.report, title, table, every_column)
    return summary.of_check(table.frame, flags, table)
