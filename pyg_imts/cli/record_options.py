"""What `classify` and `regress` share: the arguments of `fit`, and some of `predict`."""

from pathlib import Path
from typing import Annotated

import typer

from pyg_imts.cli import options
from pyg_imts.cli.options import given, tell, text

Source = Annotated[
    Path, typer.Argument(metavar="IN", help="A long table, or a folder with one file a record.")
]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="From `fit`.")]
Keep = Annotated[list[str] | None, text("COL", "Use this column though it is suspect. May repeat.")]
OverTime = Annotated[
    bool, typer.Option("--over-time", help="A row for each time. It needs a fit with --online.")
]
Explain = Annotated[
    Path | None, text("FILE", "Write how far each variable moved each record's result.")
]
Record = Annotated[str | None, text("COL", "A long table's record ids.")]


def fit(
    context: typer.Context,
    source: Source,
    save: Annotated[Path, text("MODEL", "Write the fitted model here.")],
    labels: Annotated[
        Path | None, text("FILE", "A table of record ids and labels, and perhaps their times.")
    ] = None,
    label: Annotated[
        str | None, text("COL", "The labels' column: in that table or, without one, in IN.")
    ] = None,
    record: Record = None,
    time: options.Time = None,
    static: Annotated[
        list[str] | None, text("COL", "Constant within a record, such as age. May repeat.")
    ] = None,
    sensor: options.Sensor = None,
    ignore: options.Ignore = None,
    keep: Keep = None,
    group: Annotated[
        str | None, text("COL", "Beside the labels: records alike in it are held out together.")
    ] = None,
    skip_unlabelled: Annotated[
        bool, typer.Option("--skip-unlabelled", help="Leave out the records that have no label.")
    ] = False,
    online: Annotated[
        bool | None, typer.Option("--online", help="Learn from records as they stood at each time.")
    ] = None,
    report: Annotated[Path | None, text("FILE.html", "Write a page on how the model does.")] = None,
    edges: options.Edges = None,
    na: options.Na = None,
    day_first: options.DayFirst = None,
    year_first: options.YearFirst = None,
    decimal: options.Decimal = None,
    sheet: options.SheetName = None,
    model: Annotated[str | None, text("M", "auto (default) or dynimts.")] = None,
    max_time: options.MaxTime = None,
    checkpoint: options.CheckpointFile = None,
    seed: options.Seed = None,
    device: options.Device = None,
) -> None:
    """Learn from labelled records."""
    from pyg_imts.cli.record_fit_steps import FitFiles, Labelling, fit_files

    reading = given(record=record, time=time, sensor=sensor, static=static, ignore=ignore)
    reading |= given(keep=keep, na=na, day_first=day_first, year_first=year_first)
    reading |= given(decimal=decimal, sheet=sheet)
    settings = given(model=model, online=online, max_time=max_time, checkpoint=checkpoint)
    settings |= given(random_state=seed, device=device)
    files = FitFiles(source, labels, edges, save, report)
    are_numbers = context.command_path.split()[-2] == "regress"
    labelling = Labelling(label, group, are_numbers, skip_unlabelled)
    tell(fit_files(files, labelling, reading, settings))
