"""The model for records, and its `model_params` sorted by the part that each belongs to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from pyg_imts.models import DynIMTS, Pooler, RecordModel
from pyg_imts.models.adapters import RecordAdapter
from pyg_imts.models.blueprint import Blueprint
from pyg_imts.training.schedule import Schedule
from pyg_imts.training.settings import settings_of, sort_settings

PARTS = ("kernels", "linear", "trees", "network")
NETWORKS = {"auto": Pooler, "dynimts": DynIMTS}


@dataclass
class RecordSettings:
    """`None` is automatic."""

    blueprint: Blueprint[RecordModel]
    network: dict[str, Any]
    training: dict[str, Any]
    is_online: bool
    parts: Sequence[str] | None = None
    folds: int | None = None
    rounds: int | None = None
    thresholds: int | None = None

    @classmethod
    def parse(cls, model: Any, params: Mapping[str, Any] | None, is_online: bool = False) -> Self:
        blueprint = Blueprint[RecordModel].of(model, NETWORKS, RecordModel, RecordAdapter)
        others = (
            settings_of(Schedule) - {"augmented_share"},
            {"parts", "folds", "rounds", "thresholds"}
            if blueprint.network.is_blended
            else {"folds"},
        )
        names = blueprint.setting_names(params, *others) - blueprint.network.not_for_records
        network, training, own = sort_settings(
            getattr(model, "__name__", model), params, names, *others
        )
        settings = cls(blueprint, network, blueprint.schedule() | training, is_online, **own)
        settings.schedule(1)  # Refuses bad values now.
        if settings.parts is not None and not (
            settings.parts and set(settings.parts) <= set(PARTS)
        ):
            raise ValueError(f"Expected 'parts' as a list among {PARTS}, got {settings.parts!r}")
        if is_online and "kernels" in (settings.parts or ()):
            raise ValueError("The 'kernels' read whole records, so they cannot be online")
        for name, least in (("folds", 2), ("rounds", 1), ("thresholds", 1)):
            if own.get(name) is not None and own[name] < least:
                raise ValueError(f"Expected {name!r} of at least {least}, got {own[name]}")
        return settings

    @property
    def num_folds(self) -> int:
        return self.folds or (4 if self.blueprint.network.is_blended else 5)

    def schedule(self, records_a_pass: int) -> Schedule:
        """Here `window` is the number of bins into which a long record is cut."""
        batch_size = self.training.get("batch_size", 128 if records_a_pass > 1500 else 32)
        own = self.blueprint.network.record_schedule(records_a_pass / max(batch_size, 1))
        defaults = {"window": 32, "batch_size": batch_size, "tolerance": 0.03}
        return Schedule(**defaults | own | self.training)
