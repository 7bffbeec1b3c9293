"""Each file's `IMPUTERS` and `CLASSIFIERS` map a name to a class from `benchmarks.adapters`.

Peers import their libraries only when they run.
"""

from benchmarks.registry import collect

IMPUTERS = collect(__name__, "IMPUTERS")
CLASSIFIERS = collect(__name__, "CLASSIFIERS")
