"""The suites for finding faulty readings."""

from benchmarks.run import Job
from benchmarks.suites.suite import Suite
from benchmarks.tasks import faults

_PLANTED = [name for name in faults.TASKS if not name.endswith("-dev")]

SUITES = {
    "faults": Suite(
        "Faults planted in real tables",
        [Job((name,), model) for name in _PLANTED for model in ("hampel", "gaussian")],
        ("spike", "stuck", "dead", "false", "f1", "fills", "small", "shift"),
        rows="both",
    ),
    "skab": Suite(
        "The Skoltech Anomaly Benchmark",
        [Job(("skab",), model) for model in ("always", "auto", "auto-causal")],
        ("f1", "false", "missed"),
        rows="both",
        quoted=("Conv-AE", "Isolation forest"),
    ),
}
