"""Figures quoted from papers, by data set and model. None was measured here."""

from collections.abc import Mapping, Sequence

from benchmarks.tasks.icu_fills import CSDI_RATES
from benchmarks.tasks.records import RATES
from benchmarks.tasks.tsi_bench import PATTERNS

_AWR = {
    "rits": (83.8, 73.2, 69.2, 56.0, 59.0),
    "raindrop": (52.5, 47.5, 47.7, 50.6, 34.6),
    "grin-forward-ones": (79.1, 80.0, 77.4, 76.5, 76.5),
    "dynimts": (84.4, 83.5, 77.2, 78.6, 78.8),
}
_ETTH1 = {
    "linear": ("0.197", "0.267", "0.616", "0.722", "0.527"),
    "TSI-Bench's best": ("0.144", "0.223", "0.507", "0.558", "0.401"),
    "HELIX": ("0.128", "0.189", "0.429", "0.489", "0.372"),
}
_ITALY_AIR = {
    "linear": ("0.135", "0.214", "0.481", "0.329", "0.377"),
    "HELIX": ("0.122", "0.203", "0.463", "0.297", "0.332"),
}
_CSDI = {
    "BRITS, second-hand": ("0.284", "0.368", "0.517"),
    "CSDI, second-hand": ("0.217 / 0.238", "0.301 / 0.330", "0.481 / 0.522"),
    "LSCD, second-hand": ("0.211", "", ""),
}


def _by_setting(
    name: str, settings: Sequence[object], figures: Mapping[str, Sequence[object]]
) -> dict[str, dict[str, str]]:
    return {
        f"{name}-{setting}": {model: str(row[position]) for model, row in figures.items()}
        for position, setting in enumerate(settings)
    }


PUBLISHED: dict[str, dict[str, str]] = {
    "aqi36": {
        # From the SPIN paper.
        **{"mean": "53.48", "knn": "30.21", "mf": "30.54", "mice": "30.37"},
        **{"brits": "14.50", "grin": "12.08", "SPIN": "10.89"},
        # From the DynIMTS paper.
        **{"rits": "16.8", "grin-forward": "15.8", "grin-forward-ones": "15.7", "dynimts": "14.9"},
        # Quoted by later papers.
        "csdi": "9.51, CRPS 0.108, second-hand",
        "PriSTI": "9.03, CRPS 0.0997, second-hand",
        "CoFILL": "8.70, second-hand",
    },
    # From the DynIMTS paper.
    "p12-short-stay-paper": {
        "rits": "71.2 / 16.4",
        "raindrop": "60.9 / 14.7",
        "grin-forward-ones": "70.8 / 12.5",
        "dynimts": "75.1 / 25.2",
        "dynimts graph=False": "57.9 / 8.6",
        "dynimts graph_norm=True": "59.3 / 9.7",
        "dynimts instance_attention=False": "69.3 / 18.7",
    },
    "p19-paper": {
        "rits": "86.7 / 47.2",
        "raindrop": "74.1 / 33.6",
        "grin-forward-ones": "87.1 / 48.4",
        "dynimts": "87.1 / 48.4",
        "dynimts graph=False": "81.1 / 39.1",
        "dynimts graph_norm=True": "83.4 / 42.1",
        "dynimts instance_attention=False": "85.2 / 46.0",
    },
    **_by_setting("awr", RATES, _AWR),
    # From TSI-Bench (Du et al. 2024) and HELIX (Zhang et al. 2026).
    **_by_setting("etth1", PATTERNS, _ETTH1),
    **_by_setting("italy-air", PATTERNS, _ITALY_AIR),
    # From the repositories of t-PatchGNN and GraFITi.
    "p12-forecast": {"GRU-D": "5.59 / 4.08", "t-PatchGNN": "4.98 / 3.72", "GraFITi": "4.89 / 3.65"},
    "p12-fill": {"linear": "0.366", "SAITS": "0.257", "HELIX": "0.215"},
    "skab": {"Conv-AE": "0.78 / 13.55", "Isolation forest": "0.29"},  # From SKAB's README.
    "p19-fill": {"linear": "0.387", "Transformer": "0.341"},
    **_by_setting("p12-csdi", CSDI_RATES, _CSDI),
}
