"""A fitted imputer's model of the user's table, from rows with gaps to filled rows."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import torch

from pyg_imts.data import Scaler, SensorData
from pyg_imts.data.columns import Columns
from pyg_imts.data.gaps import Reading, between, last_reading, next_reading
from pyg_imts.data.segments import segment_bounds
from pyg_imts.gaussian.scales import ScalesPrior, ScalesState, Series
from pyg_imts.models import Network
from pyg_imts.parallel import in_background
from pyg_imts.series.checking import Checker, CheckerState, Findings, Flag, is_set_aside
from pyg_imts.series.fill import Beyond, Fill, Outlook, Surroundings, keep_readings
from pyg_imts.series.finishing import constrained
from pyg_imts.series.grid_model import GridModel
from pyg_imts.series.mixture import Mixture
from pyg_imts.series.plausibility import Fences, PlausibleRange
from pyg_imts.series.totals import Totals
from pyg_imts.series.virtual import VirtualSensors
from pyg_imts.tables.kinds import Cells, Kinds
from pyg_imts.tables.kinds.rules import Rules
from pyg_imts.tables.timed_rows import TimedRows
from pyg_imts.tables.timeline import SECONDS_A_DAY, Timeline
from pyg_imts.tables.vocabulary import Vocabulary

_FARTHEST_SCORE, _FARTHEST_COUNT = 1e6, 3.0
_CELLS_FOR_THREADS = 5_000
_GAP_SLACK = 0.25  # Months, and the ticks of a real clock, are not quite even.


class TableState(NamedTuple):
    """What a causal model carries from one row to the next."""

    clock: np.ndarray
    checks: CheckerState
    last: Reading
    grid: Any
    prior: ScalesState | None


@dataclass
class TableModel:
    """
    Attributes:
        columns: All columns seen in fit, then those that their `kinds` add.
        modelled: The positions of those that vary, which are the ones that `grid_model` sees.
        scaler: For all columns. Its mean is NaN for those with no readings.
        fallback: For each column, how many steps into a gap the baseline is mixed in. Zero is the
            model alone, and infinity the baseline alone.
        max_gap: In usual steps. Longer gaps stay empty.
        covariates: The positions of the columns that are never filled.
        shares_nodes: A sensor's variables are one node. Where few are shared, each column is one.
        rules: What the readings always obey. Models of format 1 and 2 have none.
        is_mean: For each column, whether its fills are means and not medians.
        vocabulary: The numbers that stand for the words in columns of text.
        checker: Finds faulty readings. Models of format 1 and 2 know only the `fences`.
        prior: The prior with many time scales. Only our default models have one.
        mixture: Weighs its fills against the grid's.
        totals: For the amounts whose fills add up, if there are any.
        identity: What the states of its streams name it by, once one needed that.
    """

    columns: Columns
    modelled: np.ndarray
    timeline: Timeline
    causal: bool
    fences: Fences
    scaler: Scaler
    limits: PlausibleRange
    virtual: VirtualSensors
    fallback: np.ndarray
    max_gap: float | None
    kinds: Kinds
    covariates: np.ndarray
    shares_nodes: bool
    rules: Rules | None
    is_mean: np.ndarray
    vocabulary: Vocabulary
    checker: Checker | None = None
    grid_model: GridModel | None = None
    prior: ScalesPrior | None = None
    mixture: Mixture | None = None
    totals: Totals | None = None
    identity: str | None = None

    @cached_property
    def given(self) -> Columns:
        """The user's own columns."""
        return Columns(self.columns.labels[: len(self.fallback) - self.kinds.num_added])

    @cached_property
    def nodes(self) -> Columns:
        """The modelled columns as the grid's nodes and channels."""
        labels = [
            self.columns.labels[c] if self.shares_nodes else c for c in self.modelled.tolist()
        ]
        return Columns(labels)

    @property
    def networks(self) -> list[Network]:
        return [self.grid_model.network] if self.grid_model and self.grid_model.network else []

    def check_step(self, spacings: np.ndarray) -> None:
        if self.grid_model is not None:  # Interpolation suits any step.
            self.timeline.check_step(spacings)

    def to_series(
        self, rows: TimedRows, after: np.ndarray | None = None
    ) -> tuple[SensorData, np.ndarray]:
        """The standardised series on its grid, and where in it each row lies.

        `after` is the clock of an earlier row that these rows continue.
        """
        grid = self.timeline.place(rows.clocks, rows.is_first, after)
        scores = self._scores(rows.values)[:, self.modelled]
        x = np.full((len(grid.time), *self.nodes.shape), np.nan, dtype=np.float32)
        x[grid.position] = self.nodes.to_grid(scores)
        time, segment, day = map(torch.from_numpy, (grid.time, grid.segment, grid.day))
        return SensorData(torch.from_numpy(x), time=time, segment=segment, day=day), grid.position

    def for_prior(self, rows: TimedRows, beyond: Beyond | None = None) -> tuple[Series, slice]:
        """The standardised rows at their own times, among any landmarks, and where they lie."""
        own = slice(None)
        if beyond is not None:
            earlier, later = beyond.landmarks
            own = slice(len(earlier.values), len(earlier.values) + len(rows.values))
            rows = TimedRows.join([earlier, rows, later])
            rows = rows._replace(is_first=np.arange(len(rows.values)) == 0)
        scores = np.full_like(rows.values, np.nan)
        scores[:, self.modelled] = self._scores(rows.values)[:, self.modelled]
        days = rows.clocks[:, 1] / SECONDS_A_DAY if self.timeline.kind == "dates" else None
        return Series(scores, rows.clocks[:, 0] / self.timeline.step, days, rows.is_first), own

    def _scores(self, values: np.ndarray) -> np.ndarray:
        values = np.where(self.fences.outside(values), np.nan, values)
        scores = (values - self.scaler.mean.numpy()) / self.scaler.scale.numpy()
        for columns in (kind.columns for kind in self.kinds.counters):  # They outgrow any range.
            scores[:, columns] = scores[:, columns].clip(-_FARTHEST_COUNT, _FARTHEST_COUNT)
        return scores.clip(-_FARTHEST_SCORE, _FARTHEST_SCORE)

    def from_series(self, values: torch.Tensor, position: np.ndarray) -> np.ndarray:
        """`[R, columns]` from `values` on the grid, with zeros in the columns not modelled."""
        out = np.zeros((len(position), len(self.columns.labels)))
        out[:, self.modelled] = self.nodes.from_grid(values.numpy()[position])
        return out

    @torch.inference_mode()
    def run(
        self, rows: TimedRows, state: TableState | None = None, beyond: Beyond | None = None
    ) -> tuple[Fill, TableState]:
        """For `rows` of the `given` columns."""
        rows, findings = self.usable(rows, state.checks if state else None)
        outside = beyond[:2] if beyond else (state.last if state else None, None)
        look = partial(self.outlook, rows, state.prior if state else None, beyond)
        is_large = self.prior is not None and rows.values.size >= _CELLS_FOR_THREADS
        with in_background(look) if is_large else nullcontext(look) as looked:
            around, last, cells = self.surroundings(rows, self.causal, *outside)
            estimate, grid_state = self._estimate(rows, state)
            outlook, prior_state = looked()
        state = TableState(rows.clocks[-1], findings.state, last, grid_state, prior_state)
        return self.mixed(
            Fill(rows, around, estimate, cells, outlook, beyond, findings.flags)
        ), state

    def usable(
        self, rows: TimedRows, state: CheckerState | None = None
    ) -> tuple[TimedRows, Findings]:
        """`rows` encoded, less the readings that the checks set aside."""
        findings = self.check(rows, state)
        repairs = self.checker is not None and self.checker.repairs
        is_aside = findings.flags > 0 if repairs else is_set_aside(findings.flags)
        values = np.where(is_aside, np.nan, rows.values)
        return rows._replace(values=self.kinds.encode(values)), findings

    @torch.inference_mode()
    def check(
        self, rows: TimedRows, state: CheckerState | None = None, scored: bool = False
    ) -> Findings:
        """For `rows` of the `given` columns."""
        state, encoded = state or CheckerState(), self.kinds.encode(rows.values)
        wild, streak = self.fences.wild(rows._replace(values=encoded), self.causal, state.streak)
        wild, state = wild[:, : rows.values.shape[1]], state._replace(streak=streak)
        if self.checker is None:
            return Findings(wild * np.int8(Flag.SPIKE), None, state)
        return self.checker(rows, wild, state, scored)

    def _estimate(self, rows: TimedRows, state: TableState | None) -> tuple[np.ndarray, Any]:
        scores, grid_state = np.zeros_like(rows.values), None
        if self.grid_model is not None:
            series, position = self.to_series(rows, state.clock if state else None)
            continues = state is not None and not series.segment[0]
            filled, grid_state = self.grid_model.fill(
                series, state.grid if state and continues else None
            )
            scores = self.from_series(filled, position)
            if not np.isfinite(scores).all():
                raise FloatingPointError(
                    "The model's output diverged: the data is too unlike that in fit"
                )
        return scores * self.scaler.scale.numpy() + self.scaler.mean.numpy(), grid_state

    def outlook(
        self,
        rows: TimedRows,
        state: ScalesState | None = None,
        beyond: Beyond | None = None,
        level: np.ndarray | None = None,
    ) -> tuple[Outlook | None, ScalesState | None]:
        """For encoded `rows`. `level` replaces that of the prior's calendar."""
        if self.prior is None:
            return None, None
        series, own = self.for_prior(rows, beyond)
        cells, state = (
            self.prior.filter(series, state, level)
            if self.causal
            else (self.prior.smooth(series, level), None)
        )
        outlook = Outlook.of(
            cells, self.is_mean, self.scaler.mean.numpy(), self.scaler.scale.numpy()
        )
        return Outlook._make(part[own] for part in outlook), state

    def mixed(self, fill: Fill) -> Fill:
        """With the grid's estimate made to add up, and weighed against the prior's."""
        fill = self.totals.scaled(fill) if self.totals else fill
        if self.mixture is None:
            return fill
        scale = self.scaler.scale.numpy().copy()
        if self.totals:  # The prior does not warp amounts, and their storms are real.
            scale[self.totals.columns] = np.inf
        return self.mixture.mixed(fill.tamed(scale))

    def dried(self, fill: Fill, values: np.ndarray) -> np.ndarray:
        return self.totals.dried(fill, values) if self.totals else values

    def checking(self) -> "TableModel":
        """Itself, once it is sure to find faulty readings."""
        if self.checker is None:
            raise ValueError("This model was saved with no checks for faulty readings; fit it anew")
        return self

    def repairing(self) -> "TableModel":
        """A copy that leans on no flagged reading, not even at a new level, and replaces them."""
        return replace(self, checker=replace(self.checking().checker, repairs=True))  # type: ignore[type-var]

    def replaced(self, fill: Fill) -> np.ndarray:
        """Which readings of the `given` columns give way to their fills."""
        is_replaced = (fill.flags > 0) & bool(self.checker and self.checker.repairs)
        is_replaced[:, self.covariates[self.covariates < is_replaced.shape[1]]] = False
        return is_replaced

    def without_blanks(self) -> "TableModel":
        """A copy that leaves no gap empty on purpose."""
        return replace(self, max_gap=None, covariates=self.covariates[:0])

    def surroundings(
        self,
        rows: TimedRows,
        causal: bool,
        earlier: Reading | None = None,
        later: Reading | None = None,
    ) -> tuple[Surroundings, Reading, Cells]:
        x = torch.from_numpy(rows.values).unsqueeze(-1)
        mask, record = ~x.isnan(), torch.from_numpy(rows.is_first.cumsum())
        x, time = x.nan_to_num(), torch.from_numpy(rows.clocks[:, 0] / self.timeline.step)
        before, last = last_reading(x, mask, time, record, earlier)
        after = Reading.none(x) if causal else next_reading(x, mask, time, record, later)
        baseline = before.value if causal else between(before, after, time)
        since, until = (reading.distance(time).numpy()[..., 0] for reading in (before, after))
        unread = np.isinf(since) & np.isinf(until)
        around = Surroundings(np.where(unread, np.nan, baseline.numpy()[..., 0]), since, until)
        sides = (
            np.where(np.isinf(distance), np.nan, reading.value.numpy()[..., 0])
            for reading, distance in ((before, since), (after, until))
        )
        readings, *known = (
            each[:, : len(self.given.labels)] for each in (rows.values, *sides, since, until)
        )
        cells = Cells._make(
            [readings, *known, rows.clocks, rows.is_first, self.timeline.step, causal, ()]
        )
        return around, last, cells

    def blend(self, fill: Fill, fallback: np.ndarray | float | None = None) -> np.ndarray:
        """Plausible values for all cells, mixed by its own `fallback` or another."""
        baseline, since, until = fill.around
        with np.errstate(divide="ignore", invalid="ignore"):
            share = np.exp(
                -np.minimum(since, until) / (self.fallback if fallback is None else fallback)
            )
        share[self.fences.outside(baseline)] = 1  # The model knows nothing of such levels.
        mixed = _mix(fill.estimate, baseline, share)
        if len(virtual := self.virtual.columns):
            rebuilt = self.virtual.rebuild(keep_readings(fill.rows, mixed))
            mixed[:, virtual] = _mix(rebuilt, baseline[:, virtual], share[:, virtual])
        for counters in self.kinds.counters:
            mixed[:, counters.columns] = counters.course(fill.cells.of(counters.columns))[0]
            if self.rules and self.rules.drivers and not self.causal:
                filled = self.kinds.decode(keep_readings(fill.rows, mixed))
                mixed[:, counters.columns] = self.rules.drivers.spread(counters, filled, fill.cells)
        return self.limits.apply(mixed, baseline)

    def values(self, fill: Fill) -> np.ndarray:
        """The value for each cell, were it missing. NaN where it must stay empty."""
        values = self.blend(fill)
        values[:, self.covariates] = np.nan
        if self.max_gap is not None:
            too_long = self._gap_lengths(fill) > self.max_gap + _GAP_SLACK
            too_long[:, self.virtual.columns] = False
            values[too_long] = np.nan
        return values

    def fills(self, fill: Fill) -> np.ndarray:
        """As `values`, in the `given` columns."""
        return self.finish(fill, self.dried(fill, self.values(fill)))

    def finish(self, fill: Fill, encoded: np.ndarray) -> np.ndarray:
        """Estimates or draws for the gaps of `fill`, as values that the `given` columns could hold.

        NaN stays NaN. What is returned for a cell that has a reading means nothing.
        """
        values = self.kinds.decode(self.limits.apply(encoded, fill.around.baseline))
        return constrained(values, fill.cells, self.kinds, self.rules, self.is_mean)

    def finish_interval(
        self, fill: Fill, middle: np.ndarray, lower: np.ndarray, upper: np.ndarray
    ) -> list[np.ndarray]:
        """As `finish`, for the ends around `middle`. An angle or a category needs all three."""
        ends = (self.limits.apply(end, fill.around.baseline) for end in (lower, upper))
        low, high = (
            constrained(end, fill.cells, self.kinds, self.rules, self.is_mean, side)
            for end, side in zip(self.kinds.interval(middle, *ends), (-1, 1), strict=True)
        )
        fills = self.finish(fill, middle)
        return [np.minimum(low, fills), np.maximum(high, fills)]

    def _gap_lengths(self, fill: Fill) -> np.ndarray:
        """In usual steps: to the next reading or the record's end, or so far if causal."""
        if self.causal:
            return fill.around.since
        time = fill.rows.clocks[:, :1] / self.timeline.step
        first, last = (
            b.numpy() for b in segment_bounds(torch.from_numpy(fill.rows.is_first.cumsum()))
        )
        start, end = (
            (fill.beyond.start, fill.beyond.end) if fill.beyond else (time[first], time[last])
        )
        since = np.minimum(fill.around.since, time - start + 1)
        return since + np.minimum(fill.around.until, end - time + 1) - 1


def _mix(estimate: np.ndarray, baseline: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Exact at shares of zero and one, where the other side may be NaN."""
    mixed = np.where(share > 0, share * baseline + (1 - share) * estimate, estimate)
    return np.where(share == 1, baseline, mixed)
