"""The command's arguments. Nothing heavy is imported until they are parsed."""

import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)

Time = Annotated[
    list[str] | None,
    typer.Option(metavar="COL", help="The time column. Repeat it for a date and a time of day."),
]
Na = Annotated[
    list[str] | None, typer.Option(metavar="VALUE", help="Also means missing. May repeat.")
]
DayFirst = Annotated[
    bool | None, typer.Option("--day-first/--month-first", help="How to read 01/02/2024.")
]
Decimal = Annotated[str | None, typer.Option(metavar="MARK", help="The decimal mark: . or ,")]


@app.callback()
def commands() -> None:
    """Fill the gaps in tables of sensor readings."""


@app.command()
def impute(
    source: Annotated[Path, typer.Argument(metavar="IN", help="A text, Excel or Parquet table.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Its extension picks the format.")],
    model: Annotated[
        str | None, typer.Option(help="auto (default), gaussian, dynimts or sad.")
    ] = None,
    causal: Annotated[
        bool, typer.Option("--causal", help="Fill each row from earlier ones.")
    ] = False,
    max_time: Annotated[float | None, typer.Option(metavar="S", help="Seconds to fit for.")] = None,
    time: Time = None,
    sensor: Annotated[
        str | None, typer.Option(metavar="COL", help="A long table's sensor ids.")
    ] = None,
    na: Na = None,
    day_first: DayFirst = None,
    decimal: Decimal = None,
    positions: Annotated[
        Path | None, typer.Option(help="Coordinates, to rebuild empty columns.")
    ] = None,
    max_gap: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Leave longer gaps empty: 6h, or steps.")
    ] = None,
    intervals: Annotated[Path | None, typer.Option(help="Write 90% intervals here.")] = None,
    save: Annotated[Path | None, typer.Option(help="Write the fitted model here.")] = None,
    load: Annotated[Path | None, typer.Option(help="Use this model instead of fitting.")] = None,
    seed: Annotated[int | None, typer.Option(help="0 by default.")] = None,
    device: Annotated[str | None, typer.Option(help="auto (default), cpu or cuda.")] = None,
) -> None:
    """Fill the gaps of a table, keeping its layout and every reading."""
    from pyg_imts.estimators.files import impute_file

    settings = {
        "model": model,
        "causal": causal or None,
        "max_time": max_time,
        "max_gap": int(max_gap) if max_gap and max_gap.isdigit() else max_gap,
        "random_state": seed,
        "device": device,
    }
    reading = {
        "time": time or (),
        "sensor": sensor,
        "na": na or (),
        "day_first": day_first,
        "decimal": decimal,
    }
    given = {name: value for name, value in settings.items() if value is not None}
    impute_file(source, output, reading, given, positions, intervals, save, load)


@app.command()
def stream(
    model: Annotated[Path, typer.Argument(help="A model saved with --causal.")],
    state: Annotated[
        Path | None,
        typer.Option(help="Resume from this file if it exists, and save to it on exit."),
    ] = None,
    time: Time = None,
    na: Na = None,
    day_first: DayFirst = None,
    decimal: Decimal = None,
) -> None:
    """Fill rows from standard input, after a header line, and print each at once."""
    from pyg_imts.estimators.files import stream_lines

    reading = {"time": time or (), "na": na or (), "day_first": day_first, "decimal": decimal}
    stream_lines(model, sys.stdin, sys.stdout, reading, state)


def main() -> None:
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app(prog_name="pyg-imts")
    except (ValueError, OSError, FloatingPointError, MemoryError) as error:
        sys.exit(f"Error: {' '.join(str(error).split()) or type(error).__name__}")
