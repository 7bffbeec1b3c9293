"""The runner's command."""

import json
import platform
import sys
from pathlib import Path
from typing import Annotated, Any

import torch
import typer

from benchmarks import report, speed
from benchmarks.methods import METHODS
from benchmarks.protocols import TASKS
from benchmarks.run import run

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)
Out = Annotated[Path | None, typer.Option(help="Append one JSON line a run to this file.")]


def _record(result: dict[str, Any], out: Path | None) -> None:
    setup = {
        "torch": torch.__version__,
        "machine": platform.machine(),
        "threads": torch.get_num_threads(),
    }
    line = json.dumps(result | setup)
    print(line, flush=True)
    if out is not None:
        with out.open("a") as file:
            print(line, file=file)


@app.command("list")
def list_names() -> None:
    """Name the data sets, models and speed suites."""
    for title, names in (("Data sets", TASKS), ("Models", METHODS), ("Speed", speed.SUITES)):
        print(f"{title}: {', '.join(names)}")


@app.command("run")
def run_all(
    dataset: Annotated[list[str], typer.Option(help="May repeat.")],
    model: Annotated[list[str], typer.Option(help="May repeat.")],
    seed: Annotated[list[int] | None, typer.Option(help="May repeat. 0 by default.")] = None,
    max_time: Annotated[float | None, typer.Option(help="Seconds to train for.")] = None,
    params: Annotated[str, typer.Option(help="The model's settings, as JSON.")] = "{}",
    out: Out = None,
) -> None:
    """Score each model on each data set."""
    for task in dataset:
        for method in model:
            for each in seed or [0]:
                _record(run(task, method, each, max_time, json.loads(params)), out)


@app.command("speed")
def time_suite(
    suite: Annotated[str, typer.Argument(help=", ".join(speed.SUITES))], out: Out = None
) -> None:
    """Time layers, training steps or estimators."""
    if suite not in speed.SUITES:
        raise ValueError(f"Expected one of {', '.join(speed.SUITES)}, got {suite!r}")
    rate = round(speed.matmul_gflops())
    for result in speed.SUITES[suite]():
        _record(result | {"matmul_gflops": rate}, out)


@app.command("report")
def refresh(
    page: Path = Path("docs/benchmarks.md"), results: Path = Path("benchmarks/results")
) -> None:
    """Rewrite the page's tables from the recorded results."""
    page.write_text(report.refreshed(page.read_text(encoding="utf-8"), results), encoding="utf-8")


if __name__ == "__main__":
    try:
        app(prog_name="python -m benchmarks")
    except (ValueError, OSError, ModuleNotFoundError) as error:
        sys.exit(f"Error: {error}")
