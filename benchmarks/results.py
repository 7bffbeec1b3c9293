"""The file of results: one JSON line a run, with how and where it ran."""

import importlib.metadata
import json
import platform
import resource
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

_PACKAGES = {
    "torch": "torch",
    "torch_geometric": "torch-geometric",
    "sklearn": "scikit-learn",
    "pypots": "pypots",
    "tsl": "torch-spatiotemporal",
    "aeon": "aeon",
    "lightgbm": "lightgbm",
}


def peak_mib(usage: resource.struct_rusage) -> int:
    return usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10)


def setup() -> dict[str, Any]:
    """What this process ran on, and the most memory that it has held."""
    git = ["git", "-C", str(Path(__file__).parent), "describe", "--always", "--dirty"]
    used = (name for module, name in _PACKAGES.items() if module in sys.modules)
    return {
        "peak_mib": peak_mib(resource.getrusage(resource.RUSAGE_SELF)),
        "threads": torch.get_num_threads(),
        "machine": platform.machine(),
        "versions": {name: importlib.metadata.version(name) for name in used},
        "commit": subprocess.run(git, capture_output=True, text=True).stdout.strip(),
    }


def append(result: Mapping[str, Any], path: Path | None) -> None:
    line = json.dumps(result)
    print(line, flush=True)
    if path is not None:
        # A kill may have cut the last line short.
        is_cut = path.exists() and path.read_bytes()[-1:] not in b"\n"
        with path.open("a") as file:
            file.write("\n" * is_cut + line + "\n")


def read(path: Path) -> dict[str, dict[str, Any]]:
    """The latest result of each run, by its `key`."""
    results = {}
    for line in path.read_text().splitlines() if path.exists() else ():
        try:
            result = json.loads(line)
        except json.JSONDecodeError:
            print(f"Skipping a line of {path} that is cut short", file=sys.stderr)
        else:
            results[key(result)] = result
    return results


def key(run: Mapping[str, Any]) -> str:
    seconds = run["max_time"] and float(run["max_time"])
    fields = [run["dataset"], run["model"], run["seed"], seconds, run["params"], run["tuned"]]
    return json.dumps(fields, sort_keys=True)
