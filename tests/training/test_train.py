import itertools
import signal

import pytest
import torch

from pyg_imts import Imputer
from pyg_imts.data import SensorData
from pyg_imts.models import ImputationModel
from pyg_imts.training.schedule import Schedule
from pyg_imts.training.train import train

CPU = torch.device("cpu")


class Level(ImputationModel):
    """Estimates one learned number everywhere, and counts its training steps."""

    def __init__(self):
        super().__init__(1, 1)
        self.level = torch.nn.Parameter(torch.zeros(()))
        self.steps = 0

    def impute(self, batch):
        self.steps += self.training
        return self.level.expand_as(batch.x)


def hidden(value):
    return SensorData(torch.full((4, 1, 1), value)).hide(torch.tensor(True)).rows(None)


@pytest.mark.parametrize("best", [0.0, 1.0])
def test_training_stops_early_and_restores_the_best_weights(best):
    network, schedule = Level(), Schedule(200, 4, 1, lr=0.05, checks=100, patience=3)
    train(network, itertools.repeat(hidden(10.0)), [hidden(best)], schedule, CPU)
    assert network.level.item() == pytest.approx(best, abs=0.06)
    assert 0 < network.steps < 50
    assert not network.training


def test_a_time_limit_ends_training_with_what_was_learned():
    network, schedule = Level(), Schedule(10**9, 4, 1, lr=0.05)
    train(network, itertools.repeat(hidden(10.0)), [hidden(10.0)], schedule, CPU, seconds=1.0)
    assert network.level.item() > 0


def test_progress_goes_to_standard_error(capsys):
    train(
        Level(),
        itertools.repeat(hidden(1.0)),
        [hidden(1.0)],
        Schedule(7, 4, 1, 0.1),
        CPU,
        verbose=True,
    )
    out, err = capsys.readouterr()
    assert out == ""
    assert "7/7" in err
    assert "validation error" in err


def test_an_interrupt_reaches_the_caller():
    def batches():
        yield from [hidden(1.0)] * 3
        raise KeyboardInterrupt

    handler = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        train(Level(), batches(), [hidden(1.0)], Schedule(9, 4, 1, 0.1), CPU)
    assert signal.getsignal(signal.SIGINT) is handler


@pytest.mark.parametrize("model", ["auto", "dynimts", "sad"])
def test_a_diverging_loss_is_named(model, make_table):
    with pytest.raises(FloatingPointError, match=r"diverged.*'lr'"):
        Imputer(model, model_params={"lr": 1e30, "steps": 4}).fit(make_table(rows=400)[1])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("model", ["auto", "dynimts", "sad"])
def test_on_a_gpu(model, make_table):
    truth, gappy = make_table(rows=400)
    filled = Imputer(model, model_params={"steps": 20}, device="cuda").fit_transform(gappy)
    assert (filled - truth).abs().mean(axis=None) < 1
