"""The arguments of `impute` and `stream`."""

import io
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from pyg_imts.cli import options
from pyg_imts.cli.options import given, tell, text


def impute(
    sources: Annotated[
        list[Path],
        typer.Argument(
            metavar="IN...", help="A text, Excel or Parquet table. Or several, or their folder."
        ),
    ],
    output: Annotated[
        Path, text("OUT", "Its extension picks the format. A folder for several.", "--output", "-o")
    ],
    model: Annotated[str | None, text("M", "auto (default), gaussian, dynimts or sad.")] = None,
    causal: Annotated[
        bool, typer.Option("--causal", help="Fill each row from earlier ones.")
    ] = False,
    max_time: options.MaxTime = None,
    time: options.Time = None,
    sensor: Annotated[
        list[str] | None, text("COL", "In a long table, names the sensor. May repeat.")
    ] = None,
    record: Annotated[
        list[str] | None, text("COL", "Names records, which are kept apart. May repeat.")
    ] = None,
    ignore: options.Ignore = None,
    readings: Annotated[
        list[str] | None, text("COL", "Holds readings, whatever it looks like.", "--reading")
    ] = None,
    na: options.Na = None,
    day_first: options.DayFirst = None,
    year_first: options.YearFirst = None,
    decimal: options.Decimal = None,
    sheet: options.SheetName = None,
    insert_rows: Annotated[
        bool, typer.Option("--insert-rows", help="Add and fill the rows that the file skips.")
    ] = False,
    resample: Annotated[str | None, text("STEP", "First take the mean of each step: 1h.")] = None,
    max_gap: Annotated[
        str | None, text("DURATION", "Leave longer gaps empty: 6h, or steps.")
    ] = None,
    bounds: Annotated[
        list[str] | None, text("[COL=]LOW:HIGH", "Limits for fills: rh=0:100. May repeat.")
    ] = None,
    covariate: Annotated[list[str] | None, text("COL", "Used but not filled. May repeat.")] = None,
    angle: Annotated[list[str] | None, options.kind("Holds degrees or compass points.")] = None,
    counter: Annotated[list[str] | None, options.kind("Only rises, as a meter does.")] = None,
    amount: Annotated[list[str] | None, options.kind("Is added up, as rain is.")] = None,
    category: Annotated[list[str] | None, options.kind("Holds states or codes.")] = None,
    statistic: Annotated[
        str | None, text("S", "median or mean for all fills. With auto, amounts get means.")
    ] = None,
    positions: Annotated[
        Path | None, text("FILE", "The sensors' coordinates, which give a graph.")
    ] = None,
    edges: options.Edges = None,
    intervals: Annotated[Path | None, text("FILE", "Write 90% intervals here.")] = None,
    mask: Annotated[Path | None, text("FILE", "Write 1 for each filled cell here.")] = None,
    report: Annotated[Path | None, text("FILE.html", "Write a page of plots here.")] = None,
    save: Annotated[Path | None, text("MODEL", "Write the fitted model here.")] = None,
    load: Annotated[Path | None, text("MODEL", "Use this model instead of fitting.")] = None,
    checkpoint: options.CheckpointFile = None,
    seed: options.Seed = None,
    device: options.Device = None,
) -> None:
    """Fill the gaps of a table, keeping its layout and every reading."""
    kinds = {"angles": angle, "counters": counter, "amounts": amount, "categories": category}
    settings = given(
        model=model,
        causal=causal or None,
        max_time=max_time,
        max_gap=int(max_gap) if max_gap and max_gap.isdigit() else max_gap,
        bounds=bounds and dict(map(_parse_bounds, bounds)),
        covariates=covariate,
        **{name: [] if each == ["none"] else each for name, each in kinds.items()},
        statistic=statistic,
        checkpoint=checkpoint,
        random_state=seed,
        device=device,
    )
    reading = given(time=time, sensor=sensor, record=record, ignore=ignore, readings=readings)
    reading |= given(na=na, day_first=day_first, year_first=year_first, decimal=decimal)
    reading |= given(sheet=sheet, insert_rows=insert_rows or None, resample=resample)
    from pyg_imts.cli.impute_steps import impute_file
    from pyg_imts.io.output import Outputs

    outputs = Outputs(output, intervals, mask, save, report)
    if outcome := impute_file(sources, outputs, reading, settings, positions, load, edges):
        tell(outcome.summary)
        if report is not None and outcome.table is not None and outcome.tables is not None:
            from pyg_imts.report import write_report

            frame, filled, ends = outcome.tables
            title = ", ".join(source.name for source in sources[:3])
            write_report(outcome.imputer, frame, report, title, filled, ends, outcome.table)


def _parse_bounds(option: str) -> tuple[str | None, tuple[float | None, ...]]:
    number = r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)?"
    if not (match := re.fullmatch(rf"(?:(.+)=)?{number}:{number}", option)):
        raise ValueError(f"Expected --bounds like rh=0:100, rain=0: or 0:500, got {option!r}")
    return match[1], tuple(float(end) if end else None for end in match.groups()[1:])


def stream(
    model: Annotated[Path, typer.Argument(help="A model saved with --causal.")],
    state: Annotated[
        Path | None, text("FILE", "Resume from this file if it exists, and keep the state in it.")
    ] = None,
    time: options.Time = None,
    ignore: options.Ignore = None,
    na: options.Na = None,
    day_first: options.DayFirst = None,
    year_first: options.YearFirst = None,
    decimal: options.Decimal = None,
) -> None:
    """Fill rows from standard input, after their header, and print each at once."""
    from pyg_imts.cli.stream_steps import stream_lines

    # Whatever the system's code page. Other bytes and line ends pass through as they are.
    for file in (sys.stdin, sys.stdout):
        if isinstance(file, io.TextIOWrapper):
            file.reconfigure(encoding="utf-8", errors="surrogateescape", newline="")
    reading = given(time=time, ignore=ignore, na=na, decimal=decimal)
    reading |= given(day_first=day_first, year_first=year_first)
    stream_lines(model, sys.stdin, sys.stdout, reading, state)


COMMANDS = (impute, stream)
