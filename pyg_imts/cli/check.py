"""The arguments of `check`."""

from pathlib import Path
from typing import Annotated

import typer

from pyg_imts.cli import options
from pyg_imts.cli.options import given, tell, text


def check(
    sources: options.Sources,
    output: Annotated[
        Path, text("FLAGS", "The table with a word for each faulty reading.", "--output", "-o")
    ],
    report: options.Report = None,
    every_column: options.EveryColumn = False,
    trust: options.Trust = None,
    causal: Annotated[
        bool, typer.Option("--causal", help="Judge each row by earlier ones.")
    ] = False,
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
    angle: options.Angle = None,
    counter: options.Counter = None,
    amount: options.Amount = None,
    category: options.Category = None,
    save: Annotated[Path | None, text("MODEL", "Write the fitted checks here.")] = None,
    load: options.Load = None,
) -> None:
    """Flag spikes, stuck runs, dead stretches and shifts among a table's readings."""
    kinds = options.named_kinds(angle, counter, amount, category)
    settings = given(causal=causal or None, trusted=options.trusted(trust), **kinds)
    reading = given(time=time, sensor=sensor, record=record, ignore=ignore, readings=readings)
    reading |= given(na=na, day_first=day_first, year_first=year_first, decimal=decimal)
    reading |= given(sheet=sheet)
    options.check_report(report, every_column)
    from pyg_imts.cli.check_steps import check_file
    from pyg_imts.io.output import Outputs

    outputs = Outputs(output, model=save, report=report)
    tell(check_file(sources, outputs, reading, settings, load, every_column))
