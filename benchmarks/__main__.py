"""The runner's command."""

import json
import math
import sys
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.execute import execute_all
from benchmarks.methods import CLASSIFIERS, IMPUTERS
from benchmarks.registry import pick
from benchmarks.run import Job
from benchmarks.tasks import TASKS

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)
Out = Annotated[Path | None, typer.Option(help="Append one JSON line a run to this file.")]
Seeds = Annotated[list[int] | None, typer.Option(help="May repeat. Also picks a cohort's split.")]
MaxTime = Annotated[float | None, typer.Option(help="Seconds that each method may train for.")]


@app.callback()
def commands() -> None:
    """Score our models and their peers under the papers' protocols."""


@app.command("run")
def run_all(
    dataset: Annotated[list[str], typer.Option(help="May repeat.")],
    model: Annotated[list[str], typer.Option(help="May repeat.")],
    seed: Seeds = None,
    max_time: MaxTime = None,
    params: Annotated[str, typer.Option(help="The model's settings, as JSON.")] = "{}",
    tune: Annotated[bool, typer.Option("--tune", help="Search the paper's grid first.")] = False,
    out: Out = None,
) -> None:
    """Score each model on each data set."""
    for names, known in ((dataset, TASKS), (model, IMPUTERS | CLASSIFIERS)):
        for name in names:
            pick(known, name)
    jobs = [
        Job((task,), method, each, max_time, json.loads(params), tune)
        for task in dataset
        for method in model
        for each in seed or [0]
    ]
    if not execute_all(jobs, out, False, math.inf):
        raise typer.Exit(1)


if __name__ == "__main__":
    try:
        app(prog_name="python -m benchmarks")
    except (ValueError, OSError, ModuleNotFoundError) as error:
        sys.exit(f"Error: {error}")
