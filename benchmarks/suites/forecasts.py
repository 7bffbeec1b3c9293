"""The suites for forecasting."""

from benchmarks.run import Job
from benchmarks.suites.suite import Suite
from benchmarks.tasks.forecast_tables import SIMPLE, TABLES

SUITES = {
    "forecasts": Suite(
        "Tables with gaps, twelve rows ahead",
        [Job((f"{name}-forecast",), model) for name in TABLES for model in (*SIMPLE, "auto")],
        ("mae", "coverage_first", "coverage_last"),
        rows="data",
    ),
    "icu-forecasts": Suite(
        "The second day of an ICU stay",
        [
            Job((name,), model)
            for name in ("p12-forecast", "p12-forecast-dev")
            for model in ("mean", "last-value", "auto")
        ],
        ("mse", "mae"),
        quoted=("GRU-D", "t-PatchGNN", "GraFITi"),
    ),
}
