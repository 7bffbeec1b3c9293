"""The command's arguments. Nothing heavy is imported until they are parsed."""

import signal
import sys
import warnings

import typer

from pyg_imts.cli import check, classify, forecast, impute, options, regress

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Check, fill or forecast tables of sensor readings, or learn from labelled records.",
)
for command in (check.check, *impute.COMMANDS, forecast.forecast):
    app.command()(command)
app.add_typer(classify.app, name="classify")
app.add_typer(regress.app, name="regress")


def main() -> None:
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    # So that these clean up and save, as Ctrl-C does. Under nohup, a hang-up stays ignored.
    for stop in options.STOPS:
        if signal.getsignal(stop) == signal.SIG_DFL:
            signal.signal(stop, signal.default_int_handler)
    try:
        app(prog_name="pyg-imts")
    except (ValueError, OSError, FloatingPointError, MemoryError) as error:
        sys.exit(f"Error: {' '.join(str(error).split()) or type(error).__name__}")
