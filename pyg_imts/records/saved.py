"""The saved form of a fitted Classifier or Regressor."""

from pyg_imts.data.normal_scores import NormalScores
from pyg_imts.data.summaries import Memories
from pyg_imts.models import Pooler
from pyg_imts.models.adapters import RecordAdapter
from pyg_imts.records.blend import Blend
from pyg_imts.records.ensemble import Ensemble
from pyg_imts.records.fitted import Classes, Fitted
from pyg_imts.records.guards.ranges import Ranges
from pyg_imts.records.kernels import Kernels
from pyg_imts.records.measure import Measure
from pyg_imts.records.networks import Networks
from pyg_imts.records.ridge import Ridge
from pyg_imts.records.tallies import ClassCounts, TargetBands
from pyg_imts.records.target_scale import TargetScale
from pyg_imts.records.trees import Trees
from pyg_imts.saving.parts import SHARED_PARTS
from pyg_imts.saving.schema import NetworkPart, Part, Schema
from pyg_imts.tables.record_encoder import RecordEncoder

RECORDS_SCHEMA = Schema(
    *SHARED_PARTS,
    Part(
        "record-model",
        Fitted,
        "encoder ensemble outcome validation embedding_width matrix_width tally ranges copies",
    ),
    Part("classes", Classes, "labels label_type blends positive"),
    Part("class-counts", ClassCounts, "counts"),
    Part("target-bands", TargetBands, "predicted lower upper observed low high coverage"),
    Part("ranges", Ranges, "usual far median share rows pace"),
    Part("measure", Measure, "scale weights bias spread errors levels"),
    Part("target-scale", TargetScale, "knee center spread low high"),
    Part(
        "record-encoder",
        RecordEncoder,
        "sensors static center spread kind is_untimed counts_empty_rows step duration is_online "
        "ignored",
    ),
    Part(
        "ensemble",
        Ensemble,
        "outputs duration scaler kernels linear trees network memories doubt",
    ),
    Part("memories", Memories, "latest late fading"),
    Part("normal-scores", NormalScores, "quantiles scores"),
    Part("blend", Blend, "weights bias"),
    Part("kernels", Kernels, "width reach dilations mixes thresholds patterns"),
    Part("ridge", Ridge, "mean weight components"),
    Part("trees", Trees, "feature threshold wrap leaf"),
    Part("networks", Networks, "scaler width reach members"),
    NetworkPart("pooler", Pooler, "dilations max_graph_nodes adaptation threshold"),
    NetworkPart("users-record-module", RecordAdapter),
)
