"""What the Classifier and the Regressor share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import numpy as np
import pandas as pd
import torch
from sklearn.base import TransformerMixin

from pyg_imts.data import SensorRecord
from pyg_imts.data.columns import Columns, select
from pyg_imts.estimator import Estimator
from pyg_imts.records.ensemble import Judgement
from pyg_imts.records.examples import Examples
from pyg_imts.records.fit_ensemble import fit_ensemble
from pyg_imts.records.fitted import Fitted, OutcomeT, Validation
from pyg_imts.records.folds import Folds
from pyg_imts.records.guards.copies import merged_groups
from pyg_imts.records.guards.ranges import Ranges
from pyg_imts.records.guards.screening import copies_among, reject_giveaways, unwanted_serials
from pyg_imts.records.guards.traces import traces_of
from pyg_imts.records.influence import effects, rise_in_loss
from pyg_imts.records.online import last_moments, moments_at, training_moments
from pyg_imts.records.saved import RECORDS_SCHEMA
from pyg_imts.records.settings import NETWORKS, RecordSettings
from pyg_imts.records.tasks import Task
from pyg_imts.records.validation import CrossValidation
from pyg_imts.tables.per_record import align, by_record
from pyg_imts.tables.per_time import labels_by_time, moment_rows, over_time
from pyg_imts.tables.record_encoder import RecordEncoder, leave_out, static_columns
from pyg_imts.tables.sensor_graph import SensorGraph, edge_list, graph_arrays
from pyg_imts.tables.stacked import StackedTable
from pyg_imts.training.budget import Budget
from pyg_imts.training.devices import own_torch_modes

PartT = TypeVar("PartT")
_TOO_OLD = (
    "This model was saved by an earlier version, which kept too little for that; fit it again"
)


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
        ignore: Sequence[Hashable] = (),
        keep: Sequence[Hashable] = (),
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
        self.ignore = ignore
        self.keep = keep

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
        table = self._read(X, _as_list(self.static))
        if table.form.is_frame and not table.is_long and len(table) == 1:
            raise ValueError("For a long frame, name its column of ids with 'record'")
        rows, labels = self._labelled(table, y)
        task = self._task(labels)
        if groups is not None:
            groups = pd.factorize(align(table, groups, "group"))[0]
        static = static_columns(table)
        given = Columns([name for name in table.frame if name not in static])
        encoder, records, copies = self._screened(table, rows, task, groups)
        groups = merged_groups(copies, groups)
        examples = Examples(records) if rows is None else moments_at(encoder, table, records, rows)
        matrix_width = table.form.matrix_width
        known = None
        if graph := SensorGraph.of(table, given, positions, edges):
            cells = given.cells[given.locate(encoder.sensors.index)]
            known = edge_list(graph.between(*np.divmod(cells, given.shape[1])))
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
            outcome, validation, tally = self._conclude(
                CrossValidation.of(held, examples, folds, groups)
            )
        width = ensemble.judge(examples.take(torch.tensor([0])), embed=True).embedding.size(1)
        cohort = tally, Ranges.fit(records, encoder), len(copies) - len(np.unique(copies))
        self.fitted_ = Fitted(encoder, ensemble, outcome, validation, width, matrix_width, *cohort)
        return self

    def _screened(
        self, table: StackedTable, rows: np.ndarray | None, task: Task, groups: np.ndarray | None
    ) -> tuple[RecordEncoder, SensorRecord, np.ndarray]:
        """The encoded records, without serial numbers, and a number that copies share."""
        ignored, kept = (_named(table, getattr(self, name), name) for name in ("ignore", "keep"))
        leave_out(table, ignored)
        traces = traces_of(table)
        serials = unwanted_serials(table, traces, kept)
        leave_out(table, serials)
        traces = {name: trace for name, trace in traces.items() if name not in serials}
        encoder = RecordEncoder.fit(table, self.online)
        encoder.ignored = ignored + serials
        records = encoder.encode(table)
        copies = copies_among(records, encoder, traces)
        reject_giveaways(table, traces, rows, task, copies, groups, kept)
        return encoder, records, copies

    @abstractmethod
    def _task(self, labels: np.ndarray) -> Task:
        """Check the labels, of records or of moments, and encode them."""

    @abstractmethod
    def _conclude(self, trial: CrossValidation[Any]) -> tuple[OutcomeT, Validation, Any]:
        """Calibrate the parts' held-out scores. Then score and tally the result."""

    @abstractmethod
    def _targets(self, labels: np.ndarray) -> np.ndarray:
        """New labels as class codes, or as floats."""

    @abstractmethod
    def _answer(self, examples: Examples) -> np.ndarray:
        """`[examples, outputs]`: probabilities, or the prediction."""

    @abstractmethod
    def _losses(self, answers: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Of each example."""

    @own_torch_modes()
    def importances(self, X: Any, y: Any = None) -> pd.Series:
        """For each variable, how much the loss rises if records get it from one another.

        The loss is a classifier's log loss, or a regressor's squared error. The largest comes
        first. Of many records, 600 are judged.
        """
        table = self._read_new(X)
        rows, labels = self._labelled(table, y)
        examples, variables = self._examples(table, rows), self._fitted.encoder.variables
        if len(table) < 2:
            raise ValueError("Importances need several records; for one, use 'explain'")
        targets = self._targets(np.ravel(labels))
        rise = rise_in_loss(examples, targets, variables.values(), self._answer, self._losses)
        found = pd.Series(rise, self._variables, name="importance")
        return found.sort_values(ascending=False, kind="stable")

    @own_torch_modes()
    def _explained(self, X: Any, column: int | None) -> pd.DataFrame:
        """The effects on one `column` of the answers, or else on each record's largest."""
        table, ranges = self._read_new(X), self._since_format_3(self._fitted.ranges)
        variables = self._fitted.encoder.variables.values()
        own, moved = effects(self._examples(table), variables, ranges, self._answer)
        moved = moved[:, np.arange(len(own)), own.argmax(1) if column is None else column]
        ids = table.ids if table.carried_ids is None else table.carried_ids
        return pd.DataFrame(moved.T, ids, self._variables)

    @staticmethod
    def _since_format_3(part: PartT | None) -> PartT:
        if part is None:
            raise ValueError(_TOO_OLD)
        return part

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
    def ignored_(self) -> list[Hashable]:
        return list(self._fitted.encoder.ignored)

    @property
    def num_copies_(self) -> int:
        return self._fitted.copies

    @property
    def graph_(self) -> pd.DataFrame:
        sensors, networks = self._fitted.encoder.sensors.index, self._fitted.ensemble.network
        learner = getattr(networks.members[0], "learner", None) if networks else None
        weights = learner.mean_graph().detach().numpy() if learner else 0.0
        return pd.DataFrame(weights, sensors, sensors)

    @property
    def _variables(self) -> pd.Index:
        return pd.Index(list(self._fitted.encoder.variables), name="variable", tupleize_cols=False)

    @property
    def validation_(self) -> pd.DataFrame:
        parts = {name: row for name, row in self._fitted.validation.items() if name != "length"}
        return pd.DataFrame(parts).T.rename_axis("part")

    @property
    def length_validation_(self) -> pd.Series:
        if "length" not in self._fitted.validation:
            raise AttributeError(_TOO_OLD)
        return pd.Series(self._fitted.validation["length"], name="length")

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
        leave_out(table, fitted.encoder.ignored + _as_list(self.ignore) * table.form.has_names)
        return table

    @own_torch_modes()
    def _examples(self, table: StackedTable, rows: np.ndarray | None = None) -> Examples:
        """The records as they are, or as they stood at some `rows` of the table."""
        encoder = self._fitted.encoder
        records = encoder.encode(table)
        if ranges := self._fitted.ranges:
            names = set(_as_list(self.keep))
            kept = [n for n in encoder.variables if names & {n, *(n if type(n) is tuple else ())}]
            ranges.check(records, encoder, kept)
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


def _as_list(names: Any) -> list[Hashable]:
    return [names] if isinstance(names, str) else [] if names is None else list(names)


def _named(table: StackedTable, names: Any, argument: str) -> list[Hashable]:
    labels = table.frame.columns.tolist()
    return list(compress(labels, select(labels, _as_list(names), argument)))
