"""The tables of docs/benchmarks.md, from the recorded results."""

import json
import re
from pathlib import Path

import pandas as pd

from benchmarks import suite_tables
from benchmarks.results import read
from benchmarks.suites import SUITES, Suite

_TABLE = re.compile(r"(<!-- (?:table|suite): (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
_COMPARED = ("linear", "mice", "brits", "saits", "gaussian", "auto")


def refreshed(page: str, results: Path) -> str:
    """`page` with its marked blocks rebuilt.

    `<!-- suite: NAME -->` reads `results/suites.jsonl`, and `<!-- table: NAME -->` `NAME.jsonl`.
    """

    def rebuild(block: re.Match[str]) -> str:
        if "suite:" in block[1]:
            return block[1] + suite_table(SUITES[block[2]], results / "suites.jsonl") + block[3]
        lines = (results / f"{block[2]}.jsonl").read_text().splitlines()
        runs = pd.DataFrame(map(json.loads, lines))
        # Runs on fewer threads shared the machine, so only their errors count.
        runs["seconds"] = runs["seconds"].where(runs["threads"] == runs["threads"].max())
        layout = _speed if "case" in runs else _comparison if block[2] == "tables" else _accuracy
        return block[1] + _markdown(layout(runs)) + block[3]

    return _TABLE.sub(rebuild, page)


def suite_table(suite: Suite, path: Path) -> str:
    return _markdown(suite_tables.table(suite, read(path)))


def _accuracy(runs: pd.DataFrame) -> pd.DataFrame:
    runs["model"] += runs["params"].map(lambda params: f" `{json.dumps(params)}`" if params else "")
    groups = runs.groupby(["dataset", "model"], sort=False)
    mean = groups.mean(numeric_only=True)
    columns = {
        "MAE": _digits(mean["mae"]),
        "Seeds": groups["mae"].agg(lambda mae: ", ".join(_digits(mae)) if len(mae) > 1 else "one"),
        "Seconds": mean["seconds"].map("{:.1f}".format),
        "Coverage": _percent(mean["coverage"]),
        "Width": _digits(mean["width"]),
    }
    return pd.DataFrame(columns).rename_axis(["Data", "Model"]).reset_index()


def _comparison(runs: pd.DataFrame) -> pd.DataFrame:
    mean = runs.groupby(["model", "dataset"], sort=False).mean(numeric_only=True)
    mae = mean["mae"].unstack("model", sort=False).reindex(columns=_COMPARED)
    ours = mean.loc["auto"]
    table = mae.apply(_digits).assign(
        **{
            "Below linear": _percent(1 - mae["auto"] / mae["linear"]),
            "Below MICE": _percent(1 - mae["auto"] / mae["mice"]),
            "Seconds, gaussian": mean.loc["gaussian", "seconds"].map("{:.1f}".format),
            "Seconds, auto": ours["seconds"].map("{:.0f}".format),
            "Coverage": _percent(ours["coverage"]),
            "Width": _digits(ours["width"]),
        }
    )
    return table.rename_axis("Data").reset_index()


def _speed(runs: pd.DataFrame) -> pd.DataFrame:
    table = pd.DataFrame({"Case": runs["case"], "Seconds": _digits(runs["seconds"], 3)})
    if "note" in runs:
        peak = runs["peak_mib"].map("{:,.0f}".format, na_action="ignore")
        return table.assign(**{"Peak MiB": peak, "Note": runs["note"]})
    if "peer" in runs:
        table["Peer"], table["Its seconds"] = runs["peer"], _digits(runs["peer_seconds"], 3)
        table["Times faster"] = (runs["peer_seconds"] / runs["seconds"]).map("{:.1f}".format)
    return table.assign(**{"GFLOP/s": runs["matmul_gflops"]})


def _digits(values: pd.Series, count: int = 4) -> pd.Series:
    return values.map(lambda value: f"{value:#.{count}g}".rstrip("."), na_action="ignore")


def _percent(values: pd.Series) -> pd.Series:
    return values.map("{:.1%}".format, na_action="ignore")


def _markdown(table: pd.DataFrame) -> str:
    rows = [table.columns, ["---"] * table.shape[1], *table.astype(object).fillna("").to_numpy()]
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in rows)
