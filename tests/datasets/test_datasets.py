import functools
import gzip
import hashlib
import http.server
import io
import pickle
import threading
import zipfile

import numpy as np
import pandas as pd
import pytest
import torch

from pyg_imts.datasets import AirQuality, ExchangeRate, SyntheticNetwork, air_quality, exchange_rate
from pyg_imts.transforms import PointMissing

RATES = gzip.compress(b"1.5,2.5\n1.25,2.75\n1.0,3.0\n")


@pytest.fixture
def serve(tmp_path):
    """Publish bytes on a local server, and give their address."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

        def publish(content):
            if content is not None:
                (tmp_path / "file").write_bytes(content)
            return f"http://127.0.0.1:{server.server_port}/file"

        yield publish
        server.shutdown()


def test_air_quality_equals_the_published_text_files(real_data):
    data = AirQuality(real_data / "aqi")[0]
    ground, gappy = (
        pd.read_csv(real_data / "aqi" / f"pm25_{name}.txt", index_col=0, parse_dates=True)
        for name in ("ground", "missing")
    )
    pd.testing.assert_frame_equal(data.to_frame(), gappy.rename_axis(None), check_dtype=False)
    hidden = (ground.notna() & gappy.isna()).to_numpy()
    np.testing.assert_array_equal(data.target[data.target_mask], ground.to_numpy()[hidden])
    assert data.edge_index.size(1) == 654


def test_exchange_rate(real_data):
    data = ExchangeRate(real_data / "exchange_rate")[0]
    assert data.x.shape == (7588, 8, 1)
    assert data.mask.all()


@pytest.mark.parametrize("content", [RATES, RATES[:-4], None], ids=["whole", "cut off", "404"])
def test_a_download_is_checked(content, serve, tmp_path, monkeypatch):
    monkeypatch.setattr(ExchangeRate, "url", serve(content))
    monkeypatch.setattr(exchange_rate, "_SHA256", hashlib.sha256(RATES).hexdigest())
    if content == RATES:
        assert ExchangeRate(tmp_path / "root")[0].x[1].flatten().tolist() == [1.25, 2.75]
    else:
        with pytest.raises(OSError, match=r"Put exchange_rate\.txt\.gz in .* by hand"):
            ExchangeRate(tmp_path / "root")
        assert not list((tmp_path / "root" / "raw").iterdir())


@pytest.mark.parametrize("genuine", [True, False])
def test_the_file_inside_a_zip_is_checked(genuine, serve, tmp_path, monkeypatch):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("small36.h5", b"genuine" if genuine else b"other")
    monkeypatch.setattr(AirQuality, "url", serve(archive.getvalue()))
    monkeypatch.setattr(air_quality, "_SHA256", hashlib.sha256(b"genuine").hexdigest())
    monkeypatch.setattr(AirQuality, "read", lambda _: SyntheticNetwork(num_steps=2)[0])
    if genuine:
        AirQuality(tmp_path / "root")
    else:
        with pytest.raises(OSError, match="wrong checksum"):
            AirQuality(tmp_path / "root")
    assert [file.name for file in (tmp_path / "root" / "raw").iterdir()] == ["small36.h5"] * genuine


def test_the_cache_follows_the_pre_transform_and_is_never_unpickled(tmp_path):
    (tmp_path / "exchange_rate.txt.gz").write_bytes(RATES)
    dataset = ExchangeRate(tmp_path)
    assert dataset[0].mask.all()
    assert not ExchangeRate(tmp_path, pre_transform=PointMissing(1))[0].mask.any()
    assert not ExchangeRate(tmp_path, transform=PointMissing(1))[0].mask.any()
    torch.save(pd.Series([1]), dataset.processed_paths[0])
    with pytest.raises(pickle.UnpicklingError):
        ExchangeRate(tmp_path)
    assert ExchangeRate(tmp_path, force_reload=True)[0].num_steps == 3


def test_the_synthetic_series_follows_its_graph():
    data = SyntheticNetwork(num_nodes=5, num_steps=4000, num_parents=2)[0]
    x = data.x[..., 0].double().numpy()
    expected = 0.3 * np.eye(5)
    expected[data.edge_index[1], data.edge_index[0]] = 0.325
    np.testing.assert_allclose(np.linalg.lstsq(x[:-1], x[1:])[0].T, expected, atol=0.06)
