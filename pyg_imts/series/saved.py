"""The saved form of a fitted Imputer, and of a stream's state."""

from pyg_imts.data import Scaler
from pyg_imts.data.gaps import Reading
from pyg_imts.gaussian import FilterState, GaussianGraphModel
from pyg_imts.gaussian.scales import ScalesPrior, ScalesState
from pyg_imts.gaussian.scales.cycles import Cycles
from pyg_imts.gaussian.scales.ranks import RankWarp
from pyg_imts.gaussian.scales.time_scales import TimeScales
from pyg_imts.gaussian.warp import Warp
from pyg_imts.models import Corrector, DynIMTSState, SaD
from pyg_imts.models.adapters import ImputationAdapter
from pyg_imts.models.describer import Describer
from pyg_imts.models.fields import Fields
from pyg_imts.models.window_corrector import WindowCorrector
from pyg_imts.models.window_features import WindowDescriber
from pyg_imts.saving.parts import SHARED_PARTS
from pyg_imts.saving.schema import NetworkPart, Part, Schema
from pyg_imts.series.checking.buddies import Buddies
from pyg_imts.series.checking.checker import Checker, CheckerState, Comparisons
from pyg_imts.series.checking.flat import FlatRuns, Rests, Witnesses
from pyg_imts.series.checking.grid import RecentRows
from pyg_imts.series.checking.habits import Habits
from pyg_imts.series.checking.left_out import LeftOut
from pyg_imts.series.checking.shifts import Shifts
from pyg_imts.series.checking.spikes import Spikes
from pyg_imts.series.corrected_grid import CorrectedGridModel, CorrectedState, SecondOpinion
from pyg_imts.series.fit_table_model import FittedImputer
from pyg_imts.series.mixture import Mixture
from pyg_imts.series.plausibility import Fences, PlausibleRange
from pyg_imts.series.table_model import TableModel, TableState
from pyg_imts.series.totals import Totals
from pyg_imts.series.uncertainty import Calibration
from pyg_imts.series.virtual import VirtualSensors
from pyg_imts.series.windowed_grid import WindowedGridModel, WindowedState
from pyg_imts.tables.kinds import Kinds
from pyg_imts.tables.kinds.amount import Amounts
from pyg_imts.tables.kinds.angle import Angles
from pyg_imts.tables.kinds.category import Categories
from pyg_imts.tables.kinds.counter import Counters
from pyg_imts.tables.kinds.drivers import Drivers
from pyg_imts.tables.kinds.integer import Integers
from pyg_imts.tables.kinds.nights import Nights
from pyg_imts.tables.kinds.orders import Orders
from pyg_imts.tables.kinds.rules import Rules
from pyg_imts.tables.timeline import Timeline
from pyg_imts.tables.vocabulary import Vocabulary, Words

IMPUTER_SCHEMA = Schema(
    *SHARED_PARTS,
    Part(
        "imputer",
        FittedImputer,
        "table_model calibration validation edge_index edge_weight gap_validation has_names",
        model="model_name",
    ),
    Part(
        "table-model",
        TableModel,
        "columns modelled timeline causal fences scaler limits virtual fallback max_gap grid_model "
        "kinds covariates shares_nodes rules is_mean vocabulary prior mixture totals identity "
        "checker",
    ),
    Part("timeline", Timeline, "kind timezone step max_hole step_range"),
    Part("kinds", Kinds, "members"),
    Part("angle", Angles, "columns start"),
    Part("counter", Counters, "columns progress reset_time is_monthly lowest rollover"),
    Part("amount", Amounts, "columns"),
    Part("category", Categories, "columns levels"),
    Part("integer", Integers, "columns"),
    Part("rules", Rules, "low high floor ceiling whole nights orders drivers"),
    Part("drivers", Drivers, "followers columns weights"),
    Part("nights", Nights, "columns is_dark low high"),
    Part("orders", Orders, "lesser greater"),
    Part("vocabulary", Vocabulary, "columns"),
    Part("words", Words, "levels numbers is_compass"),
    Part("scaler", Scaler, "mean scale"),
    Part("fences", Fences, "low high patience"),
    Part("checker", Checker, "timeline causal is_trusted flat comparisons repairs"),
    Part("flat-runs", FlatRuns, "limit is_held finest leap shortest rests witnesses patience"),
    Part("rests", Rests, "value limit reach"),
    Part("witnesses", Witnesses, "column level limit"),
    Part(
        "comparisons",
        Comparisons,
        "columns mean scale buddies spikes shifts usual_bias believable window",
    ),
    Part("buddies", Buddies, "other offset slope error unexplained"),
    Part("left-out", LeftOut, "gaussian causal roughness"),
    Part("spikes", Spikes, "left_out units limit least echo habits smallest nearby weights"),
    Part("habits", Habits, "period is_usual"),
    Part("shifts", Shifts, "limit slack unsteady shortest glaring creeping lasting"),
    Part("plausible-range", PlausibleRange, "never_negative zero_below low high"),
    Part("virtual-sensors", VirtualSensors, "columns weights error memory"),
    Part(
        "calibration",
        Calibration,
        "weights offsets low high quantiles levels depths extent span reach deepest spans",
    ),
    Part("grid-model", WindowedGridModel, "gaussian causal use_prior describer network window"),
    Part(
        "autoregression",
        GaussianGraphModel,
        "warp neighbors weights seasonal sigma daily weekly tails memory "
        "anchor shift_sigmas shift_rows largest_nudge",
    ),
    Part("scales-prior", ScalesPrior, "warp level size scales groups covariances"),
    Part("rank-warp", RankWarp, "knots scores limits"),
    Part("cycles", Cycles, "frequencies weights limits"),
    Part("time-scales", TimeScales, "lengths periods"),
    Part("scales-state", ScalesState, "mean explained time"),
    Part(
        "mixture",
        Mixture,
        "weights offsets group spacing stillness is_mean max_hole in_bursts deepest",
    ),
    Part("totals", Totals, "columns mean gain dry boost drizzle dispersion doubt showers"),
    Part("warp", Warp, "side edge scaler"),
    Part("describer", WindowDescriber, "step neighbors peers period spans longest_gap"),
    NetworkPart("corrector", WindowCorrector, "dilations"),
    Part(
        "corrected-grid-model",
        CorrectedGridModel,
        "gaussian causal network describer second_opinion familiar",
    ),
    Part(
        "cell-describer", Describer, "step graphs closest days causal reach spans longest_gap lead"
    ),
    Part("second-opinion", SecondOpinion, "prior columns cells"),
    NetworkPart("cell-corrector", Corrector, "embedding_gain farthest"),
    Part("corrected-grid-state", CorrectedState, "gaussian recent"),
    Part("fields", Fields, "levels signs totals time"),
    NetworkPart("sad", SaD, "judge_channels embedding_channels"),
    NetworkPart("users-imputation-module", ImputationAdapter),
    Part("table-state", TableState, "clock checks last grid prior"),
    Part("checker-state", CheckerState, "streak flat recent shifts"),
    Part("recent-rows", RecentRows, "x seen day clock"),
    Part("grid-state", WindowedState, "last gaussian recent network"),
    Part("autoregression-state", FilterState, "mean missing precision level bias"),
    Part("dynimts-state", DynIMTSState, "sensors decoder graph last time"),
    Part("reading", Reading, "value time"),
)


def identity_of(model: TableModel) -> str:
    """What a stream's state names its model by. It is saved, so no later format can change it."""
    model.identity = model.identity or IMPUTER_SCHEMA.archive("model", model).checksum()
    return model.identity
