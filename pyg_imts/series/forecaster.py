"""The estimator that forecasts a table."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from pyg_imts.data.columns import Columns, select
from pyg_imts.limits import check_size
from pyg_imts.parallel import single_threaded
from pyg_imts.series.forecasting import requests
from pyg_imts.series.forecasting.fit import FittedForecaster, fit_forecast
from pyg_imts.series.forecasting.forecast_model import Times
from pyg_imts.series.forecasting.saved import FORECASTER_SCHEMA
from pyg_imts.series.forecasting.settings import NETWORKS, ForecasterSettings, horizon_rows
from pyg_imts.series.series_estimator import SeriesEstimator, coverages_of
from pyg_imts.series.unfitted import trusted_columns, unfitted_table_model
from pyg_imts.tables.pace import Pace
from pyg_imts.tables.sensor_graph import SensorGraph, graph_arrays
from pyg_imts.tables.stacked import StackedTable
from pyg_imts.tables.timed_rows import TimedRows, places_of
from pyg_imts.training.budget import Budget
from pyg_imts.training.devices import own_torch_modes


class Forecaster(SeriesEstimator[FittedForecaster]):
    """Forecasts a multivariate time series that has gaps, or rows at uneven times.

    It takes every form of table that `Imputer` does, and answers in that form.

    Args:
        horizon: How far ahead: a whole number of rows, or a duration such as `"6h"`. Where the
            times are plain numbers, a float is a stretch of those.
        model: `"auto"` (a linear forecast and a correcting network), `"gaussian"` (the former
            alone), `"dynimts"`, or the class of your own `torch.nn.Module`.
        covariates: Columns, sensors or variables that are known in the future, and not forecast.
            A table then ends with rows that hold only those. They are always `trusted`.
        statistic: `"auto"` forecasts the means of amounts, so that they add up, and the medians of
            the rest. `"median"` and `"mean"` apply to all columns.

    The other arguments are the `Imputer`'s.

    Attributes:
        model_: The model in use, which for a short table is the linear one.
        horizon_: The horizon in rows.
        season_: The stretch of time that the last season's forecast looks back, or `None`.
        validation_: By column and step, the error on held-out rows beside the naive forecasts'.
        kinds_: Each column's kind: continuous, angle, counter, amount, integer or category.
    """

    _kind, _schema, _networks = "forecaster", FORECASTER_SCHEMA, NETWORKS

    def __init__(
        self,
        horizon: Any = 12,
        model: str | type = "auto",
        *,
        max_time: float | None = None,
        model_params: Mapping[str, Any] | None = None,
        covariates: Collection[Hashable] = (),
        trusted: Collection[Hashable] | bool = (),
        bounds: Any = None,
        statistic: str = "auto",
        angles: Collection[Hashable] | str = "auto",
        counters: Collection[Hashable] | str = "auto",
        amounts: Collection[Hashable] | str = "auto",
        categories: Collection[Hashable] | str = "auto",
        record: Hashable = None,
        time: Hashable = None,
        sensor: Hashable = None,
        device: str = "auto",
        random_state: int | None = 0,
        verbose: bool | None = None,
        checkpoint: str | Path | None = None,
        callbacks: Sequence[Any] = (),
        logger: Any = None,
    ) -> None:
        self.horizon = horizon
        self.model = model
        self.max_time = max_time
        self.model_params = model_params
        self.covariates = covariates
        self.trusted = trusted
        self.bounds = bounds
        self.statistic = statistic
        self.angles = angles
        self.counters = counters
        self.amounts = amounts
        self.categories = categories
        self.record = record
        self.time = time
        self.sensor = sensor
        self.device = device
        self.random_state = random_state
        self.verbose = verbose
        self.checkpoint = checkpoint
        self.callbacks = callbacks
        self.logger = logger

    @own_torch_modes()
    def fit(self, X: Any, y: None = None, *, positions: Any = None, edges: Any = None) -> Self:
        """Learn from the table `X`. `edges` or `positions` give a known graph of its sensors."""
        settings = ForecasterSettings.parse(self.model, self.model_params)
        params = self.get_params(deep=False)
        budget = Budget.of(params)
        table = self._read_to_fit(X)
        labels = table.frame.columns.tolist()
        graph = SensorGraph.of(table, Columns(labels), positions, edges)
        options = params | {"max_gap": None, "trusted": self._trusted(labels)}
        model, rows = unfitted_table_model(table, True, options, graph)
        pace = Pace.fit(rows, model.timeline)
        horizon = horizon_rows(self.horizon, pace, table.as_times(np.zeros(0)))
        threads = nullcontext() if settings.reads_windows else single_threaded()
        with budget.fitting(params, [*rows, *graph_arrays(graph)]) as rng, threads:
            rows = rows._replace(values=model.kinds.encode(rows.values))
            self.fitted_ = fit_forecast(model, rows, pace, horizon, settings, graph, budget, rng)
        return self

    def predict(self, X: Any, at: Any = None, horizon: Any = None) -> Any:
        """The next `horizon` rows of each record of `X`, in the same form.

        `at` asks for other times within the horizon: the same for all records, a list of them for
        each record, or `(record, time)` pairs as a `MultiIndex`. Or `horizon` asks for fewer rows.
        """
        return self._after(X, at, horizon, [])[0]

    def intervals(
        self, X: Any, coverage: float | Sequence[float] = 0.9, at: Any = None, horizon: Any = None
    ) -> tuple[Any, Any]:
        """Lower and upper tables that hold a future reading with probability `coverage`.

        For several probabilities, each of the two is a list of tables, from one pass of the model.
        """
        return self.predict_with_intervals(X, coverage, at, horizon)[1:]

    def predict_with_intervals(
        self, X: Any, coverage: float | Sequence[float] = 0.9, at: Any = None, horizon: Any = None
    ) -> tuple[Any, Any, Any]:
        """The results of `predict` and of `intervals`, from one pass of the model."""
        return _with_ends(self._after(X, at, horizon, coverages_of(coverage)), coverage)

    def backtest(
        self,
        X: Any,
        start: Any = None,
        stride: int = 1,
        coverage: float | Sequence[float] | None = None,
    ) -> Any:
        """What `predict` would have given at each row of `X`, without fitting again.

        Args:
            X: A table that goes on after the one in `fit`, if the errors are to be honest.
            start: The time of the first origin. Earlier rows serve only as history.
            stride: The rows from one origin to the next.
            coverage: Also give the lower and upper ends of such intervals.

        Returns:
            A frame indexed by `origin` and `time`, after `record` if there are several.
        """
        table, rows = self._rows(X)
        origin = requests.rolling_origins(self._fitted.model, table, rows, start, stride)
        check_size(
            len(origin) * self.horizon_, rows.values.shape[1], "The back-test", "; raise 'stride'"
        )
        times = self._fitted.model.next_times(rows.clocks[origin])
        coverages = [] if coverage is None else coverages_of(coverage)
        results = self._forecast(table, rows, origin, times, coverages)
        origin = origin[times.owner]
        levels = {"origin": rows.clocks[origin, 0], "time": times.clocks[:, 0]}
        index = {name: table.as_times(seconds) for name, seconds in levels.items()}
        if len(table) > 1:
            ids = table.ids if table.carried_ids is None else table.carried_ids
            index = {"record": ids[table.owner[table.order][origin]], **index}
        labels = pd.MultiIndex.from_arrays(list(index.values()), names=list(index))
        frames = [table.as_frame(values).set_axis(labels) for values in results]
        return frames[0] if coverage is None else _with_ends(frames, coverage)

    @property
    def horizon_(self) -> int:
        return self._fitted.model.horizon

    @property
    def season_(self) -> pd.Timedelta | float | None:
        timeline = self._fitted.table_model.timeline
        for period in self._fitted.model.predictor.describer.periods[:1] * timeline.step:
            return (
                float(period) if timeline.kind == "numbers" else pd.Timedelta(round(period, 3), "s")
            )
        return None

    @property
    def validation_(self) -> pd.DataFrame:
        kept = np.flatnonzero(~self._fitted.model.signals.is_known[: self.n_features_in_])
        columns = self._fitted.table_model.given.index[kept].repeat(self.horizon_)
        levels = [columns.get_level_values(level) for level in range(columns.nlevels)]
        names = {1: ["column"], 2: ["sensor", "variable"]}.get(len(levels), [None] * len(levels))
        steps = np.tile(np.arange(1, self.horizon_ + 1), len(kept))
        index = pd.MultiIndex.from_arrays([*levels, steps], names=[*names, "step"])
        scores = self._fitted.validation
        return pd.DataFrame({name: each.T[kept].ravel() for name, each in scores.items()}, index)

    def _trusted(self, labels: list[Hashable]) -> list[Hashable] | bool:
        """A planned value is no fault, and checking one would read the later readings beside it."""
        chosen = select(labels, self.covariates, "covariates")
        chosen |= trusted_columns(labels, self.trusted)
        return bool(chosen.all()) or [labels[column] for column in np.flatnonzero(chosen)]

    def _after(self, X: Any, at: Any, horizon: Any, coverages: list[float]) -> list[Any]:
        model, (table, rows) = self._fitted.model, self._rows(X)
        origin = requests.last_origins(model, table, rows)
        check_size(len(origin) * model.horizon, rows.values.shape[1], "The forecast")
        times, index = requests.times_asked(model, table, rows, origin, at, horizon)
        results = self._forecast(table, rows, origin, times, coverages)
        return [table.continued(times.owner, index, values) for values in results]

    @own_torch_modes()
    def _forecast(
        self,
        table: StackedTable,
        rows: TimedRows,
        origin: np.ndarray,
        times: Times,
        coverages: list[float],
    ) -> list[np.ndarray]:
        """Laid out as the columns of `table`."""
        model, fitted = self._fitted.model, self._fitted.table_model
        network = model.predictor.network
        with self._on_device([network] if network else []), single_threaded():
            results = model.forecast(fitted.usable(rows)[0], origin, times, coverages)
        return [values[:, places_of(table, fitted.given)] for values in results]


def _with_ends(tables: list[Any], coverage: float | Sequence[float]) -> tuple[Any, Any, Any]:
    if np.ndim(coverage):
        return tables[0], tables[1::2], tables[2::2]
    return tables[0], tables[1], tables[2]
