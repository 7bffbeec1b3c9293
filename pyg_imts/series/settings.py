"""The Imputer's model, and its `model_params` sorted by the part that each belongs to."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pyg_imts.gaussian import GaussianSettings
from pyg_imts.models import Corrector, DynIMTS, ImputationModel, SaD
from pyg_imts.models.adapters import ImputationAdapter
from pyg_imts.models.blueprint import Blueprint
from pyg_imts.training.schedule import Schedule
from pyg_imts.training.settings import settings_of, sort_settings

NETWORKS = {"auto": Corrector, "gaussian": None, "dynimts": DynIMTS, "sad": SaD}
_WINDOW, _MAX_BATCH_SIZE = 24, 32
_MOST_AUGMENTED, _PLAIN_PASSES = 0.9, 3
_WIDEST = 50  # Further columns earn no more steps, so that a short table is always quick.


@dataclass
class ImputerSettings:
    """
    Attributes:
        name: The model's.
        blueprint: Of the network, unless the Gaussian model stands alone.
        causal: No fill may read a later row.
        prior: The Gaussian fill is used.
        effort: A multiple of the network's default work.
    """

    name: str
    blueprint: Blueprint[ImputationModel] | None
    causal: bool
    prior: bool
    gaussian: dict[str, Any]
    network: dict[str, Any]
    training: dict[str, Any]
    effort: float = 1.0

    @classmethod
    def parse(cls, model: Any, params: Mapping[str, Any] | None, causal: bool) -> Self:
        if isinstance(model, str) and NETWORKS.get(model, Corrector) is None:
            (gaussian,) = sort_settings(model, params, settings_of(GaussianSettings))
            GaussianSettings(**gaussian)
            return cls(model, None, bool(causal), True, gaussian, {}, {})

        blueprint = Blueprint[ImputationModel].of(
            model, NETWORKS, ImputationModel, ImputationAdapter
        )
        name, declared = getattr(model, "__name__", model), blueprint.declared("causal")
        if causal and declared is False:
            raise ValueError(
                f"{blueprint.model.__name__} reads later rows, so it cannot be causal; "
                "use 'auto' or 'dynimts'"
            )
        others = settings_of(Schedule), settings_of(GaussianSettings)
        switch = {"effort", "prior"} if blueprint.takes("prior") else {"effort"}
        network, training, gaussian, own = sort_settings(
            name, params, blueprint.setting_names(params, *others, switch), *others, switch
        )
        blueprint.network.check_settings(network)
        training = {**blueprint.network.schedule, **blueprint.schedule(), **training}
        # Refuse bad values now, even if the table turns out too short to use them.
        GaussianSettings(**gaussian)
        Schedule(**{"steps": 1, "window": 1, "batch_size": 1, **training})
        effort = effort_of(own)
        network = {**blueprint.network.settings_for(effort), **network}
        prior = own.get("prior", "prior" in switch and blueprint.network.wants_prior(network))
        prior = prior or blueprint.reads_features
        return cls(
            name,
            blueprint,
            bool(causal or declared),
            bool(prior),
            gaussian,
            network,
            training,
            effort,
        )

    @property
    def is_guarded(self) -> bool:
        return self.blueprint is None or self.blueprint.network.is_guarded

    def schedule(self, blueprint: Blueprint[ImputationModel], rows: int, width: int) -> Schedule:
        effort, window = blueprint.network.effort, min(_WINDOW, rows)
        if blueprint.reads_features:  # Its windows only count out the cells of a batch.
            window = min(window, max(effort.batch_cells // width, 1))
        window = self.training.get("window", window)
        cells = max(window * width, 1)
        is_narrow = 2 * _MAX_BATCH_SIZE * cells <= effort.batch_cells
        fewest = effort.narrow_steps if is_narrow else effort.fewest_steps
        # A table so wide that one window overfills a batch gets fewer of its slower steps.
        most = max(min(effort.most_steps, effort.most_steps * effort.batch_cells // cells), fewest)
        earned = (rows * min(width, _WIDEST) - effort.free_cells) // effort.cells_a_step
        steps = min(max(earned, fewest), most)
        wider = max(self.effort, 1) ** effort.in_batch
        defaults: dict[str, Any] = {
            "steps": math.ceil(self.effort / wider * steps),
            "window": window,
            "batch_size": math.ceil(
                wider * np.clip(effort.batch_cells // cells, 1, _MAX_BATCH_SIZE)
            ),
        }
        schedule = Schedule(**defaults | self.training)
        if not blueprint.reads_features:
            return schedule
        # Altered copies and decay only hinder a network with no time to learn the table by heart.
        risk = max(1 - _PLAIN_PASSES / schedule.passes(rows), 0)
        defaults["augmented_share"] = _MOST_AUGMENTED * risk
        defaults["weight_decay"] = max(0.6 * risk, 0.15)
        return Schedule(**defaults | self.training)


def effort_of(settings: Mapping[str, Any]) -> float:
    effort = settings.get("effort", 1.0)
    if not (np.issubdtype(type(effort), np.number) and 0 < effort < math.inf):
        raise ValueError(f"Expected 'effort' as a number above zero, got {effort!r}")
    return effort
