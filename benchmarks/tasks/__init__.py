"""Each file's `TASKS` maps a name to a function that gives an `Imputation` or `Classification`."""

from benchmarks.registry import collect

TASKS = collect(__name__, "TASKS")
