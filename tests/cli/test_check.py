import io

import numpy as np
import pandas as pd
import pytest

from pyg_imts.io import chunks

DEAD = slice(100, 130)


@pytest.fixture
def faulty(command, make_table, tmp_path):
    """In `in.csv`, as a logger with decimal commas would write it."""
    frame = make_table(missing=0.05)[1].round(2).assign(note="=1+1")
    frame.iloc[DEAD, 1] = 0
    frame.to_csv(tmp_path / "in.csv", sep=";", decimal=",")
    return frame


def read(name):
    return pd.read_csv(name, sep=";", decimal=",", index_col=0, parse_dates=True)


def test_check_writes_a_word_for_each_faulty_reading(command, faulty, tmp_path):
    code, _, summary = command("check in.csv -o flags.csv --report page.html --every-column")
    flags = read("flags.csv")
    assert not code
    assert flags.columns.equals(faulty.columns)
    assert flags.drop(columns="note").stack().dropna().tolist() == ["dead"] * 30
    assert "'s1': 30 readings (dead), from 2024-01-05 04:00:00" in summary
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert ">Dead</text>" in page
    assert all(f">{name}</text>" in page.split("Every column")[1] for name in faulty.columns[:4])

    assert not command("check in.csv -o flags.parquet --save checks.safetensors")[0]
    assert (pd.read_parquet("flags.parquet")["s1"] == "dead").sum() == 30
    assert not command("check in.csv -o flags.xlsx --load checks.safetensors")[0]
    assert (pd.read_excel("flags.xlsx")["s1"] == "dead").sum() == 30
    assert "None of the" in command("check in.csv -o flags.csv --trust S1")[2]
    assert "named twice" in command("check in.csv -o in.csv")[0]
    assert "needs --report" in command("check in.csv -o flags.csv --every-column")[0]


def test_only_a_repair_changes_readings(command, faulty, tmp_path, monkeypatch):
    outputs = "-o out.csv --mask mask.csv"
    fit = "--model gaussian --causal --save model.safetensors"
    assert "were replaced" in command(f"impute in.csv {outputs} {fit} --repair")[2]
    repaired, mask = read("out.csv").iloc[:, :4], read("mask.csv").iloc[:, :4]
    readings = faulty.iloc[:, :4]
    assert (mask == 1).equals(readings.isna())
    assert (mask == 2).equals(readings.notna() & (repaired != readings))
    assert (mask["s1"].iloc[DEAD] == 2).sum() >= 28  # A causal model waits for the third zero.
    assert repaired["s1"][mask["s1"] == 2].min() > 30

    whole = [(tmp_path / name).read_text() for name in ("out.csv", "mask.csv")]
    monkeypatch.setattr(chunks, "_CHUNK_BYTES", 3000)
    summary = command(f"impute in.csv {outputs} --load model.safetensors --repair")[2]
    assert "in chunks" in summary
    assert [(tmp_path / name).read_text() for name in ("out.csv", "mask.csv")] == whole

    # The saved model does not remember --repair.
    summary = command(f"impute in.csv {outputs} --load model.safetensors")[2]
    assert f"Flagged {(mask == 2).sum().sum()} of {readings.count().sum():,} readings" in summary
    assert (read("out.csv")["s1"].iloc[DEAD] == 0).all()

    lines = "".join((tmp_path / "in.csv").read_text().splitlines(keepends=True)[:120])
    _, out, notes = command("stream model.safetensors --repair", lines)
    (tmp_path / "streamed.csv").write_text(out)
    np.testing.assert_allclose(read("streamed.csv").iloc[:, :4], repaired[:119], atol=1e-3)
    assert notes.count("'s1' is flagged at 0 (dead)") == 1


def test_a_stuck_vane_is_flagged_and_repaired_in_words(command, tmp_path):
    points = np.array(["N", "NE", "E", "SE", "S", "SW", "W", "NW"], dtype=object)
    turn = np.random.default_rng(0).normal(0, 1, 120).cumsum()
    vane = points[turn.round().astype(int) % 8]
    vane[60:100], vane[10] = vane[59], "calm"
    times = pd.date_range("2024", periods=120, freq="h", name="time")
    level = np.where((times.day == 2) & (times.hour < 12), 0, 50 + turn.round(2))
    pd.DataFrame({"wind": vane, "level": level}, times).to_csv("in.csv")
    fit = "--model gaussian --causal --max-gap 3h --save model.safetensors"
    assert "left empty" in command(f"impute in.csv -o out.csv --repair {fit}")[2]
    repaired = pd.read_csv("out.csv")["wind"]
    assert repaired[:60].tolist() == vane[:60].tolist()
    assert pd.read_csv("out.csv", na_filter=False)["wind"][95:100].tolist() == [""] * 5

    lines = (tmp_path / "in.csv").read_text()
    code, out, notes = command("stream model.safetensors --repair", lines)
    assert not code
    assert f"'wind' is flagged at '{vane[59]}' (stuck)" in notes
    streamed = pd.read_csv(io.StringIO(out))
    assert streamed["wind"].equals(repaired)
    assert streamed["level"][30:36].isna().all()
