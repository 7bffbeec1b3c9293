"""The runner's command."""

import json
import math
import sys
import time
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Annotated, Any

import typer

from benchmarks import provenance, report, results, speed
from benchmarks.execute import execute_all, is_done
from benchmarks.methods import CLASSIFIERS, IMPUTERS
from benchmarks.methods.ours import OurImputer, around_module, is_ours
from benchmarks.registry import pick
from benchmarks.run import Job, load_task
from benchmarks.shapes import verdicts
from benchmarks.shapes.cases import GROUPS, SHAPES
from benchmarks.shapes.judge import judge
from benchmarks.speed.timing import matmul_gflops
from benchmarks.suites import SUITES
from benchmarks.tasks import STUDIED, TASKS

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)
Out = Annotated[Path | None, typer.Option(help="Append one JSON line a run to this file.")]
Seeds = Annotated[list[int] | None, typer.Option(help="May repeat. Also picks a cohort's split.")]
MaxTime = Annotated[float | None, typer.Option(help="Seconds that each method may train for.")]
_RESULTS, _FIGURES = Path("benchmarks/results"), Path("docs/figures")
_GRAPHS = "dynimts-figure-5"


@app.command("list")
def list_names() -> None:
    """Name the data sets, models and suites."""
    lists: dict[str, Any] = {"Data sets": TASKS, "Imputers": IMPUTERS, "Classifiers": CLASSIFIERS}
    lists |= {"Other methods": STUDIED, "Speed suites": speed.SUITES, "Shapes": SHAPES}
    lists |= {f"Cases of {name}": cases for name, cases in speed.WHOLE_JOBS.items()}
    for title, names in lists.items():
        print(f"{title}: {', '.join(names)}\n")
    for name, suite in SUITES.items():
        print(f"Suite {name}: {suite.title}")
    print(f"Suite {_GRAPHS}: The graph on P19 at epochs 0, 10 and 20")


@app.command("run")
def run_all(
    dataset: Annotated[list[str], typer.Option(help="May repeat.")],
    model: Annotated[list[str], typer.Option(help="A name, or package.module:Class. May repeat.")],
    seed: Seeds = None,
    max_time: MaxTime = None,
    params: Annotated[str, typer.Option(help="The model's settings, as JSON.")] = "{}",
    tune: Annotated[bool, typer.Option("--tune", help="Search the paper's grid first.")] = False,
    out: Out = None,
) -> None:
    """Score each model on each data set."""
    for name in dataset:
        pick(TASKS, name)
    for name in model:
        known = IMPUTERS | CLASSIFIERS | STUDIED
        around_module(name, OurImputer) if ":" in name else pick(known, name)
    jobs = [
        Job((task,), method, each, max_time, json.loads(params), tune)
        for task in dataset
        for method in model
        for each in seed or [0]
    ]
    if not execute_all(jobs, partial(results.append, path=out)):
        raise typer.Exit(1)


@app.command("suite")
def run_suites(
    names: Annotated[list[str], typer.Argument(help="See `list`.")],
    model: Annotated[list[str] | None, typer.Option(help="Only this model. May repeat.")] = None,
    seed: Annotated[
        list[int] | None, typer.Option(help="Only this seed or fold. May repeat.")
    ] = None,
    dataset: Annotated[list[str] | None, typer.Option(help="Only jobs that score it.")] = None,
    ours: Annotated[bool, typer.Option("--ours", help="Only our own models.")] = False,
    again: Annotated[bool, typer.Option("--again", help="Repeat what is on record.")] = False,
    max_time: MaxTime = None,
    budget: Annotated[float, typer.Option(help="Start no job after these seconds.")] = math.inf,
    out: Annotated[Path, typer.Option(help="The record. New runs replace older ones.")] = _RESULTS
    / "suites.jsonl",
) -> None:
    """Run what is not yet on record of each suite, and print its table."""
    suites = [pick(SUITES | {_GRAPHS: None}, name) for name in names]
    deadline, succeeded = time.monotonic() + budget, True
    for suite in suites:
        if suite is None:
            from benchmarks.graph_by_epoch import draw_graphs

            task: Any = load_task("p19-paper", 0)
            draw_graphs(task.train, _FIGURES / "graph-by-epoch.png")
            continue
        jobs = [
            replace(job, max_time=max_time or job.max_time, fills=_fills(out, job))
            for job in suite.jobs
        ]
        recorded = {} if again else results.read(out)
        wanted = {
            repr(job): job  # A suite may list a job twice.
            for job in jobs
            if job.model in (model or [job.model])
            and job.seed in (seed or [job.seed])
            and set(job.datasets) & set(dataset or job.datasets)
            and (is_ours(job.model) or not ours)
            and not is_done(job, recorded)
        }
        merge = partial(results.merge, path=out)
        succeeded &= execute_all([*wanted.values()], merge, deadline - time.monotonic())
        shown = replace(suite, jobs=jobs)
        print(report.suite_table(shown, results.read(out), provenance.our_code()))
    if not succeeded:
        raise typer.Exit(1)


def _fills(out: Path, job: Job) -> Path | None:
    is_plotted = job.datasets[0] in ("exchange-20", "aqi36-virtual")
    return out.with_name("fills") if is_plotted else None


@app.command("shapes")
def judge_shapes(
    names: Annotated[list[str] | None, typer.Argument(help="See `list`. By default, all.")] = None,
    model: str = "gaussian",
    causal: Annotated[bool, typer.Option("--causal", help="Also checks a stream.")] = False,
    seed: Annotated[int, typer.Option(help="Moves the gaps.")] = 0,
    group: Annotated[str | None, typer.Option(help=f"Only {' or '.join(GROUPS)}.")] = None,
    params: Annotated[str, typer.Option(help="The Imputer's arguments, as JSON.")] = "{}",
    median_params: Annotated[
        str, typer.Option(help="Further arguments, for the absolute errors of amounts.")
    ] = "{}",
    out: Out = None,
    plots: Annotated[Path | None, typer.Option(help="Draw each shape into this folder.")] = None,
) -> None:
    """Judge the Imputer on real tables with the gaps that analysts meet."""
    for name in names or ():
        pick(SHAPES, name)
    settings, runs = {"model": model, "causal": causal} | json.loads(params), []
    for each in [group] if group else GROUPS:
        for name in names or SHAPES:
            runs.append(judge(name, each, seed, settings, json.loads(median_params), plots))
            print(verdicts.line(runs[-1]), flush=True)
            with redirect_stdout(None):
                results.append(provenance.setup() | runs[-1], out)
    print(verdicts.summary(runs))


@app.command("speed")
def time_suite(
    suite: Annotated[str, typer.Argument(help=", ".join(speed.SUITES))],
    case: Annotated[
        list[str] | None, typer.Option(help="Only this whole job; see `list`. May repeat.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="New cases replace older ones here.")] = None,
) -> None:
    """Time layers, networks or whole jobs."""
    cases, rate, names = speed.cases(suite, case), round(matmul_gflops()), set()
    for result in cases:
        names.add(result["case"])
        results.merge(
            provenance.setup() | result | {"matmul_gflops": rate}, out, itemgetter("case")
        )
    if out and not case:  # A case that the suite no longer has must not stay on the page.
        results.write([each for each in results.lines(out) if each["case"] in names], out)


@app.command("report")
def refresh(
    page: Path = Path("docs/benchmarks.md"),
    folder: Annotated[Path, typer.Option("--results")] = _RESULTS,
) -> None:
    """Rewrite the page's tables, and redraw its figures, from the results in a folder."""
    from benchmarks.figures import draw_all

    page.write_text(report.refreshed(page.read_text(encoding="utf-8"), folder), encoding="utf-8")
    recorded, newest = results.read(folder / "suites.jsonl"), report.newest_in(folder)
    draw_all(recorded, newest, folder / "fills", page.with_name("figures"))


if __name__ == "__main__":
    try:
        app(prog_name="python -m benchmarks")
    except (ValueError, OSError, ModuleNotFoundError) as error:
        sys.exit(f"Error: {error}")
