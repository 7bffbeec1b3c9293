"""A network that reads windows forecasts by filling the empty rows at a window's end."""

from dataclasses import dataclass

import numpy as np
import torch

from pyg_imts.data import SensorData
from pyg_imts.data.columns import Columns
from pyg_imts.data.gaps import last_reading
from pyg_imts.series.forecasting.describer import Digest
from pyg_imts.series.forecasting.predictor import Draft, Predictor
from pyg_imts.series.grid_model import BATCH_CELLS


@dataclass(kw_only=True)
class WindowedPredictor(Predictor):
    """
    Attributes:
        nodes, modelled: The network's nodes and channels, and the columns that those hold.
        is_known: `[D]`, the columns whose future rows it sees.
        past: The rows of a window up to its origin, a usual step apart.
        use_prior: The network starts from the linear forecast.
    """

    nodes: Columns
    modelled: np.ndarray
    is_known: np.ndarray
    past: int
    use_prior: bool

    def draft(
        self, digest: Digest, origin: np.ndarray, clocks: np.ndarray, wanted: np.ndarray
    ) -> Draft:
        assert self.network is not None
        draft = self._by_cell(digest, digest.history.questions(origin, clocks, wanted), None)
        found = np.zeros(wanted.shape, np.float32)
        count = max(BATCH_CELLS // ((self.past + wanted.shape[1]) * len(self.modelled)), 1)
        for some in (slice(start, start + count) for start in range(0, len(origin), count)):
            batch = self.windows(digest, origin[some], clocks[some]).to(self.network.device)
            filled = self.network.impute(batch)[:, self.past :].flatten(2).numpy(force=True)
            found[some, :, self.modelled] = filled[..., self.nodes.cells]
        draft.guesses[0] = found[wanted]
        return draft

    def windows(self, digest: Digest, origin: np.ndarray, clocks: np.ndarray) -> SensorData:
        """A batch in which the readings at `clocks` are hidden, unless they are known ahead."""
        history, back = digest.history, np.arange(1.0 - self.past, 1)
        lead = np.hstack([np.tile(back, (len(origin), 1)), history.leads(origin[:, None], clocks)])
        values = history.around(origin, lead)
        is_hidden = (lead > 0)[..., None] & ~self.is_known
        x, target = (self._on_nodes(np.where(m, values, np.nan)) for m in (~is_hidden, is_hidden))
        batch = SensorData(target=target.nan_to_num(), target_mask=~target.isnan())
        batch.x, batch.mask, batch.time = x.nan_to_num(), ~x.isnan(), torch.from_numpy(lead)
        batch.num_nodes = self.nodes.shape[0]
        if self.use_prior:
            wanted = np.ones((*clocks.shape[:2], values.shape[2]), bool)
            linear = self._by_cell(digest, history.questions(origin, clocks, wanted), None)
            ahead = self._on_nodes(linear.guesses[0].reshape(wanted.shape)).nan_to_num()
            carried = last_reading(batch.x, batch.mask, batch.time)[0].value
            batch.prior = torch.cat([carried[:, : self.past], ahead], 1)
        return batch

    def _on_nodes(self, values: np.ndarray) -> torch.Tensor:
        grid = self.nodes.to_grid(values.reshape(-1, values.shape[2])[:, self.modelled])
        return torch.from_numpy(grid).float().unflatten(0, values.shape[:2])
