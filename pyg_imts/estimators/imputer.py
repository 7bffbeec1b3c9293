"""The estimator that fills a table."""

import math
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from pyg_imts.data.records import Records, Rows
from pyg_imts.estimators import archive
from pyg_imts.estimators.fit_pipeline import Fitted, fit_pipeline, unfitted_pipeline
from pyg_imts.estimators.pipeline import Fill, keep_readings
from pyg_imts.estimators.recipes import Recipe
from pyg_imts.estimators.stream import Stream
from pyg_imts.estimators.uncertainty import Calibration
from pyg_imts.training.budget import Budget
from pyg_imts.training.devices import generator, resolve_device, seeded


class Imputer(TransformerMixin, BaseEstimator):
    """Fills the gaps of a multivariate time series, leaving every reading as it is.

    A table is a frame with times as rows and sensors, or `(sensor, variable)` pairs, as columns;
    an array `[T, N]` or `[T, N, F]`; or a list of such records. NaN means missing.

    Args:
        model: `"auto"` (a Gaussian graph model and a correcting network), `"gaussian"`,
            `"dynimts"` or `"sad"`.
        causal: Let no fill read a later row. `"dynimts"` is always causal.
        max_time: Seconds that `fit` may take. By default training ends by itself, repeatably.
        model_params: Settings of the model and of its training.
        max_gap: Leave longer gaps empty: a duration such as `"6h"`, or a number of usual steps.
        bounds: `(low, high)` for all fills, or a dict of those by column, sensor or variable.
        device: Where the network trains. `"auto"` takes a CUDA device if there is one.
        random_state: Seeds the fit and the samples.
        verbose: Show a progress bar. By default, only in a terminal.

    Attributes:
        model_: The model in use, which for a short table is a simpler one.
        validation_: For each column, the error on hidden readings beside interpolation's.
        graph_: The learned graph. Row `i`, column `j` is how much sensor `i` relies on `j`.
    """

    def __init__(
        self,
        model: str = "auto",
        causal: bool = False,
        max_time: float | None = None,
        model_params: Mapping[str, Any] | None = None,
        max_gap: Any = None,
        bounds: Any = None,
        device: str = "auto",
        random_state: int | None = 0,
        verbose: bool | None = None,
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

    def fit(self, X: Any, y: None = None, *, positions: Any = None, edges: Any = None) -> Self:
        """Learn from the table `X`.

        `positions` (a frame of coordinates by sensor) or `edges` (pairs of sensors, with optional
        weights) let a column with no readings be rebuilt from the sensors around it.
        """
        recipe = Recipe.parse(self.model, self.model_params)
        if self.causal and self.model == "sad":
            raise ValueError(
                "SaD reads later rows, so it cannot be causal; use 'auto' or 'dynimts'"
            )
        seconds = math.inf if self.max_time is None else self.max_time
        budget = Budget(resolve_device(self.device), seconds, self.verbose)
        causal = bool(self.causal) or self.model == "dynimts"
        pipeline, rows = unfitted_pipeline(
            Records(X), causal, self.max_gap, self.bounds, positions, edges
        )
        rng = generator(self.random_state)
        with seeded(int(rng.integers(2**32)), budget.device), torch.enable_grad():
            self.fitted_ = fit_pipeline(pipeline, rows, recipe, budget, rng)
        return self

    def transform(self, X: Any) -> Any:
        """`X` with its gaps filled, in the same form."""
        records, rows, fill = self._fill(X)
        values = self._fitted.pipeline.values(fill)
        self._warn_of_empty_columns(records, rows, values)
        return self._restore(records, rows, values)

    def intervals(self, X: Any, coverage: float = 0.9) -> tuple[Any, Any]:
        """Lower and upper tables that hold a missing value with probability `coverage`."""
        if not 0 < coverage < 1:
            raise ValueError(f"Expected 'coverage' between 0 and 1, got {coverage}")
        records, rows, fill = self._fill(X)
        lower, upper = self._calibration.intervals(self._fitted.pipeline, fill, coverage)
        return self._restore(records, rows, lower), self._restore(records, rows, upper)

    def sample(self, X: Any, n: int = 20) -> list[Any]:
        """`n` plausible completions of `X`, whose errors are correlated in time and by sensor."""
        if n < 1:
            raise ValueError(f"Expected 'n' of at least 1, got {n}")
        records, rows, fill = self._fill(X)
        draws = self._calibration.samples(
            self._fitted.pipeline, fill, n, generator(self.random_state)
        )
        return [self._restore(records, rows, draw) for draw in draws]

    def stream(self, state: str | Path | None = None) -> Stream:
        """A stream of a causal imputer: new, or resumed from the file that `Stream.save` wrote."""
        pipeline = self._fitted.pipeline
        if not pipeline.causal:
            raise ValueError("A stream needs a model fitted with causal=True (--causal)")
        return Stream(pipeline) if state is None else Stream.resume(pipeline, state)

    def save(self, path: str | Path) -> None:
        """Write the fitted imputer as one safetensors file, for `load`."""
        archive.save_estimator(path, "model", self, self._fitted._asdict())

    @property
    def model_(self) -> str:
        return self._fitted.model

    @property
    def validation_(self) -> pd.DataFrame:
        return pd.DataFrame(self._fitted.validation, self._fitted.pipeline.columns.index)

    @property
    def graph_(self) -> pd.DataFrame:
        sensors = pd.Index(self._fitted.pipeline.columns.sensors)
        matrix = np.zeros((len(sensors), len(sensors)))
        np.add.at(matrix, tuple(self._fitted.edge_index[::-1]), self._fitted.edge_weight)
        return pd.DataFrame(matrix, sensors.rename("target"), sensors.rename("source"))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    @property
    def _fitted(self) -> Fitted:
        check_is_fitted(self, "fitted_")
        return self.fitted_

    @property
    def _calibration(self) -> Calibration:
        if self._fitted.calibration is None:
            raise ValueError("The table given to fit had too few readings to measure uncertainty")
        return self._fitted.calibration

    def _fill(self, X: Any) -> tuple[Records, Rows, Fill]:
        pipeline, records = self._fitted.pipeline, Records(X)
        rows = records.rows(pipeline.columns, pipeline.timeline)
        return records, rows, pipeline.run(rows)[0]

    def _restore(self, records: Records, rows: Rows, values: np.ndarray) -> Any:
        return records.restore(keep_readings(rows, values), self._fitted.pipeline.columns)

    def _warn_of_empty_columns(self, records: Records, rows: Rows, values: np.ndarray) -> None:
        pipeline = self._fitted.pipeline
        unknown = pipeline.scaler.mean.isnan().numpy() & np.isnan(keep_readings(rows, values)).all(
            0
        )
        present = set(records.labels())
        empty = [
            repr(label) for label in pipeline.columns.index[unknown].tolist() if label in present
        ]
        if empty:
            warnings.warn(
                f"No readings in {', '.join(empty)}: left empty. Positions or edges that tie such "
                "a sensor to others let it be rebuilt.",
                stacklevel=4,
            )
