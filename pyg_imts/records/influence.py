"""What a model's results owe to each variable, found by changing one variable at a time."""

import copy
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import torch
from torch import Tensor

from pyg_imts.data import SensorRecord
from pyg_imts.records.examples import Examples, Moments
from pyg_imts.records.guards.ranges import Ranges

Answer = Callable[[Examples], np.ndarray]
_CELLS_AT_ONCE = 2_000_000
_FEWEST, _MOST, _MAX_ROUNDS = 128, 600, 4  # Examples judged for each variable.
_KINDS_OF_LENGTH, _ALIKE = 8, 16


def rise_in_loss(
    examples: Examples,
    y: np.ndarray,
    variables: Collection[np.ndarray],
    answer: Answer,
    losses: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> np.ndarray:
    """Of the mean `losses` of answers, when each variable in turn is taken from another record."""
    rng, records = np.random.default_rng(0), examples.records
    chosen, weight = _sample(y, rng)
    given, owners = examples.take(torch.from_numpy(chosen)), examples.owner[chosen].unique()
    owner, length = given.records.owner, given.records.length
    progress = (torch.arange(len(owner)) - given.records.first_row[owner] + 0.5) / length[owner]

    def changed() -> Iterator[Examples]:
        yield given
        for _ in range(min(max(_FEWEST // len(chosen), 1), _MAX_ROUNDS)):
            donors = _donors(records.length.numpy(), rng)[owners]
            rows = (
                records.first_row[donors][owner] + (progress * records.length[donors][owner]).long()
            )
            others = records.x[rows], records.mask[rows], records.static[donors][given.owner]
            yield from (_replaced(given, places, *others) for places in variables)

    own, *others = (losses(each, y[chosen]) @ weight for each in _answers(changed(), given, answer))
    return np.reshape(others, (-1, len(variables))).mean(0) - own


def effects(
    examples: Examples, variables: Collection[np.ndarray], ranges: Ranges, answer: Answer
) -> tuple[np.ndarray, np.ndarray]:
    """The answers, and `[variables, ...]`, how much less they are with each variable as usual.

    That is at its median whenever it was read or, if most records lack it, absent.
    """
    records = examples.records
    nodes, usual = records.x.size(1), torch.from_numpy(ranges.median).float()
    static = usual[nodes:].expand_as(examples.static)
    present = usual[:nodes, None] * records.mask, records.mask, static
    absent = torch.zeros_like(records.x), torch.zeros_like(records.mask), static * torch.nan
    changed = (
        _replaced(examples, places, *(absent if share < 0.5 and len(places) == 1 else present))
        for places, share in zip(variables, ranges.share, strict=True)
    )
    own, *others = _answers(chain([examples], changed), examples, answer)
    return own, own - np.array(others)


def _answers(versions: Iterator[Examples], like: Examples, answer: Answer) -> Iterator[np.ndarray]:
    """For each version. Small ones are judged together, since each call has a cost of its own."""
    at_once = max(_CELLS_AT_ONCE // like.records.x.numel(), 1)
    while batch := list(islice(versions, at_once)):
        yield from np.split(answer(_joined(batch)), len(batch))


def _joined(versions: list[Examples]) -> Examples:
    keys = ("x", "mask", "time", "length", "static")
    records = SensorRecord(**{k: torch.cat([each.records[k] for each in versions]) for k in keys})
    if not isinstance(versions[0], Moments):
        return Examples(records)
    ends = [each.row + n * len(each.records.x) for n, each in enumerate(versions)]
    return Moments(records, torch.cat(ends), torch.cat([each.static for each in versions]))


def _replaced(
    examples: Examples, places: np.ndarray, x: Tensor, mask: Tensor, static: Tensor
) -> Examples:
    """`places` count the sensors, and then the static features."""
    records, index = copy.copy(examples.records), torch.from_numpy(places)
    nodes = records.x.size(1)
    if (places < nodes).any():
        records.x = records.x.index_copy(1, index, x[:, index])
        records.mask = records.mask.index_copy(1, index, mask[:, index])
        return examples.with_records(records)
    static = examples.static.index_copy(1, index - nodes, static[:, index - nodes])
    if isinstance(examples, Moments):
        return replace(examples, known=static)
    records.static = static
    return examples.with_records(records)


def _sample(y: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Ascending positions, and their weights. Rare classes hold the loss, so more are drawn."""
    strata = np.zeros(len(y), int) if y.dtype.kind == "f" else y
    size = np.bincount(strata)
    quota = np.minimum(size, np.ceil(_MOST * size**0.5 / (size**0.5).sum())).astype(int)
    quota = size if len(y) <= _MOST else quota
    drawn = [rng.choice(np.flatnonzero(strata == c), n, replace=False) for c, n in enumerate(quota)]
    chosen = np.sort(np.concatenate(drawn))
    return chosen, size[strata[chosen]] / quota[strata[chosen]] / len(y)


def _donors(length: np.ndarray, rng: np.random.Generator) -> Tensor:
    """For each record another of similar length, whose rows can stand in for its own."""
    donors, by_length = np.arange(len(length)), np.lexsort((rng.random(len(length)), length))
    for alike in np.array_split(by_length, min(max(len(length) // _ALIKE, 1), _KINDS_OF_LENGTH)):
        alike = rng.permutation(alike)
        donors[alike] = np.roll(alike, 1)
    return torch.from_numpy(donors)
