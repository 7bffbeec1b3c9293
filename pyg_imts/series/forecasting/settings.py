"""The Forecaster's model and horizon, and its `model_params` sorted by part."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pyg_imts.models import DynIMTS, ImputationModel
from pyg_imts.models.adapters import ImputationAdapter
from pyg_imts.models.blueprint import Blueprint
from pyg_imts.models.lead_corrector import LeadCorrector
from pyg_imts.series.settings import effort_of
from pyg_imts.tables.pace import Pace
from pyg_imts.tables.regular import as_step
from pyg_imts.training.schedule import Schedule
from pyg_imts.training.settings import settings_of, sort_settings

NETWORKS = {"auto": LeadCorrector, "gaussian": None, "dynimts": DynIMTS}
MAX_HORIZON = 5000
_FOR_FILLS = {"hidden_share", "augmented_share"}
_CELL_STEPS, _READINGS_A_STEP, _BATCH_CELLS = (150, 4000), 250, 1024
_WINDOW_STEPS, _ROWS_A_STEP, _PAST, _WINDOW_CELLS, _MOST_WINDOWS = (100, 600), 15, 24, 14_000, 32


@dataclass
class ForecasterSettings:
    """
    Attributes:
        name: The model's.
        blueprint: Of the network, unless the linear forecast stands alone.
        prior: A network that reads windows starts from the linear forecast.
        effort: A multiple of the network's default steps.
    """

    name: str
    blueprint: Blueprint[ImputationModel] | None
    prior: bool
    network: dict[str, Any]
    training: dict[str, Any]
    effort: float = 1.0

    @classmethod
    def parse(cls, model: Any, params: Mapping[str, Any] | None) -> Self:
        if isinstance(model, str) and NETWORKS.get(model, DynIMTS) is None:
            sort_settings(model, params)
            return cls(model, None, True, {}, {})
        blueprint = Blueprint[ImputationModel].of(
            model, NETWORKS, ImputationModel, ImputationAdapter
        )
        name, timed = getattr(model, "__name__", model), settings_of(Schedule) - _FOR_FILLS
        timed -= {"window"} if blueprint.reads_features else set()
        switch = {"effort", "prior"} if blueprint.takes("prior") else {"effort"}
        network, training, own = sort_settings(
            name, params, blueprint.setting_names(params, timed, switch), timed, switch
        )
        blueprint.network.check_settings(network)
        training = {**blueprint.network.schedule, **blueprint.schedule(), **training}
        Schedule(**{"steps": 1, "window": 1, "batch_size": 1, **training})  # Refuses bad values.
        effort = effort_of(own)
        network = {**blueprint.network.settings_for(effort), **network}
        prior = bool(own.get("prior", "prior" in switch))
        return cls(name, blueprint, prior, network, training, effort)

    @property
    def is_guarded(self) -> bool:
        return self.blueprint is None or self.blueprint.network.is_guarded

    @property
    def reads_windows(self) -> bool:
        """Only such a network gains from several threads for each operator."""
        return self.blueprint is not None and not self.blueprint.reads_features

    def cell_schedule(self, readings: int) -> Schedule:
        steps = math.ceil(self.effort * np.clip(readings / _READINGS_A_STEP, *_CELL_STEPS))
        return Schedule(**{"steps": steps, "window": 1, "batch_size": _BATCH_CELLS} | self.training)

    def window_schedule(self, rows: int, width: int, horizon: int) -> Schedule:
        window = self.training.get("window", horizon + max(_PAST, min(horizon, 4 * _PAST)))
        if window <= horizon:
            raise ValueError(
                f"A 'window' holds the horizon and the rows before it, so it must be above "
                f"{horizon}, got {window}"
            )
        steps = math.ceil(self.effort * np.clip(rows / _ROWS_A_STEP, *_WINDOW_STEPS))
        batch_size = int(np.clip(_WINDOW_CELLS // (window * width), 2, _MOST_WINDOWS))
        defaults: dict[str, Any] = {"steps": steps, "window": window, "batch_size": batch_size}
        return Schedule(**defaults | self.training)


def horizon_rows(horizon: Any, pace: Pace, times: pd.Index) -> int:
    """A whole number counts rows. Anything else is a stretch of the table's own `times`."""
    if isinstance(horizon, numbers.Integral) and not isinstance(horizon, bool | np.timedelta64):
        rows = int(horizon)
    else:
        try:
            length = as_step(None if isinstance(horizon, bool | None) else horizon, times)
            rows = pace.rows_in(getattr(length, "total_seconds", lambda: length)())
        except (ValueError, OverflowError):
            other = "a duration of days or less, such as '6h'"
            if times.dtype.kind not in "mM":
                other = "a float in the units of the times, which are not dates"
            raise ValueError(
                f"Expected 'horizon' as a whole number of rows or {other}, got {horizon!r}"
            ) from None
    if not 1 <= rows <= MAX_HORIZON:
        advice = "; average the rows to a longer step" * (rows > 1)
        raise ValueError(f"Expected a 'horizon' of 1 to {MAX_HORIZON:,} rows, got {rows:,}{advice}")
    return rows
