"""The arguments of `impute` and `stream`."""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from pyg_imts.cli import options
from pyg_imts.cli.options import given, tell, text


def impute(
    sources: options.Sources,
    output: options.OutputOrFolder,
    model: Annotated[str | None, text("M", "auto (default), gaussian, dynimts or sad.")] = None,
    causal: Annotated[
        bool, typer.Option("--causal", help="Fill each row from earlier ones.")
    ] = False,
    max_time: options.MaxTime = None,
    time: options.Time = None,
    sensor: options.Sensors = None,
    record: options.Records = None,
    ignore: options.Ignore = None,
    readings: options.Readings = None,
    na: options.Na = None,
    day_first: options.DayFirst = None,
    year_first: options.YearFirst = None,
    decimal: options.Decimal = None,
    sheet: options.SheetName = None,
    insert_rows: Annotated[
        bool, typer.Option("--insert-rows", help="Add and fill the rows that the file skips.")
    ] = False,
    resample: options.Resample = None,
    max_gap: Annotated[
        str | None, text("DURATION", "Leave longer gaps empty: 6h, or steps.")
    ] = None,
    bounds: options.Bounds = None,
    covariate: Annotated[list[str] | None, text("COL", "Used but not filled. May repeat.")] = None,
    angle: options.Angle = None,
    counter: options.Counter = None,
    amount: options.Amount = None,
    category: options.Category = None,
    statistic: options.Statistic = None,
    trust: options.Trust = None,
    repair: options.Repair = False,
    positions: options.Positions = None,
    edges: options.Edges = None,
    intervals: Annotated[Path | None, text("FILE", "Write 90% intervals here.")] = None,
    mask: Annotated[
        Path | None, text("FILE", "Write 1 for each filled gap here, and 2 for each repair.")
    ] = None,
    report: options.Report = None,
    every_column: options.EveryColumn = False,
    save: options.Save = None,
    load: options.Load = None,
    checkpoint: options.CheckpointFile = None,
    seed: options.Seed = None,
    device: options.Device = None,
) -> None:
    """Fill the gaps of a table, keeping its layout and every reading."""
    settings = given(
        model=model,
        causal=causal or None,
        max_time=max_time,
        max_gap=int(max_gap) if max_gap and max_gap.isdigit() else max_gap,
        bounds=options.parse_bounds(bounds),
        covariates=covariate,
        **options.named_kinds(angle, counter, amount, category),
        statistic=statistic,
        trusted=options.trusted(trust),
        checkpoint=checkpoint,
        random_state=seed,
        device=device,
    )
    reading = given(time=time, sensor=sensor, record=record, ignore=ignore, readings=readings)
    reading |= given(na=na, day_first=day_first, year_first=year_first, decimal=decimal)
    reading |= given(sheet=sheet, insert_rows=insert_rows or None, resample=resample)
    options.check_report(report, every_column)
    from pyg_imts.cli.impute_steps import impute_file
    from pyg_imts.io.output import Outputs

    outputs = Outputs(output, intervals, mask, save, report)
    if outcome := impute_file(sources, outputs, reading, settings, positions, load, edges, repair):
        tell(outcome.summary)
        if report is not None and outcome.table is not None and outcome.tables is not None:
            from pyg_imts.report import write_report

            frame, filled, ends, flags = outcome.tables
            title = ", ".join(source.name for source in sources[:3])
            results = filled, ends, outcome.table, flags
            write_report(outcome.imputer, frame, report, title, *results, every_column)


def stream(
    model: Annotated[Path, typer.Argument(help="A model saved with --causal.")],
    state: Annotated[
        Path | None, text("FILE", "Resume from this file if it exists, and keep the state in it.")
    ] = None,
    repair: options.Repair = False,
    time: options.Time = None,
    ignore: options.Ignore = None,
    na: options.Na = None,
    day_first: options.DayFirst = None,
    year_first: options.YearFirst = None,
    decimal: options.Decimal = None,
) -> None:
    """Fill rows from standard input, after their header, and print each at once.

    Faulty readings are named on standard error.
    """
    from pyg_imts.cli.stream_steps import stream_lines

    # Whatever the system's code page. Other bytes and line ends pass through as they are.
    for file in (sys.stdin, sys.stdout):
        if isinstance(file, io.TextIOWrapper):
            file.reconfigure(encoding="utf-8", errors="surrogateescape", newline="")
    reading = given(time=time, ignore=ignore, na=na, decimal=decimal)
    reading |= given(day_first=day_first, year_first=year_first)
    stream_lines(model, sys.stdin, sys.stdout, reading, state, repair)


COMMANDS = (impute, stream)
