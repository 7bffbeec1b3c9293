"""The suites for filling and classifying."""

from collections.abc import Iterable, Sequence
from typing import Any

from benchmarks.run import Job
from benchmarks.suites.suite import Suite
from benchmarks.tables import TABLES
from benchmarks.tasks import air_quality, icu_fills, records, tsi_bench

IMPUTATION_SECONDS, CLASSIFICATION_SECONDS = 180, 300
_NAIVE = ("mean", "last", "linear")
_DEFAULTS = ("gaussian", "auto")
_UNTIMED = (
    *(*_NAIVE, "knn", "mice", "mf", "st-mvl", "lightgbm", "minirocket"),
    *(*_DEFAULTS, "gaussian-causal", "auto-causal"),  # Without a limit, they repeat.
)
_BESIDE_LINEAR = ("linear", *_DEFAULTS)
_BEST_ON_AQI36 = ("SPIN", "PriSTI", "CoFILL")
_CAUSAL_PEERS = ("rits", "grin-forward", "grin-forward-ones")
_PEERS = ("gru-d", "brits", "saits", "imputeformer", "grin", "grin-ones")
_BEST_PEERS = ("grin", "brits", "rits")  # Of the learned ones, on AQI-36.
_CLASSIFYING_PEERS = ("rits", "raindrop", "grin-forward-ones")
_HEADLINE = (0, 1, 2)
_SWEEP = [f"aqi36-{rate}" for rate in air_quality.RATES]
_AQI36 = ("aqi36", *_SWEEP, "aqi36-faults")  # One fit serves them all.
_VIRTUAL, _EXCHANGE = ("aqi36-virtual", "aqi36-virtual-seen"), ("exchange-20", "exchange-80")
_AWR = [f"awr-{rate}" for rate in records.RATES]
_ICU = ("p12-short-stay-paper", "p19-paper")


def _jobs(
    datasets: Iterable[str | tuple[str, ...]],
    models: Sequence[str],
    seconds: float | None = IMPUTATION_SECONDS,
    seeds: Iterable[int] = (0,),
    **fields: Any,
) -> list[Job]:
    return [
        Job(
            (names,) if isinstance(names, str) else names,
            model,
            seed,
            None if model in _UNTIMED else seconds,
            **fields,
        )
        for names in datasets
        for seed in seeds
        for model in models
    ]


def _on_aqi36(*models: str, seeds: Iterable[int] = (0,), **fields: Any) -> list[Job]:
    return _jobs([_AQI36], models, seeds=seeds, **fields)


def _both(name: str) -> tuple[str, str]:
    return f"{name}-30", f"{name}-faults"


def _windows(title: str, name: str, *quoted: str) -> Suite:
    """One fit fills the windows, and then the whole series."""
    pairs = [(f"{name}-{p}", f"{name}-{p}-whole") for p in tsi_bench.PATTERNS]
    return Suite(title, _jobs(pairs, _BESIDE_LINEAR), ("mae",), rows="data", quoted=quoted)


_CSDI = tuple(f"p12-csdi-{rate}" for rate in icu_fills.CSDI_RATES)
_TRAFFIC = [_both("metr-la-week"), _both("pems-bay-16")]
_ROADS = [_both("metr-la-week"), _both("metr-la-days")]
_SAD_SETS = _on_aqi36("linear", *_BEST_PEERS, "auto", "sad") + _on_aqi36("sad", tuned=True)
_SAD_SETS += _jobs(_TRAFFIC, ("linear", *_BEST_PEERS, "auto")) + _jobs(
    _TRAFFIC, ["sad"], tuned=True
)
_EVERY_IMPUTER = [
    *_on_aqi36(*_NAIVE, "knn", "mice", "mf", "st-mvl", *_PEERS, *_CAUSAL_PEERS),
    *_jobs(["aqi36"], ["csdi"]),
    *_on_aqi36("gaussian", "auto", "dynimts", "sad", *_BEST_PEERS[:1], seeds=_HEADLINE),
    *_jobs(["aqi36"], ["dynimts"], params={"refresh": 4}),
]
_ERRORS, _AREAS = ("mae", "mse", "mape"), ("auroc", "auprc")
_SWITCHES = ({"graph": False}, {"graph_norm": True}, {"instance_attention": False})

SUITES = {
    "quick": Suite(
        "A check of the runner, on generated data",
        _jobs(["synthetic"], ("linear", "gaussian")) + _jobs(["synthetic-records"], ["auto"]),
        ("mae", "accuracy"),
        rows="both",
    ),
    "tsi-etth1": _windows("TSI-Bench on ETTh1", "etth1", "TSI-Bench's best", "HELIX"),
    "tsi-italy-air": _windows(
        "TSI-Bench on ItalyAir, with -200 as a reading", "italy-air", "HELIX"
    ),
    "tsi-italy-air-gaps": _windows("The same, with -200 as a gap", "italy-air-gaps"),
    "tsi-icu": Suite(
        "TSI-Bench on PhysioNet 2012 and 2019",
        _jobs(("p12-fill", "p19-fill"), _BESIDE_LINEAR),
        ("mae",),
        quoted=("SAITS", "Transformer", "HELIX"),
    ),
    "csdi": Suite(
        "CSDI's protocol on PhysioNet 2012",
        _jobs([_CSDI], _BESIDE_LINEAR, seeds=icu_fills.CSDI_FOLDS),
        ("mae", "crps"),
        quoted=[f"{name}, second-hand" for name in ("BRITS", "CSDI", "LSCD")],
    ),
    "aqi36": Suite(
        "Every imputer on AQI-36",
        _EVERY_IMPUTER,
        ("mae", "mre", "crps"),
        ["aqi36"],
        "both",
        _BEST_ON_AQI36,
    ),
    "effort": Suite(
        "The best fill of AQI-36, whatever it takes",
        _on_aqi36("auto") + _jobs(["aqi36"], ["auto"], params={"effort": 8}),
        ("mae", "crps"),
        ["aqi36"],
        "both",
        _BEST_ON_AQI36,
    ),
    "time": Suite(
        "Error against training time",
        _EVERY_IMPUTER
        + [Job(("aqi36",), model, 0, s) for s in (10, 30) for model in ("auto", "dynimts", "sad")],
        ("mae",),
        ["aqi36"],
        rows="both",
    ),
    "defaults": Suite(
        "Our imputers' errors and intervals on AQI-36",
        _on_aqi36("gaussian", "auto", "sad", seeds=_HEADLINE)
        + _jobs(["aqi36"], ("gaussian-causal", "auto-causal"))
        + _jobs(["aqi36"], ["sad"], params={"as_printed": True})
        + _jobs(["aqi36-in-sample"], ["dynimts"], None)
        + _jobs(_VIRTUAL, ["gaussian"]),
        ("mae", "coverage", "width"),
        ["aqi36", "aqi36-in-sample", *_VIRTUAL],
        rows="both",
    ),
    "icu": Suite(
        "The default classifier beside boosted trees",
        _jobs(
            ("p12-death-static", "p12-death", "p19-static", "p19"),
            ("lightgbm", "auto"),
            None,
            range(5),
        ),
        (*_AREAS, "brier", "accuracy"),
        rows="both",
    ),
    "uea": Suite(
        "The default classifier beside MiniRocket",
        _jobs([n for n in records.TASKS if n.startswith("uea-")], ("minirocket", "auto")),
        ("accuracy", "brier"),
        rows="both",
    ),
    "dynimts-table-1": Suite(
        "Causal imputation of AQI-36",
        _on_aqi36("last", *_CAUSAL_PEERS) + _on_aqi36("dynimts", seeds=_HEADLINE),
        _ERRORS,
        ["aqi36"],
    ),
    "dynimts-table-2": Suite(
        "ICU stays",
        _jobs(_ICU, ("lightgbm", *_CLASSIFYING_PEERS, "auto"), CLASSIFICATION_SECONDS)
        + _jobs(_ICU, ["dynimts"], None, _HEADLINE),
        _AREAS,
    ),
    "dynimts-table-3": Suite(
        "AWR at each missing rate",
        _jobs(_AWR, _CLASSIFYING_PEERS, CLASSIFICATION_SECONDS)
        + _jobs(_AWR, ["dynimts"], None, _HEADLINE),
        ("accuracy",),
    ),
    "dynimts-table-4": Suite(
        "The ablation",
        _jobs(_ICU, ["dynimts"], None)
        + [job for off in _SWITCHES for job in _jobs(_ICU, ["dynimts"], None, params=off)],
        _AREAS,
    ),
    "dynimts-figures-3-4": Suite(
        "Exchange rate",
        _jobs(_EXCHANGE, ("last", "linear", *_CAUSAL_PEERS, "dynimts")),
        _ERRORS,
    ),
    "sad-table-1": Suite(
        "Points and faults on three sets",
        _SAD_SETS,
        ("mae", "mre"),
        [name for pair in (_both("aqi36"), *_TRAFFIC) for name in pair],
    ),
    "sad-table-2": Suite(
        "The sweep of missing rates",
        [job for job in _SAD_SETS if job.datasets == _AQI36],
        ("mae",),
        _SWEEP,
    ),
    "sad-table-3": Suite(
        "The ablation",
        [
            job
            for off in ({}, {"structure": False}, {"adversarial": False})
            for job in _on_aqi36("sad", params={"prior": False} | off)
        ],
        ("mae", "mre"),
        ["aqi36", "aqi36-30"],
    ),
    "sad-virtual": Suite(
        "Virtual sensors",
        _jobs(_VIRTUAL, ("brits", "grin", "sad", "auto")),
        ("mae", "mre"),
    ),
    "known-graph": Suite(
        "What the road graph does, with a week's rows and with two days'",
        _jobs(_ROADS, ["linear"])
        + [
            job
            for model in ("gaussian", "auto", "dynimts", "sad", "examples.own_imputer:RoadFill")
            for known in (False, True)
            for job in _jobs(_ROADS, [model], None, params={"known_graph": known})
        ],
        ("mae",),
    ),
    "tables": Suite(
        "Other tables, in sample",
        _jobs(
            [f"{name}-{pattern}" for name in TABLES for pattern in ("points", "blocks")],
            ("linear", "mice", *_DEFAULTS),
        ),
        ("mae", "coverage"),
        rows="data",
    ),
    "full-sets": Suite(
        "The papers' rows on AQI-437, PAM and the whole traffic sets",
        _jobs(["aqi437"], ("last", *_CAUSAL_PEERS, "dynimts"))
        + _jobs(
            [f"pam-{r}" for r in records.RATES],
            (*_CLASSIFYING_PEERS, "dynimts"),
            CLASSIFICATION_SECONDS,
        )
        + _jobs([_both("metr-la"), _both("pems-bay")], ("linear", *_BEST_PEERS, "sad", "auto")),
        ("mae", "accuracy"),
        rows="both",
    ),
}
