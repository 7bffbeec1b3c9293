"""Generated data, for a quick check that needs no download."""

import numpy as np
import pandas as pd

from benchmarks.protocols import Classification, Imputation, Labelled, Layout, hide, split_in_time
from pyg_imts.datasets import SyntheticNetwork
from pyg_imts.transforms import PointMissing


def network() -> Imputation:
    data = SyntheticNetwork(num_nodes=6, num_steps=600)[0]
    frame = data.to_frame().astype(float)
    gappy = hide(frame, PointMissing(0.25, seed=0))
    task = split_in_time("25% points, last half scored", frame, gappy, 0.5, frame)
    task.layout = Layout(graph=data)
    return task


def waves(split: int = 0) -> Classification:
    """Noisy waves of two sensors. In one class they are quicker, and one sensor reads higher."""
    rng, ids = np.random.default_rng(split), pd.RangeIndex(120, name="record")
    record, time = np.divmod(np.arange(len(ids) * 20), 20)
    angle = (0.4 + 0.4 * (record % 2)) * time + rng.uniform(0, 7, len(ids))[record]
    values = np.stack([np.sin(angle), np.cos(angle) + record % 2], axis=1)
    values += 0.3 * rng.standard_normal(values.shape)
    frame = pd.DataFrame(values, columns=["a", "b"]).mask(rng.random(values.shape) < 0.3)
    records = Labelled(frame.assign(record=record, time=time), pd.Series(ids % 2, ids))
    return Classification("30% hidden", records.only(ids[:80]), ids[60:80], records.only(ids[80:]))


TASKS = {"synthetic": network, "synthetic-records": waves}
