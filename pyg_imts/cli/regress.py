"""The arguments of `regress`."""

from typing import Annotated

import typer

from pyg_imts.cli import options, record_options
from pyg_imts.cli.options import given, tell, text

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Predict a number for each record."
)
app.command()(record_options.fit)


@app.command("predict")
def predict_numbers(
    model: record_options.Model,
    source: record_options.Source,
    output: options.Output,
    over_time: record_options.OverTime = False,
    coverage: Annotated[float, text("P", "The share of values that the intervals hold.")] = 0.9,
    explain: record_options.Explain = None,
    record: record_options.Record = None,
    time: options.Time = None,
    sensor: options.Sensor = None,
    ignore: options.Ignore = None,
    keep: record_options.Keep = None,
    na: options.Na = None,
    day_first: options.DayFirst = None,
    year_first: options.YearFirst = None,
    decimal: options.Decimal = None,
    sheet: options.SheetName = None,
) -> None:
    """Write each record's estimate and interval. The options of the fit still hold."""
    from pyg_imts.cli.record_predict_steps import PredictFiles, regress_file

    reading = given(record=record, time=time, sensor=sensor, ignore=ignore, keep=keep, na=na)
    reading |= given(day_first=day_first, year_first=year_first, decimal=decimal, sheet=sheet)
    files = PredictFiles(model, source, output, explain)
    tell(regress_file(files, reading, over_time, coverage))
