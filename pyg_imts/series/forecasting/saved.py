"""The saved form of a fitted Forecaster."""

from pyg_imts.models.lead_corrector import LeadCorrector
from pyg_imts.saving.schema import NetworkPart, Part, Schema
from pyg_imts.series.forecasting.blend import GuessWeights
from pyg_imts.series.forecasting.describer import LeadDescriber
from pyg_imts.series.forecasting.fit import FittedForecaster
from pyg_imts.series.forecasting.forecast_model import ForecastModel
from pyg_imts.series.forecasting.linear import LinearForecast
from pyg_imts.series.forecasting.predictor import Predictor
from pyg_imts.series.forecasting.signals import Signals
from pyg_imts.series.forecasting.spread import Spread
from pyg_imts.series.forecasting.windowed import WindowedPredictor
from pyg_imts.series.saved import IMPUTER_SCHEMA
from pyg_imts.tables.pace import Pace

FORECASTER_SCHEMA = Schema(
    *IMPUTER_SCHEMA.parts,
    Part("forecaster", FittedForecaster, "model_name model validation"),
    Part("forecast-model", ForecastModel, "signals pace horizon predictor blend spread"),
    Part("signals", Signals, "table mean scale"),
    Part("pace", Pace, "step months day timetable is_local"),
    Part("predictor", Predictor, "describer linear network"),
    Part(
        "windowed-predictor",
        WindowedPredictor,
        "describer linear network nodes modelled is_known past use_prior",
    ),
    Part(
        "lead-describer",
        LeadDescriber,
        "level unit jitter usual_waits extent spans periods repeats neighbors signs slopes drivers "
        "reads_row patience most_unrest",
    ),
    Part("linear-forecast", LinearForecast, "knots weights familiar limits strange wariness"),
    NetworkPart("lead-corrector", LeadCorrector, "embedding_gain farthest"),
    Part("forecast-blend", GuessWeights, "steps weights offsets"),
    Part("forecast-spread", Spread, "weights limits coverages ends gains caution zeros"),
)
