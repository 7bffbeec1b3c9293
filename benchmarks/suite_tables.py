"""A suite's recorded runs as a table, with the published figures beside them."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import results
from benchmarks.methods.ours import is_ours
from benchmarks.published import PUBLISHED
from benchmarks.results import Result
from benchmarks.run import Job
from benchmarks.setups import Legend, comparable
from benchmarks.suites import Suite

_PERCENT = {
    "auroc",
    "auprc",
    "accuracy",
    "mre",
    "mape",
    "coverage",
    "coverage_first",
    "coverage_last",
}
_PERCENT |= {"spike", "stuck", "dead", "shift", "small", "missed", "false"}
_WORDS = {"brier", "width", "fills", *_PERCENT} - {"auroc", "auprc", "mre", "mape"}
_DASH = "\N{EN DASH}"


@dataclass
class Cell:
    """
    Attributes:
        runs: Those of one model on one data set that succeeded, and may be averaged.
        seeds: How many the suite asks for.
        status: What to show if there are no runs.
    """

    runs: list[Result]
    seeds: int
    status: str

    @property
    def seeds_run(self) -> int:
        return len({run["seed"] for run in self.runs})

    @property
    def shortfall(self) -> str:
        return f"{self.seeds_run} of {self.seeds}" if self.seeds_run < self.seeds else ""


Cells = dict[tuple[str, str], Cell]


def label(job: Job) -> str:
    settings = [f"{name}={value}" for name, value in job.params.items()]
    return " ".join([job.model, *settings, *["(tuned)"] * job.tuned])


def gather(suite: Suite, recorded: dict[str, Result]) -> Cells:
    """What is on record for each data set and model label."""
    wanted: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for job in suite.jobs:
        for name in (name for name in job.datasets if name in suite.datasets):
            wanted[name, label(job)][results.key(job.describe(name))] = job.seed
    cells = {}
    for place, seeds in wanted.items():
        groups = comparable(run for key, run in recorded.items() if key in seeds)
        runs = groups[-1] if groups else []
        done = [run for run in runs if run["status"] == "ok"]
        cells[place] = Cell(done, len({*seeds.values()}), runs[0]["status"] if runs else "not run")
    return cells


def table(suite: Suite, recorded: dict[str, Result], legend: Legend) -> pd.DataFrame:
    cells = gather(suite, recorded)
    for cell in cells.values():  # A cell names its processor only if the table has several.
        for run in cell.runs:
            legend.letter(run)
    layout = {"model": _by_model, "data": _by_data, "both": _by_both}[suite.rows]
    return layout(suite, cells, legend)


def _by_model(suite: Suite, cells: Cells, legend: Legend) -> pd.DataFrame:
    rows = []
    for model in _models(cells):
        own = {name: cells[name, model] for name in suite.datasets if (name, model) in cells}
        row = {name: _text(suite, name, model, cell, legend) for name, cell in own.items()}
        seeds = _span([str(n) for n in sorted(cell.seeds_run for cell in own.values()) if n])
        rows.append({"Model": model, **row, "Seeds": seeds, "Seconds": _seconds(*own.values())})
    for model in suite.quoted:
        rows.append({"Model": f"*{model}*"} | {n: _quote(n, model) for n in suite.datasets})
    return pd.DataFrame(rows, columns=["Model", *suite.datasets, "Seeds", "Seconds"])


def _by_data(suite: Suite, cells: Cells, legend: Legend) -> pd.DataFrame:
    rows = []
    for name in suite.datasets:
        own = {model: cells[name, model] for model in _models(cells)}
        row = {model: _text(suite, name, model, cell, legend) for model, cell in own.items()}
        row |= {f"*{model}*": _quote(name, model) for model in suite.quoted}
        row |= {f"Seconds, {model}": _seconds(own[model]) for model in own if is_ours(model)}
        rows.append({"Data": name} | row)
    return pd.DataFrame(rows)


def _by_both(suite: Suite, cells: Cells, legend: Legend) -> pd.DataFrame:
    rows = []
    for (name, model), cell in cells.items():
        runs, row = cell.runs, {"Data": name, "Model": model + legend.marks(cell.runs)}
        if quoted := _quote(name, model):
            row["Published"] = quoted
        if not runs:
            rows.append(row | {suite.metrics[0]: cell.status})
            continue
        row |= {m: _mean(runs, m) + _interval(runs, m) for m in suite.metrics if m in runs[0]}
        if "curve" in runs[0] and "mae" in row:
            earlier = np.mean([run["curve"] for run in runs], axis=0)[:, 1].min()
            if earlier < np.mean([run["mae"] for run in runs]):
                row["mae"] += f" (earlier {number(earlier, 'mae')})"
        row |= {"Processor": legend.letter(runs[0])} if legend.has_several_machines else {}
        rows.append(row | {"Seeds": cell.shortfall or str(cell.seeds), "Seconds": _seconds(cell)})
        for part in runs[0].get("parts", ()):
            alone = [run["parts"][part] for run in runs if part in run.get("parts", ())]
            scores = {m: _mean(alone, m) for m in suite.metrics if m in alone[0]}
            rows.append({"Model": f"its {part} alone"} | scores)
    for name in suite.datasets:
        rows += [
            {"Data": name, "Model": f"*{model}*", "Published": _quote(name, model)}
            for model in suite.quoted
        ]
    frame = pd.DataFrame(rows)
    order = ["Data"] * (len(suite.datasets) > 1)
    order += ["Model", *suite.metrics, "Published", "Seeds", "Seconds", "Processor"]
    names = {name: name.title() if name in _WORDS else name.upper() for name in suite.metrics}
    return frame[[name for name in order if name in frame]].rename(columns=names)


def _models(cells: Cells) -> list[str]:
    return list(dict.fromkeys(model for _, model in cells))


def _text(suite: Suite, dataset: str, model: str, cell: Cell, legend: Legend) -> str:
    """All that is known of one model on one data set."""
    text, runs = cell.status, cell.runs
    if runs:
        text = " / ".join(_mean(runs, metric) for metric in suite.metrics if metric in runs[0])
        text += legend.marks(runs)
        text += f"<sup>{legend.letter(runs[0])}</sup>" * legend.has_several_machines
        text += f", {cell.shortfall} seeds" * bool(cell.shortfall)
    quoted = _quote(dataset, model)
    return f"{text} ({quoted})" if quoted else text


def _quote(dataset: str, model: str) -> str:
    figure = PUBLISHED.get(dataset, {}).get(model)
    return f"*{figure}*" if figure else ""


def _seconds(*cells: Cell) -> str:
    """From the quickest cell's to the slowest's, since cells may differ in code or processor."""
    means = sorted(np.mean([run["seconds"] for run in cell.runs]) for cell in cells if cell.runs)
    return _span([f"{mean:.{int(mean < 10)}f}" for mean in means])


def _span(ordered: list[str]) -> str:
    return _DASH.join(dict.fromkeys(ordered[:1] + ordered[-1:]))


def number(value: Any, metric: str) -> str:
    return (
        f"{100 * value:.{1 + (metric == 'false')}f}"
        if metric in _PERCENT
        else f"{value:#.4g}".rstrip(".")
    )


def _mean(runs: list[Result], metric: str) -> str:
    return number(np.mean([run[metric] for run in runs]), metric)


def _interval(runs: list[Result], metric: str) -> str:
    if metric not in _PERCENT or "intervals" not in runs[0]:
        return ""
    low, high = np.mean([run["intervals"][metric] for run in runs], axis=0)
    return f" ({number(low, metric)}{_DASH}{number(high, metric)})"
