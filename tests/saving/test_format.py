import dataclasses
import inspect
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pyg_imts import Imputer, load
from pyg_imts.records.saved import RECORDS_SCHEMA
from pyg_imts.saving.schema import NetworkPart, Part, Schema
from pyg_imts.series.saved import IMPUTER_SCHEMA


@pytest.fixture(scope="module")
def imputer(make_table):
    return Imputer("gaussian").fit(make_table(rows=60)[1])


def test_every_flipped_bit_is_refused(imputer, tmp_path):
    imputer.save(tmp_path / "model")
    content, rng = (tmp_path / "model").read_bytes(), np.random.default_rng(0)
    version = 8 * (content.index(b'"format_version":"3"') + 18)
    for bit in [version, version + 1, *rng.integers(8 * len(content), size=300)]:
        damaged = bytearray(content)
        damaged[bit // 8] ^= 1 << bit % 8
        (tmp_path / "damaged").write_bytes(damaged)
        with pytest.raises(ValueError, match=r"damaged|not a saved|format version"):
            load(tmp_path / "damaged")


def test_a_save_that_fails_half_way_leaves_the_old_file(imputer, tmp_path, monkeypatch):
    write, written = Path.write_bytes, []

    def fill_the_disk(path, content):
        written.append(write(path, content[:100]))
        raise OSError("No space left on device")

    (tmp_path / "model").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        imputer.save(tmp_path / "model")
    assert written == [100]
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_name_that_cannot_be_saved_is_refused(tmp_path):
    with pytest.raises(ValueError, match="Cannot save"):
        Imputer().fit(pd.DataFrame({frozenset("a"): [1.0]})).save(tmp_path / "model")


@pytest.mark.parametrize(
    "names", [range(1), {0: None}.keys(), frozenset([0]), pd.Series([0]), np.array([0])], ids=type
)
def test_any_collection_of_names_is_saved(names, tmp_path):
    table = np.array([[1, 2], [np.nan, np.nan], [3, 4]])
    Imputer(covariates=names, bounds=np.array([0, 2.5])).fit(table).save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.covariates == [0]
    np.testing.assert_array_equal(loaded.transform(table)[1], [np.nan, 2.5])


def test_no_field_is_left_out_of_its_part():
    for part in (*IMPUTER_SCHEMA.parts, *RECORDS_SCHEMA.parts):
        if not isinstance(part, NetworkPart):
            assert set(part.fields.values()) == set(inspect.signature(part.cls).parameters)


def test_renaming_a_class_and_a_field_leaves_the_file_as_it_was():
    old, new = dataclasses.make_dataclass("Old", ["size"]), dataclasses.make_dataclass("New", ["n"])
    before, after = Schema(Part("part", old, "size")), Schema(Part("part", new, size="n"))
    assert before.archive("model", old(3)) == after.archive("model", new(3))
    assert after.restore(before.archive("model", old(3)).tree()) == new(3)
