import pytest

from pyg_imts.io import read_table


@pytest.fixture
def save(tmp_path):
    def save(text, name="in.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@pytest.fixture
def read(save):
    return lambda text, **options: read_table(save(text), **options)
