"""The Gaussian fill alone, or a network that reads windows of the grid."""

import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

from torch import Tensor

from pyg_imts.data import SensorData
from pyg_imts.data.gaps import Reading, between, last_reading, next_reading
from pyg_imts.data.windows import blend_windows
from pyg_imts.gaussian import FilterState
from pyg_imts.models.window_features import WindowDescriber
from pyg_imts.series.grid_model import BATCH_CELLS, TOLERANCE, GridModel


class WindowedState(NamedTuple):
    """What a causal model carries from one row to the next."""

    last: Reading | None = None
    gaussian: FilterState | None = None
    recent: Tensor | None = None
    network: Any = None


@dataclass(kw_only=True)
class WindowedGridModel(GridModel):
    """
    Attributes:
        use_prior: The network starts from the Gaussian fill. Without a network, that is the result.
        describer: Makes the features of a saved `WindowCorrector`.
        window: For a network that must see windows as long as those it trained on, their length.
    """

    use_prior: bool
    describer: WindowDescriber | None = None
    window: int | None = None

    def prepare(
        self, data: SensorData, state: WindowedState | None = None, tolerance: float = TOLERANCE
    ) -> tuple[SensorData, WindowedState]:
        """`data` with the network's inputs that need more than a window to compute."""
        data, state, segment = copy.copy(data), state or WindowedState(), data.segments
        before, last = last_reading(data.x, data.mask, data.time, segment, state.last)
        readings = [before]
        if self.causal:
            data.last_x, data.last_time = before
        else:
            readings.append(next_reading(data.x, data.mask, data.time, segment))
        if not self.use_prior:
            if not self.causal:
                data.prior = between(readings[0], readings[1], data.time)
            return data, state._replace(last=last)

        z, surprises, filter_state = self._gaussian_fill(data, state.gaussian, tolerance)
        state = state._replace(gaussian=filter_state)
        data.prior = self.gaussian.warp.inverse(z).view_as(data.x)
        if self.describer is not None:
            data.features, data.unit, data.depth, recent = self.describer(
                self.gaussian, data, z, surprises(), readings, state.recent
            )
            state = state._replace(recent=recent)
        return data, state._replace(last=last)

    def _estimate(self, data: SensorData, state: Any = None) -> tuple[Tensor, Any]:
        (data, state), network = self.prepare(data, state), self.network
        if network is None:
            return data.prior, state
        if self.causal:
            estimate, carried = network.scan_batch(
                data.rows(None).to(network.device), state.network
            )
            return estimate[0].cpu(), state._replace(network=carried)

        def impute(at: Tensor) -> Tensor:
            return network.impute(data.rows(at).to(network.device)).cpu()

        window, rows = self.window or data.num_steps, BATCH_CELLS // data.x[0].numel()
        return blend_windows(data, window, max(window // 4, 1), rows, impute), state
