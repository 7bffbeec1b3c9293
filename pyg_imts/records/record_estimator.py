"""What the Classifier and the Regressor share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import TransformerMixin

from pyg_imts.estimator import Estimator
from pyg_imts.records.ensemble import Judgement
from pyg_imts.records.examples import Examples
from pyg_imts.records.fit_ensemble import HeldOut, fit_ensemble
from pyg_imts.records.fitted import Fitted, OutcomeT, Validation
from pyg_imts.records.folds import Folds
from pyg_imts.records.online import last_moments, moments_at, training_moments
from pyg_imts.records.saved import RECORDS_SCHEMA
from pyg_imts.records.settings import NETWORKS, RecordSettings
from pyg_imts.records.tasks import Task
from pyg_imts.tables.per_record import align, by_record
from pyg_imts.tables.per_time import labels_by_time, moment_rows, over_time
from pyg_imts.tables.record_encoder import RecordEncoder
from pyg_imts.tables.sensor_graph import SensorGraph, edge_list, graph_arrays
from pyg_imts.tables.stacked import StackedTable
from pyg_imts.training.budget import Budget
from pyg_imts.training.devices import own_torch_modes


class RecordEstimator(TransformerMixin, Estimator[Fitted[OutcomeT]], Generic[OutcomeT], ABC):
    """Fits the ensemble. A subclass turns labels into a task, and scores into answers."""

    _schema, _networks = RECORDS_SCHEMA, NETWORKS

    def __init__(
        self,
        model: str | type = "auto",
        static: Sequence[Hashable] = (),
        record: Hashable = None,
        time: Hashable = None,
        max_time: float | None = None,
        model_params: Mapping[str, Any] | None = None,
        device: str = "auto",
        random_state: int | None = 0,
        verbose: bool | None = None,
        checkpoint: str | Path | None = None,
        callbacks: Sequence[Any] = (),
        logger: Any = None,
        sensor: Hashable = None,
        online: bool = False,
    ) -> None:
        self.model = model
        self.static = static
        self.record = record
        self.time = time
        self.max_time = max_time
        self.model_params = model_params
        self.device = device
        self.random_state = random_state
        self.verbose = verbose
        self.checkpoint = checkpoint
        self.callbacks = callbacks
        self.logger = logger
        self.sensor = sensor
        self.online = online

    @own_torch_modes()
    def fit(
        self, X: Any, y: Any = None, *, groups: Any = None, positions: Any = None, edges: Any = None
    ) -> Self:
        """Learn from the records `X`. Those with the same `groups` are held out together.

        `y` may be left out if the records carry their labels, as those of a data set do. With
        `online`, it may hold a label for each time. `edges` between the sensors, or their
        `positions`, are a known graph for the network.
        """
        settings = RecordSettings.parse(self.model, self.model_params, self.online)
        params = self.get_params(deep=False)
        budget = Budget.of(params)
        static = [self.static] if isinstance(self.static, str) else self.static
        table = self._read(X, [] if static is None else list(static))
        if table.form.is_frame and not table.is_long and len(table) == 1:
            raise ValueError("For a long frame, name its column of ids with 'record'")
        rows, labels = self._labelled(table, y)
        task = self._task(labels)
        if groups is not None:
            groups = pd.factorize(align(table, groups, "group"))[0]
        encoder = RecordEncoder.fit(table, self.online)
        records = encoder.encode(table)
        examples = Examples(records) if rows is None else moments_at(encoder, table, records, rows)
        matrix_width = table.form.matrix_width
        columns, known = encoder.sensors, None
        if graph := SensorGraph.of(table, columns, positions, edges):
            known = edge_list(graph.between(columns.node, columns.cells % columns.shape[1]))
        del table
        arrays = [part.numpy() for part in (records.x, records.time, records.static, task.y)]
        with budget.fitting(
            params, arrays + graph_arrays(graph) + ([] if groups is None else [groups])
        ):
            strata = task.strata(examples.owner, len(records.length))
            folds = Folds.stratified(
                strata, groups, settings.num_folds, int(torch.randint(2**31, ()))
            )
            if self.online:
                examples, task, folds = training_moments(examples, task, folds)
            ensemble, held = fit_ensemble(
                examples, encoder.duration, task, folds, settings, known, budget
            )
            outcome, validation = self._conclude(held)
        width = ensemble.judge(examples.take(torch.tensor([0])), embed=True).embedding.size(1)
        self.fitted_ = Fitted(encoder, ensemble, outcome, validation, width, matrix_width)
        return self

    @abstractmethod
    def _task(self, labels: np.ndarray) -> Task:
        """Check the labels, of records or of moments, and encode them."""

    @abstractmethod
    def _conclude(self, held: HeldOut[Any]) -> tuple[OutcomeT, Validation]:
        """Calibrate the parts' held-out scores, and score the result."""

    def transform(self, X: Any) -> Any:
        """An embedding of each record, `[records, width]`."""
        table, found = self._judge(X, embed=True)
        return by_record(table, found.embedding.double().numpy(), self.get_feature_names_out())

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([f"embedding{n}" for n in range(self._fitted.embedding_width)], object)

    @property
    def n_features_in_(self) -> int:
        """The number of sensors or, after a fit to `[records, T]`, of steps."""
        return self._fitted.matrix_width or len(self._fitted.encoder.sensors.labels)

    @property
    def validation_(self) -> pd.DataFrame:
        return pd.DataFrame(self._fitted.validation).T.rename_axis("part")

    def _read(self, X: Any, static: list[Hashable]) -> StackedTable:
        return StackedTable(X, self.record, self.time, self.sensor, static, as_records=True)

    def _labelled(self, table: StackedTable, y: Any) -> tuple[np.ndarray | None, np.ndarray]:
        """If online, the table's rows that end a labelled moment. Then a label for each example."""
        by_time = labels_by_time(table, y, self.time, self.sensor)
        if by_time is not None and self.online:
            return by_time
        if (
            by_time is not None
            and pd.Series(by_time[1]).groupby(table.owner[by_time[0]]).nunique().max() > 1
        ):
            raise ValueError(
                "A record has more than one label; give one for each record, "
                "or learn from a label for each time with online=True"
            )
        labels = self._record_labels(table, y)
        if not self.online:
            return None, labels
        rows = moment_rows(table)
        return rows, labels[table.owner[rows]]

    def _record_labels(self, table: StackedTable, y: Any) -> np.ndarray:
        if y is None and table.labels is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None")
        return align(table, table.labels if y is None else y, "label")

    def _read_new(self, X: Any) -> StackedTable:
        fitted, table = self._fitted, self._read(X, list(self._fitted.encoder.static))
        if fitted.matrix_width and table.form.matrix_width not in (None, fitted.matrix_width):
            raise ValueError(
                f"X has {table.form.matrix_width} features, but {type(self).__name__} is expecting "
                f"{fitted.matrix_width} features as input; give other lengths as [records, T, 1]"
            )
        return table

    @own_torch_modes()
    def _examples(self, table: StackedTable, rows: np.ndarray | None = None) -> Examples:
        """The records as they are, or as they stood at some `rows` of the table."""
        encoder = self._fitted.encoder
        records = encoder.encode(table)
        if rows is not None:
            return moments_at(encoder, table, records, rows)
        return (
            last_moments(records, table.form.is_padded) if encoder.is_online else Examples(records)
        )

    @own_torch_modes()
    def _judgement(self, examples: Examples, embed: bool = False) -> Judgement:
        ensemble = self._fitted.ensemble
        with self._on_device(ensemble.network.members if ensemble.network else ()):
            return ensemble.judge(examples, embed)

    def _judge(self, X: Any, embed: bool = False) -> tuple[StackedTable, Judgement]:
        table = self._read_new(X)
        return table, self._judgement(self._examples(table), embed)

    def _judge_labelled(self, X: Any, y: Any) -> tuple[Judgement, np.ndarray]:
        """For `score`: each record or, with a label for each time, each labelled moment."""
        table = self._read_new(X)
        by_time = (
            labels_by_time(table, y, self.time, self.sensor)
            if self._fitted.encoder.is_online
            else None
        )
        rows, labels = by_time or (None, np.ravel(self._record_labels(table, y)))
        return self._judgement(self._examples(table, rows)), labels

    def _over_time(self, X: Any, answer: Callable[[Judgement], np.ndarray], names: Any) -> Any:
        if not self._fitted.encoder.is_online:
            raise ValueError(
                f"This {type(self).__name__} learned from whole records, so it would misjudge "
                "their beginnings; fit it with online=True"
            )
        table = self._read_new(X)
        rows = moment_rows(table)
        if not len(rows):
            return over_time(table, rows, np.zeros((0, len(names))), names)
        return over_time(table, rows, answer(self._judgement(self._examples(table, rows))), names)
