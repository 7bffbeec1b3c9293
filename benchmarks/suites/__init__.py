"""Each file's `SUITES` maps a name to a `Suite`. Suites share their runs."""

from benchmarks.registry import collect
from benchmarks.suites.suite import Suite

__all__ = ["SUITES", "Suite"]
SUITES: dict[str, Suite] = collect(__name__, "SUITES")
