"""The options that several commands share."""

import re
import signal
from pathlib import Path
from typing import Annotated, Any

import typer

STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
"""The signals that stop a command. Windows lacks the last."""


def text(metavar: str, meaning: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=meaning)


def kind(meaning: str) -> Any:
    return text("COL", f"{meaning} May repeat; `none` stops the search for such columns.")


Output = Annotated[Path, text("OUT", "Its extension picks the format.", "--output", "-o")]
Time = Annotated[
    list[str] | None, text("COL", "The time column. Repeat it for a date and a time of day.")
]
Sensor = Annotated[str | None, text("COL", "In a long table, the column that names the sensor.")]
Ignore = Annotated[list[str] | None, text("COL", "Do not use this column. May repeat.")]
Na = Annotated[
    list[str] | None,
    text("[COL=][not:]VALUE", "Also means missing or, with not:, is a reading. May repeat."),
]
DayFirst = Annotated[
    bool | None, typer.Option("--day-first/--month-first", help="How to read 01/02/2024.")
]
YearFirst = Annotated[bool | None, typer.Option("--year-first", help="Read 21.04.08 as in 2021.")]
SheetName = Annotated[str | None, text("NAME", "The sheet of a workbook.")]
Decimal = Annotated[str | None, text("MARK", "The decimal mark: . or ,")]
Edges = Annotated[Path | None, text("FILE", "Pairs of linked sensors, with optional weights.")]
MaxTime = Annotated[float | None, text("S", "Seconds to fit for.")]
CheckpointFile = Annotated[
    Path | None, text("FILE", "Keep training's progress here; the same command then resumes.")
]
Seed = Annotated[int | None, text("N", "0 by default.")]
Device = Annotated[str | None, text("D", "auto (default), cpu or cuda.")]
Sources = Annotated[
    list[Path],
    typer.Argument(
        metavar="IN...", help="A text, Excel or Parquet table. Or several, or their folder."
    ),
]
OutputOrFolder = Annotated[
    Path, text("OUT", "Its extension picks the format. A folder for several.", "--output", "-o")
]
Sensors = Annotated[list[str] | None, text("COL", "In a long table, names the sensor. May repeat.")]
Records = Annotated[
    list[str] | None, text("COL", "Names records, which are kept apart. May repeat.")
]
Readings = Annotated[
    list[str] | None, text("COL", "Holds readings, whatever it looks like.", "--reading")
]
Resample = Annotated[str | None, text("STEP", "First take the mean of each step: 1h.")]
Bounds = Annotated[
    list[str] | None, text("[COL=]LOW:HIGH", "Limits for results: rh=0:100. May repeat.")
]
Angle = Annotated[list[str] | None, kind("Holds degrees or compass points.")]
Counter = Annotated[list[str] | None, kind("Only rises, as a meter does.")]
Amount = Annotated[list[str] | None, kind("Is added up, as rain is.")]
Category = Annotated[list[str] | None, kind("Holds states or codes.")]
Statistic = Annotated[
    str | None, text("S", "median or mean for all columns. With auto, amounts get means.")
]
Trust = Annotated[
    list[str] | None, text("COL", "Never flag its readings. May repeat; `all` means every column.")
]
Repair = Annotated[bool, typer.Option("--repair", help="Replace the flagged readings too.")]
Report = Annotated[Path | None, text("FILE.html", "Write a page of plots here.")]
EveryColumn = Annotated[
    bool, typer.Option("--every-column", help="In the report, plot all of each column.")
]
Positions = Annotated[Path | None, text("FILE", "The sensors' coordinates, which give a graph.")]
Save = Annotated[Path | None, text("MODEL", "Write the fitted model here.")]
Load = Annotated[Path | None, text("MODEL", "Use this model instead of fitting.")]


def named_kinds(*columns: list[str] | None) -> dict[str, Any]:
    """From the options for angles, counters, amounts and categories."""
    pairs = zip(("angles", "counters", "amounts", "categories"), columns, strict=True)
    return {name: [] if each == ["none"] else each for name, each in pairs}


def trusted(names: list[str] | None) -> list[str] | bool | None:
    return names == ["all"] or names


def check_report(report: Path | None, every_column: bool) -> None:
    if every_column and report is None:
        raise ValueError("--every-column needs --report FILE.html")


def parse_bounds(bounds: list[str] | None) -> dict[str | None, tuple[float | None, ...]] | None:
    return dict(map(_parse_bounds, bounds)) if bounds else None


def _parse_bounds(option: str) -> tuple[str | None, tuple[float | None, ...]]:
    number = r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)?"
    if not (match := re.fullmatch(rf"(?:(.+)=)?{number}:{number}", option)):
        raise ValueError(f"Expected --bounds like rh=0:100, rain=0: or 0:500, got {option!r}")
    return match[1], tuple(float(end) if end else None for end in match.groups()[1:])


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def tell(lines: list[str]) -> None:
    for line in lines:
        typer.echo(line, err=True)
