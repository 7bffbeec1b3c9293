"""The parts and the tasks of the estimators of records, on ICU stays."""

from benchmarks.run import Job
from benchmarks.suites.suite import Suite
from benchmarks.tasks.icu_outcomes import HOURS

_BY_HOUR = tuple(f"p12-hour-{hour}" for hour in HOURS)
_TREES: dict[str, dict[str, list[str]]] = {
    "sklearn-trees": {},
    "lightgbm": {},
    "auto": {"parts": ["trees"]},
}
_MODELS = ("lightgbm", "auto")

SUITES = {
    "trees": Suite(
        "Our trees alone, beside two libraries' on the same summaries",
        [
            Job((name,), model, seed, params=params)
            for name in ("p12-death-static", "p19-static")
            for model, params in _TREES.items()
            for seed in range(5)
        ],
        ("auroc", "auprc"),
        rows="both",
    ),
    "stay": Suite(
        "Length of stay, beside boosted trees",
        [Job((name,), model) for name in ("p12-log-stay", "p12-stay") for model in _MODELS],
        ("rmse", "mae", "r2", "coverage", "width"),
        rows="both",
    ),
    "by-hour": Suite(
        "One online classifier, beside one refitted for each hour",
        [Job(_BY_HOUR, model) for model in ("refitted", "auto")],
        ("auroc", "auprc", "brier", "risk", "deaths"),
        rows="both",
    ),
    "sepsis": Suite(
        "Sepsis at each hour, beside boosted trees",
        [Job(("p19-hourly",), model) for model in _MODELS],
        ("auroc", "auprc", "brier"),
        rows="both",
    ),
}
