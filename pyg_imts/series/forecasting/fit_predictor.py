"""Fitting a `Predictor` to some of a table's rows."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from pyg_imts.data import SensorData
from pyg_imts.limits import check_dense
from pyg_imts.models import ImputationModel
from pyg_imts.models.blueprint import Blueprint, EdgeList
from pyg_imts.models.lead_corrector import correction_loss
from pyg_imts.parallel import ahead
from pyg_imts.series.forecasting.describer import Digest, LeadDescriber
from pyg_imts.series.forecasting.fit_describer import fit_describer
from pyg_imts.series.forecasting.lessons import Syllabus
from pyg_imts.series.forecasting.linear import LinearForecast
from pyg_imts.series.forecasting.predictor import Predictor, describe_lessons
from pyg_imts.series.forecasting.settings import ForecasterSettings
from pyg_imts.series.forecasting.windowed import WindowedPredictor
from pyg_imts.series.graphs import KnownEdges
from pyg_imts.series.table_model import TableModel
from pyg_imts.training import distributed
from pyg_imts.training.budget import Budget
from pyg_imts.training.schedule import Schedule

_LINEAR_CELLS, _LINEAR_CELLS_A_COLUMN, _CELLS_A_READING = (60_000, 500_000), 12_000, 8
_ROUND_CELLS, _VALIDATION_CELLS, _VALIDATION_BATCHES = 32_768, 30_000, 6
_LINEAR_SHARES = 0.2, 0.75  # Of a time limit, by when the first fit ends and the second.
_WORTH_MORE = 0.995
_AGAIN, _GENTLER = 0.4, 0.5  # Of the steps and the learning rate, once all rows are learned from.


@dataclass
class PredictorFit:
    """
    Attributes:
        following: The clocks `[O, H, 2]` of the rows after some origins.
        known: The user's graph, if any.
        is_promising: The correcting network has not yet failed to gain on held-out rows.
    """

    table: TableModel
    horizon: int
    following: Callable[[np.ndarray], np.ndarray]
    periods: np.ndarray
    settings: ForecasterSettings
    known: KnownEdges | None
    budget: Budget
    rng: np.random.Generator
    is_promising: bool = True

    def __call__(
        self, syllabus: Syllabus, held: Syllabus, network: ImputationModel | None = None
    ) -> tuple[Predictor, Digest]:
        """A network stops by its error on `held`. One that is given goes on learning."""
        describer = fit_describer(syllabus.history, syllabus, self.periods, self._column_edges())
        digest = describer.digest(syllabus.history)
        linear = self._linear(describer, digest, syllabus, _LINEAR_SHARES[network is not None])
        predictor, blueprint = Predictor(describer, linear, network), self.settings.blueprint
        if blueprint is not None:
            train = self._on_cells if blueprint.reads_features else self._on_windows
            predictor = train(predictor, blueprint, digest, syllabus, held)
        return predictor, digest

    def _linear(
        self, describer: LeadDescriber, digest: Digest, syllabus: Syllabus, share: float
    ) -> LinearForecast:
        count = np.clip(_LINEAR_CELLS_A_COLUMN * syllabus.is_target.sum(), *_LINEAR_CELLS)
        if math.isfinite(self.budget.seconds):
            count = min(count, int(_LINEAR_CELLS[0] * self.budget.seconds / 10) + 1000)
        lessons = syllabus.draw(min(count, _CELLS_A_READING * syllabus.num_readings), self.rng)
        cells, y = describe_lessons(describer, digest, lessons)
        deadline, column = self.budget.deadline(share), lessons.asked.column
        shape = syllabus.is_mean, syllabus.reach, describer.num_doubtful
        linear = LinearForecast.fit(cells, column, y, *shape, deadline)
        return distributed.from_first(linear) if math.isfinite(deadline) else linear

    def _on_cells(
        self,
        predictor: Predictor,
        blueprint: Blueprint[ImputationModel],
        digest: Digest,
        syllabus: Syllabus,
        held: Syllabus,
    ) -> Predictor:
        if not self.is_promising:  # Nothing could stop it from learning all rows by heart.
            return predictor
        schedule = self.settings.cell_schedule(syllabus.num_readings)
        validation = predictor.batch(digest, held.draw(_VALIDATION_CELLS, self.rng), held.is_mean)
        size, rng = distributed.share_of(schedule.batch_size), self._batch_draws()

        def rounds() -> Iterator[list[SensorData]]:
            while True:
                lessons = syllabus.draw(max(_ROUND_CELLS, size), rng)
                cells = predictor.batch(digest, lessons, syllabus.is_mean)
                cells.features = cells.features.contiguous()
                order = torch.from_numpy(rng.permutation(len(cells.y)))
                parts = order.tensor_split(max(len(order) // size, 1))
                yield [SensorData(**{key: value[part] for key, value in cells}) for part in parts]

        if is_new := predictor.network is None:
            facts = {"num_nodes": len(syllabus.is_target), "in_channels": 1}
            facts["num_features"] = validation.features.size(1)
            predictor.network = self._build(blueprint, facts, predictor.describer)
            sample = syllabus.draw(_VALIDATION_CELLS, self.rng)
            predictor.network.rehearse(predictor.batch(digest, sample, syllabus.is_mean))
        with ahead(rounds()) as made:
            batches = (batch for each in made for batch in each)
            self._train(predictor, batches, [validation], schedule, is_new)
        with torch.no_grad():
            error = predictor.network.cpu().error(validation)
        untrained = correction_loss(torch.zeros_like(validation.y), validation)
        self.is_promising = bool(error < _WORTH_MORE * untrained)
        return predictor

    def _on_windows(
        self,
        plain: Predictor,
        blueprint: Blueprint[ImputationModel],
        digest: Digest,
        syllabus: Syllabus,
        held: Syllabus,
    ) -> Predictor:
        nodes, modelled = self.table.nodes, self.table.modelled
        if blueprint.network.is_dense:
            check_dense(math.prod(nodes.shape), "use model='auto'")
        schedule = self.settings.window_schedule(len(syllabus.rows), len(modelled), self.horizon)
        predictor = WindowedPredictor(
            **vars(plain),
            nodes=nodes,
            modelled=modelled,
            is_known=syllabus.is_known,
            past=schedule.window - self.horizon,
            use_prior=self.settings.prior,
        )

        def batches(taught: Syllabus, size: int, rng: np.random.Generator) -> Iterator[SensorData]:
            while True:
                origin = rng.permutation(taught.draw(4 * size, rng).asked.origin)[:size]
                if not len(origin):
                    continue
                batch = predictor.windows(digest, origin, self.following(origin))
                rows = taught.history.row_at(origin[:, None], batch.time.numpy())
                batch.target_mask &= torch.from_numpy(taught.has_row[rows])[..., None, None]
                yield batch

        scored = batches(held, 2 * schedule.batch_size, self.rng)
        validation = [next(scored) for _ in range(_VALIDATION_BATCHES)]
        if is_new := predictor.network is None:
            facts = dict(zip(("num_nodes", "in_channels"), nodes.shape, strict=True))
            facts |= {"causal": False, "window": schedule.window}
            predictor.network = self._build(blueprint, facts, plain.describer)
            predictor.network.rehearse(validation[0])
        size = distributed.share_of(schedule.batch_size)
        taught = batches(syllabus, size, self._batch_draws())
        self._train(predictor, taught, validation, schedule, is_new)
        with torch.no_grad():
            predictor.network.conclude(validation)
        return predictor

    def _train(
        self,
        predictor: Predictor,
        batches: Iterator[SensorData],
        validation: list[SensorData],
        schedule: Schedule,
        is_new: bool,
    ) -> None:
        assert predictor.network is not None
        if not is_new:
            steps = math.ceil(_AGAIN * schedule.steps)
            schedule = replace(schedule, steps=steps, lr=_GENTLER * schedule.lr, checks=1)
        self.budget.train(predictor.network, batches, validation, schedule, 1 + is_new)

    def _batch_draws(self) -> np.random.Generator:
        """Their own, since how many batches are made ahead is a matter of chance."""
        return self.budget.for_batches(np.random.default_rng(self.rng.integers(2**32)))

    def _build(
        self, blueprint: Blueprint[ImputationModel], facts: dict[str, int], describer: LeadDescriber
    ) -> ImputationModel:
        known = self.known.nodes if self.known else None
        return blueprint.build(facts, self.settings.network, known, lambda: self._edges(describer))

    def _edges(self, describer: LeadDescriber) -> EdgeList:
        """From each node's related columns to it, the strongest at weight one."""
        nodes, node = self.table.nodes, np.full(len(describer.unit), -1)
        node[self.table.modelled] = nodes.node
        pairs = np.stack(np.broadcast_arrays(node[describer.neighbors], node[:, None]))
        kept = (pairs[0] != pairs[1]) & (pairs >= 0).all(0)
        index, edge = np.unique(pairs[:, kept], axis=1, return_inverse=True)
        weight = np.bincount(edge.ravel(), np.abs(describer.slopes[kept]), index.shape[1])
        return torch.from_numpy(index), torch.from_numpy(weight / weight.max(initial=1e-9)).float()

    def _column_edges(self) -> Tensor | None:
        """The user's graph over all encoded columns."""
        if self.known is None:
            return None
        edges, width = self.known.columns, len(self.table.columns.labels)
        column = torch.zeros(len(edges), dtype=torch.long)
        column[self.table.nodes.cells] = torch.from_numpy(self.table.modelled)
        index, size = column[edges.indices()], (width, width)
        return torch.sparse_coo_tensor(index, edges.values(), size, check_invariants=True)
