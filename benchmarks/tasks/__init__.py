"""Each file's `TASKS` maps a name to a function that gives a `Task`.

A file of studies names the methods that they take in its `METHODS`.
"""

from benchmarks.registry import collect

TASKS = collect(__name__, "TASKS")
STUDIED = collect(__name__, "METHODS")
