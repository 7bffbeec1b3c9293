"""Figure 5 of the DynIMTS paper: the graph that it has learned on P19, as training goes on."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from matplotlib.figure import Figure

from benchmarks.protocols import Labelled
from pyg_imts.data import SensorRecord
from pyg_imts.models import DynIMTS
from pyg_imts.tables.record_encoder import RecordEncoder
from pyg_imts.tables.stacked import StackedTable
from pyg_imts.training.devices import seeded
from pyg_imts.training.record_batches import record_batches, thinned
from pyg_imts.training.schedule import Schedule
from pyg_imts.training.train import train

_BATCH_SIZE, _STEPS_A_BIN = 128, 2


def draw_graphs(records: Labelled, path: Path, epochs: Sequence[int] = (0, 10, 20)) -> None:
    cohort, cpu = StackedTable(records.frame, "record", "time"), torch.device("cpu")
    encoder = RecordEncoder.fit(cohort)
    inputs = encoder.encode(cohort).binned(_STEPS_A_BIN)
    inputs.x, inputs.y = inputs.x.clamp(-5, 5), torch.tensor(records.labels.to_numpy())
    graphs = []
    with seeded(0, cpu):
        network = DynIMTS(inputs.x.size(1), 1, 16, "low", dropout=0.3, num_classes=2)
        chosen = thinned(inputs.y, DynIMTS.max_imbalance)
        steps = max(len(chosen) // _BATCH_SIZE, 1)
        schedule = Schedule(
            steps * epochs[-1] + 2, 1, _BATCH_SIZE, 6e-3, checks=1, hidden_share=0.1
        )

        def watched() -> Iterator[SensorRecord]:
            batches = record_batches(
                inputs, inputs.y, torch.arange(len(inputs.y)), schedule, DynIMTS.max_imbalance
            )
            for step, batch in enumerate(batches, start=-1):  # The first batch starts the mean.
                if step in [epoch * steps for epoch in epochs]:
                    graphs.append(network.learned_graph().detach())
                yield batch

        train(network, watched(), [inputs.take(chosen[:_BATCH_SIZE]).padded()], schedule, cpu)

    figure = Figure((13, 4.6), layout="constrained")
    for axes, epoch, graph in zip(figure.subplots(1, len(epochs)), epochs, graphs, strict=True):
        image = axes.imshow(graph, cmap="Blues", vmin=0, vmax=1)
        axes.set_title(f"Epoch {epoch}")
        axes.set_yticks(range(len(graph)), encoder.sensors.labels, fontsize=6)
        axes.set_xticks(range(len(graph)), encoder.sensors.labels, fontsize=6, rotation=90)
    figure.colorbar(image, label="Weight of the message from the column to the row")
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=100)
