"""Files of earlier formats as trees of today's.

Formats 1 and 2 were the classes' own layout, and left their constants in the code. The values here
are those of that code: they must never follow a change to today's.
"""

import hashlib
import json
from collections.abc import Callable
from typing import Any

import numpy as np
import safetensors.torch
import torch
from scipy.special import ndtr

from pyg_imts.saving.archive import Archive, Tagged, map_children

Fields = dict[str, Any]


def migrated(archive: Archive) -> Any:
    tree = archive.tree()
    if archive.version >= 3:
        return tree
    tree = _upgraded(tree)
    if archive.kind == "stream":
        return tree
    shared = {"params": tree.pop("params"), "reading": tree.pop("reading", {}), "users_model": None}
    if archive.kind == "classifier":
        return shared | {"fitted": _classifier(tree)}
    tree["table_model"] = tree.pop("pipeline")
    tree["table_model"].fields["identity"] = _fingerprint(archive)
    return shared | {
        "fitted": Tagged("imputer", {"gap_validation": None, "has_names": True} | tree)
    }


def _upgraded(tree: Any) -> Any:
    tree = map_children(_upgraded, tree)
    if not isinstance(tree, Tagged):
        return tree
    tag, change = _PARTS[tree.tag]
    return Tagged(tag, change(tree.fields) if callable(change) else change | tree.fields)


def _fingerprint(archive: Archive) -> str:
    """What the streams of this model wrote to name it."""
    prefix, tensors = "model.pipeline", {}

    def renamed(node: Any) -> Any:
        if not isinstance(node, list):
            return node
        if len(node) == 2 and node[0] in ("tensor", "array") and str(node[1]).startswith(prefix):
            tensors[node[1].removeprefix(prefix)] = archive.tensors[node[1]]
            return [node[0], node[1].removeprefix(prefix)]
        return list(map(renamed, node))

    structure = json.dumps(renamed(dict(archive.structure[1])["pipeline"]))
    return hashlib.sha256(structure.encode() + safetensors.torch.save(tensors)).hexdigest()


def _classifier(fields: Fields) -> Tagged:
    classes = {key: fields.pop(key) for key in ("label_type", "blends")}
    classes["labels"] = fields.pop("classes")
    classes["positive"] = None
    fields |= {"tally": None, "ranges": None, "copies": 0}
    fields["ensemble"].fields["outputs"] = len(classes["labels"])
    return Tagged("record-model", fields | {"outcome": Tagged("classes", classes)})


def _table_model(fields: Fields) -> Fields:
    angles = fields.pop("angles", None)
    labels = [fields["columns"].fields["labels"][column] for column in fields["modelled"]]
    pairs = [(name[0], name[1:]) if isinstance(name, tuple) else (name, ()) for name in labels]
    cells = len({sensor for sensor, _ in pairs}) * len({variable for _, variable in pairs})
    return {
        "covariates": np.zeros(0, dtype=np.int64),
        "grid_model": fields.pop("filler"),
        **dict.fromkeys(["prior", "mixture", "totals", "checker"]),
        "kinds": Tagged("kinds", {"members": [angles] if angles else []}),
        "shares_nodes": 2 * len(labels) >= cells,
        "rules": None,
        "is_mean": np.zeros(len(fields["fallback"]), dtype=bool),
        "vocabulary": Tagged("vocabulary", {"columns": {}}),
    } | fields


def _grid_state(fields: Fields) -> Fields:
    checks = {"streak": fields.pop("streak"), "flat": None, "recent": None, "shifts": None}
    added = {"checks": Tagged("checker-state", checks), "grid": fields.pop("filler"), "prior": None}
    return added | fields


def _network(constants: Fields, **settings: Any) -> Callable[[Fields], Fields]:
    def change(fields: Fields) -> Fields:
        own = settings | fields["settings"]
        return fields | {"is_users": False, "constants": constants, "settings": own}

    return change


def _corrector(fields: Fields) -> Fields:
    del fields["settings"]["num_neighbors"]
    edges = fields["weights"].pop("edge_index"), fields["weights"]["edge_strengths"][0]
    return _network({"dilations": (1, 2, 4, 8)}, column_edges=edges)(fields)


def _calibration(fields: Fields) -> Fields:
    """It had one law, and one offset a column, for all depths."""
    return fields | {
        "offsets": np.stack([fields["offsets"]] * 2),
        "quantiles": fields["quantiles"][None],
        "levels": ndtr(np.linspace(-3.7, 3.7, 149)),
        "depths": np.zeros(1),
        "extent": np.outer([-np.inf, np.inf], np.ones(len(fields["offsets"]))),
        "span": np.inf,
        "reach": np.inf,
        "deepest": 200.0,
        "spans": (2, 12),
    }


def _kernels(fields: Fields) -> Fields:
    raised = torch.combinations(torch.arange(9), 3)
    return fields | {
        "patterns": torch.full((84, 9), -1.0, dtype=torch.float32).scatter(1, raised, 2.0)
    }


def _trees(fields: Fields) -> Fields:
    return fields | {"wrap": torch.zeros_like(fields["threshold"])}


_GAUSSIAN = {"anchor": 0.02, "shift_sigmas": 2.5, "shift_rows": 24, "largest_nudge": 5.0}
_DYNIMTS = {"longest_age": 256.0, "head_channels": 64, "adaptation": 0.1, "momentum": 0.05}
_POOLER = {"dilations": (1, 2, 4), "max_graph_nodes": 128, "adaptation": 0.1, "threshold": 0.1}
_MEMORIES = Tagged("memories", {"latest": 1 / 16, "late": 1 / 4, "fading": 1 / 6})

# For each class, its tag, and either the fields that it lacked or a function that makes them all.
_PARTS: dict[str, tuple[str, Fields | Callable[[Fields], Fields]]] = {
    "Columns": ("columns", {}),
    "Scaler": ("scaler", {}),
    "Reading": ("reading", {}),
    "Timeline": ("timeline", {"step_range": None}),
    "Angles": ("angle", {}),
    "Warp": ("warp", {}),
    "GaussianGraphModel": ("autoregression", _GAUSSIAN),
    "FilterState": ("autoregression-state", {}),
    "Describer": ("describer", {"spans": (6, 24, 96), "longest_gap": 512.0}),
    "Corrector": ("corrector", _corrector),
    "DynIMTS": ("dynimts", _network(_DYNIMTS, num_classes=None, static_channels=0, refresh=1)),
    "DynIMTSState": ("dynimts-state", {}),
    "SaD": ("sad", _network({"judge_channels": 64, "embedding_channels": 8})),
    "Pooler": ("pooler", _network(_POOLER)),
    "Pipeline": ("table-model", _table_model),
    "PipelineState": ("table-state", _grid_state),
    "Filler": ("grid-model", {}),
    "FillerState": ("grid-state", {}),
    "Fences": ("fences", {"patience": 3}),
    "Limits": ("plausible-range", {}),
    "VirtualSensors": ("virtual-sensors", {}),
    "Calibration": ("calibration", _calibration),
    "RecordEncoder": ("record-encoder", {"is_online": False, "ignored": []}),
    "NormalScores": ("normal-scores", {"scores": np.linspace(-2.8, 2.8, 29)}),
    "Ensemble": ("ensemble", {"memories": _MEMORIES, "doubt": None}),
    "Blend": ("blend", {}),
    "Kernels": ("kernels", _kernels),
    "Networks": ("networks", {}),
    "Ridge": ("ridge", {}),
    "Trees": ("trees", _trees),
}
