"""The arguments of `forecast`."""

import contextlib
from pathlib import Path
from typing import Annotated

from pyg_imts.cli import options
from pyg_imts.cli.options import given, tell, text


def forecast(
    sources: options.Sources,
    output: options.OutputOrFolder,
    horizon: Annotated[
        str | None, text("N|DURATION", "How far ahead: a number of rows, or such as 6h.")
    ] = None,
    intervals: Annotated[Path | None, text("FILE", "Write 90% intervals here.")] = None,
    model: Annotated[str | None, text("M", "auto (default), gaussian or dynimts.")] = None,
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
    resample: options.Resample = None,
    bounds: options.Bounds = None,
    covariate: Annotated[
        list[str] | None, text("COL", "Is known ahead, in the file's last rows. May repeat.")
    ] = None,
    trust: options.Trust = None,
    angle: options.Angle = None,
    counter: options.Counter = None,
    amount: options.Amount = None,
    category: options.Category = None,
    statistic: options.Statistic = None,
    positions: options.Positions = None,
    edges: options.Edges = None,
    save: options.Save = None,
    load: options.Load = None,
    checkpoint: options.CheckpointFile = None,
    seed: options.Seed = None,
    device: options.Device = None,
) -> None:
    """Write the rows that come after a table's last, in its own layout."""
    if horizon is None and load is None:
        raise ValueError("Say how far ahead with --horizon: a number of rows, or such as 6h")
    settings = given(
        horizon=horizon and _parse_horizon(horizon),
        model=model,
        max_time=max_time,
        bounds=options.parse_bounds(bounds),
        covariates=covariate,
        trusted=options.trusted(trust),
        **options.named_kinds(angle, counter, amount, category),
        statistic=statistic,
        checkpoint=checkpoint,
        random_state=seed,
        device=device,
    )
    reading = given(time=time, sensor=sensor, record=record, ignore=ignore, readings=readings)
    reading |= given(na=na, day_first=day_first, year_first=year_first, decimal=decimal)
    reading |= given(sheet=sheet, resample=resample)
    from pyg_imts.cli.forecast_steps import forecast_file
    from pyg_imts.io.output import Outputs

    outputs = Outputs(output, intervals, model=save)
    tell(forecast_file(sources, outputs, reading, settings, positions, edges, load))


def _parse_horizon(option: str) -> int | float | str:
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(option)
    return option
