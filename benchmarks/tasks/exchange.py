"""Exchange rate, as in the DynIMTS paper."""

from functools import partial

from benchmarks import tables
from benchmarks.protocols import Imputation, Layout, hide, split_in_time
from pyg_imts.data import SensorData
from pyg_imts.transforms import CorrelationGraph, PointMissing


def exchange(rate: float) -> Imputation:
    frame = tables.exchange()
    gappy = hide(frame, PointMissing(rate, seed=0))
    task = split_in_time(f"{rate:.0%} points, last tenth scored", frame, gappy, 0.1, gappy)
    task.layout = Layout(graph=CorrelationGraph()(SensorData.from_frame(task.train)))
    return task


TASKS = {f"exchange-{rate}": partial(exchange, rate / 100) for rate in (20, 80)}
