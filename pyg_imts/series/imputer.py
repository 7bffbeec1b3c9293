"""The estimator that fills a table."""

import warnings
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import TransformerMixin

from pyg_imts.data.columns import Columns
from pyg_imts.parallel import single_threaded
from pyg_imts.series.blocks import check_records, fill_records
from pyg_imts.series.checking import NAMES
from pyg_imts.series.fill import Fill
from pyg_imts.series.fit_table_model import FittedImputer, fit_table_model
from pyg_imts.series.saved import IMPUTER_SCHEMA, identity_of
from pyg_imts.series.series_estimator import SeriesEstimator, coverages_of
from pyg_imts.series.settings import NETWORKS, ImputerSettings
from pyg_imts.series.stream import Stream
from pyg_imts.series.unfitted import unfitted_table_model
from pyg_imts.tables.forms.frames import is_arrow_frame
from pyg_imts.tables.sensor_graph import SensorGraph, graph_arrays
from pyg_imts.tables.stacked import StackedTable
from pyg_imts.tables.timed_rows import as_given, in_given_order
from pyg_imts.training.budget import Budget
from pyg_imts.training.devices import generator, own_torch_modes


# scikit-learn's own wrapper would rename columns by position, and ours are matched by name.
class Imputer(TransformerMixin, SeriesEstimator[FittedImputer], auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Fills the gaps of a multivariate time series, leaving every reading as it is.

    It also finds faulty readings, which `flag` shows, and neither learns from nor leans on them.

    A table is a frame with times as rows and sensors, or `(sensor, variable)` pairs, as columns;
    a long frame or an event table; an array `[T, N]` or `[T, N, F]`; a `SensorData`; or a list or
    a data set of such records. NaN means missing.

    Args:
        model: `"auto"` (a Gaussian graph model and a correcting network), `"gaussian"`,
            `"dynimts"`, `"sad"`, or the class of your own `torch.nn.Module`.
        causal: Let no fill read a later row. `"dynimts"` is always causal.
        max_time: Seconds that `fit` may take. By default training ends by itself, repeatably.
        model_params: Settings of the model and of its training.
        max_gap: Leave longer gaps empty: a duration such as `"6h"`, or a number of usual steps.
        bounds: `(low, high)` for all fills, or a dict of those by column, sensor or variable.
        device: Where the network trains and fills. `"auto"` takes a CUDA device if there is one.
        random_state: Seeds the fit and the samples.
        verbose: Show a progress bar. By default, only in a terminal.
        covariates: Columns, sensors or variables that inform the fills but are not filled.
        angles: Those that hold degrees, such as wind direction. `"auto"` takes the ones that fill
            a circle and wrap around it.
        checkpoint: A file for the progress of training. The same fit, run again, resumes from it.
        callbacks: Lightning callbacks, for the training of each network.
        logger: A Lightning logger, or a list of them.
        record: The id column of a long frame, whose records are filled apart.
        time: The time column. By default, the index.
        sensor: For one row a reading, the column that names the sensor or variable.
        counters: As `angles`, those that only rise until they are reset, such as a meter.
        amounts: Likewise those that are added up, such as rain.
        categories: Likewise those that hold states or codes, as numbers or as text.
        statistic: `"auto"` fills amounts with means, so that they add up, and the rest with
            medians. `"median"` and `"mean"` apply to all columns.
        trusted: Columns, sensors or variables whose readings are never flagged, or `True` for all.
        repair: Replace the flagged readings too, as if they were gaps.

    Attributes:
        model_: The model in use, which for a short table is a simpler one.
        validation_: For each column, the error on hidden readings beside interpolation's.
        gap_validation_: The same by the length of the gap, in standard deviations.
        kinds_: Each column's kind: continuous, angle, counter, amount, integer or category.
        angles_: The columns that are treated as angles.
        graph_: The learned graph. Row `i`, column `j` is how much sensor `i` relies on `j`.
    """

    _kind, _schema, _networks = "model", IMPUTER_SCHEMA, NETWORKS

    def __init__(
        self,
        model: str | type = "auto",
        causal: bool = False,
        max_time: float | None = None,
        model_params: Mapping[str, Any] | None = None,
        max_gap: Any = None,
        bounds: Any = None,
        device: str = "auto",
        random_state: int | None = 0,
        verbose: bool | None = None,
        covariates: Collection[Hashable] = (),
        angles: Collection[Hashable] | str = "auto",
        checkpoint: str | Path | None = None,
        callbacks: Sequence[Any] = (),
        logger: Any = None,
        record: Hashable = None,
        time: Hashable = None,
        sensor: Hashable = None,
        counters: Collection[Hashable] | str = "auto",
        amounts: Collection[Hashable] | str = "auto",
        categories: Collection[Hashable] | str = "auto",
        statistic: str = "auto",
        trusted: Collection[Hashable] | bool = (),
        repair: bool = False,
    ) -> None:
        self.model = model
        self.causal = causal
        self.max_time = max_time
        self.model_params = model_params
        self.max_gap = max_gap
        self.bounds = bounds
        self.device = device
        self.random_state = random_state
        self.verbose = verbose
        self.covariates = covariates
        self.angles = angles
        self.checkpoint = checkpoint
        self.callbacks = callbacks
        self.logger = logger
        self.record = record
        self.time = time
        self.sensor = sensor
        self.counters = counters
        self.amounts = amounts
        self.categories = categories
        self.statistic = statistic
        self.trusted = trusted
        self.repair = repair

    @own_torch_modes()
    def fit(self, X: Any, y: None = None, *, positions: Any = None, edges: Any = None) -> Self:
        """Learn from the table `X`.

        `edges` between the sensors, or their `positions`, are a known graph for the model. They
        also let a column with no readings be rebuilt from the sensors around it.
        """
        settings = ImputerSettings.parse(self.model, self.model_params, self.causal)
        params = self.get_params(deep=False)
        budget = Budget.of(params)
        table = self._read_to_fit(X)
        graph = SensorGraph.of(table, Columns(table.frame.columns.tolist()), positions, edges)
        model, rows = unfitted_table_model(table, settings.causal, params, graph)
        checker, model.checker = model.checker, None  # These rows have passed it.
        with budget.fitting(params, [*rows, *graph_arrays(graph)]) as rng:
            fitted = fit_table_model(model, rows, settings, graph, budget, rng)
        fitted.table_model.checker = checker
        self.fitted_ = fitted._replace(has_names=table.form.has_names)
        return self

    @own_torch_modes()
    def fit_checks(self, X: Any) -> Self:
        """Learn only what `flag` and `anomaly_scores` need, which is quick. Fills interpolate."""
        table = self._read_to_fit(X)
        model = unfitted_table_model(table, bool(self.causal), self.get_params(deep=False), None)[0]
        model.fallback[model.modelled] = np.inf
        edges = np.zeros((2, 0), dtype=np.int64), np.zeros(0, dtype=np.float32)
        fitted = FittedImputer("interpolation", model, None, {}, *edges)
        self.fitted_ = fitted._replace(has_names=table.form.has_names)
        return self

    def transform(self, X: Any) -> Any:
        """`X` with its gaps filled, in the same form."""
        model = self._fitted.table_model
        (filled,) = self._complete(X, lambda fill: [model.fills(fill)])
        return self._as_set(filled)

    def intervals(self, X: Any, coverage: float | Sequence[float] = 0.9) -> tuple[Any, Any]:
        """Lower and upper tables that hold a missing value with probability `coverage`.

        For several probabilities, each of the two is a list of tables, from one pass of the model.
        """
        ends = [self._ends(each) for each in coverages_of(coverage)]
        tables = self._complete(X, lambda fill: (end for each in ends for end in each(fill)))
        return (tables[::2], tables[1::2]) if np.ndim(coverage) else (tables[0], tables[1])

    def transform_with_intervals(self, X: Any, coverage: float = 0.9) -> tuple[Any, Any, Any]:
        """The results of `transform` and of `intervals`, from one pass of the model."""
        model, ends = self._fitted.table_model, self._ends(*coverages_of(coverage))
        filled, lower, upper = self._complete(X, lambda fill: [model.fills(fill), *ends(fill)])
        return self._as_set(filled), lower, upper

    def sample(self, X: Any, n: int = 20) -> list[Any]:
        """`n` plausible completions of `X`, whose errors are correlated in time and by sensor."""
        if n < 1:
            raise ValueError(f"Expected 'n' of at least 1, got {n}")
        model, calibration = self._fitted.table_model, self._fitted.uncertainty()
        rng = generator(self.random_state)
        return self._complete(X, lambda fill: calibration.samples(model, fill, n, rng))

    def flag(self, X: Any) -> Any:
        """`X` with `"spike"`, `"stuck"`, `"dead"` or `"shift"` for each faulty reading.

        All other cells are missing.
        """
        table, flags = self._check(X, scored=False)
        return table.restore_marks(flags, NAMES)

    def anomaly_scores(self, X: Any) -> Any:
        """`X` with a measure of how odd each reading is, and NaN in its gaps.

        A flagged reading scores one or more. So does one in a stretch that stays away from what
        the model expects, which may be a real change rather than a sensor's fault.
        """
        table, scores = self._check(X, scored=True)
        return table.restore_marks(scores)

    def set_output(self, *, transform: str | None = None) -> Self:
        """With `"pandas"`, an array `[T, N]` gives a frame too. A frame always gives a frame."""
        if transform not in (None, "default", "pandas"):
            raise ValueError(f"Expected 'transform' to be 'default' or 'pandas', got {transform!r}")
        if transform is not None:
            self._sklearn_output_config = {"transform": transform}  # `clone` copies this name.
        return self

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        names = self._fitted.table_model.given.labels
        if not self._fitted.has_names:
            names = [f"x{column}" for column in range(len(names))]
        if input_features is not None:
            if len(input_features) != len(names):
                raise ValueError(f"input_features should have length equal to {len(names)}")
            if hasattr(self, "feature_names_in_") and list(input_features) != names:
                raise ValueError("input_features is not equal to feature_names_in_")
            names = list(input_features)
        return np.fromiter(names, object)

    def stream(self, state: str | Path | None = None) -> Stream:
        """A stream of a causal imputer: new, or resumed from the file that `Stream.save` wrote."""
        model = self._fitted.table_model
        if not model.causal:
            raise ValueError("A stream needs a model fitted with causal=True (--causal)")
        stream = Stream(model, bool(self.repair))
        return stream if state is None else stream.resumed(state)

    def save(self, path: str | Path) -> None:
        """Write the fitted imputer as one safetensors file, for `load`."""
        if self._fitted.table_model.causal:
            identity_of(self._fitted.table_model)
        super().save(path)

    @property
    def has_checks_(self) -> bool:
        """Whether it can `flag`, which a model that was saved in format 1 or 2 cannot."""
        return self._fitted.table_model.checker is not None

    @property
    def feature_names_in_(self) -> np.ndarray:
        labels = self._fitted.table_model.given.labels
        if not all(isinstance(label, str) for label in labels):
            raise AttributeError("The columns in fit were not all named by text")
        return np.array(labels, dtype=object)

    @property
    def angles_(self) -> list[Hashable]:
        return [label for label, kind in self.kinds_.items() if kind == "angle"]

    @property
    def validation_(self) -> pd.DataFrame:
        return pd.DataFrame(self._fitted.validation, self._fitted.table_model.given.index)

    @property
    def gap_validation_(self) -> pd.DataFrame:
        """A row holds the gaps from its `steps` to twice that. Empty for a format 1 model."""
        return pd.DataFrame(self._fitted.gap_validation or {"steps": np.zeros(0)}).set_index(
            "steps"
        )

    @property
    def graph_(self) -> pd.DataFrame:
        model = self._fitted.table_model
        sensors, node = pd.Index(model.given.sensors), model.columns.node
        sensor = np.arange(len(model.columns.sensors))
        sensor[node] = node[model.kinds.sources(self.n_features_in_)]  # Added ones have no name.
        matrix = np.zeros((len(sensors), len(sensors)))
        np.add.at(matrix, tuple(sensor[self._fitted.edge_index[::-1]]), self._fitted.edge_weight)
        return pd.DataFrame(matrix, sensors.rename("target"), sensors.rename("source"))

    def _check_step(self, spacings: np.ndarray) -> None:
        self._fitted.table_model.check_step(spacings)

    @own_torch_modes()
    @single_threaded()
    def _check(self, X: Any, scored: bool) -> tuple[StackedTable, np.ndarray]:
        """The table, and its flags or scores laid out as its frame."""
        model = self._fitted.table_model.checking()
        table, rows = self._rows(X)
        flags, scores = check_records(model, rows, scored)
        if scores is not None:
            scores = np.where(np.isnan(rows.values), np.nan, np.maximum(scores, flags > 0))
        return table, in_given_order(flags if scores is None else scores, table, model.given)

    def _as_set(self, filled: Any) -> Any:
        """In the form that `set_output` asks for."""
        own = getattr(self, "_sklearn_output_config", {})
        wanted = own.get("transform", get_config()["transform_output"])
        if wanted == "pandas" and isinstance(filled, np.ndarray) and filled.ndim == 2:
            return pd.DataFrame(filled, columns=self.get_feature_names_out())
        return filled.to_pandas() if wanted == "pandas" and is_arrow_frame(filled) else filled

    def _ends(self, coverage: float) -> Callable[[Fill], list[np.ndarray]]:
        model, calibration = self._fitted.table_model, self._fitted.uncertainty()
        return lambda fill: calibration.intervals(model, fill, coverage)

    @own_torch_modes()
    def _complete(self, X: Any, answers: Callable[[Fill], Iterable[np.ndarray]]) -> list[Any]:
        """Copies of `X`, each with its gaps taken from one of the `answers`."""
        table, rows = self._rows(X)
        results: list[np.ndarray] = []
        model, start = self._fitted.table_model, 0
        model = model.repairing() if self.repair else model
        # Only a network without the prior beside it gains from several threads for each operator.
        threads = nullcontext() if model.networks and not model.prior else single_threaded()
        with self._on_device(model.networks), threads:
            for fill, kept in fill_records(model, rows):
                block = slice(start, start := start + len(fill.estimate[kept]))
                is_open = np.isnan(rows.values[block]) | model.replaced(fill)[kept]
                for number, values in enumerate(answers(fill)):
                    if number == len(results):
                        results.append(rows.values.copy())
                    np.copyto(results[number][block], values[kept], where=is_open)
        self._warn_of_empty_columns(table, results[0])
        return [as_given(values, table, model.given) for values in results]

    def _warn_of_empty_columns(self, table: StackedTable, values: np.ndarray) -> None:
        model = self._fitted.table_model
        unknown = model.scaler.mean.isnan().numpy()[: values.shape[1]] & np.isnan(values).all(0)
        present = set(table.frame if table.form.has_names else model.given.labels)
        empty = [repr(label) for label in model.given.index[unknown].tolist() if label in present]
        if empty:
            warnings.warn(
                f"No readings in {', '.join(empty)}: left empty. Positions or edges that tie such "
                "a sensor to others let it be rebuilt.",
                stacklevel=4,
            )
