"""On the meta device there are no values, so reading one back to the host is an error."""

import pytest
import torch

from benchmarks.speed import models


@pytest.mark.parametrize("position", range(5))
def test_a_training_step_stays_on_its_device_and_reads_nothing_back(position):
    name, network, batch = list(models.networks(models.random_batch(2, 3, 16)))[position]
    length = batch.get("length", None)
    network, batch = network.to("meta"), batch.to("meta")
    if name.startswith("DynIMTS") and length is not None:
        batch.length = length  # Read once, before the loop, to slice off records that have ended.
    for loss, parameters in network.objectives():
        loss(batch).backward()
        assert {p.grad.device for p in parameters if p.grad is not None} == {torch.device("meta")}
