import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pyg_imts.io import chunks, read_table
from pyg_imts.series import blocks


def test_bounds_covariates_and_the_record_of_fills(command, tmp_path):
    (tmp_path / "in.csv").write_text("step,a,b,c\n1,1,5,350\n2,,,\n3,9,7,10\n")
    options = "--bounds a=:2.5 --covariate b --angle c --mask mask.csv"
    assert command(f"impute in.csv -o out.csv {options}")[0] == 0
    assert (tmp_path / "out.csv").read_text() == "step,a,b,c\n1,1,5,350\n2,2.5,,0\n3,9,7,10\n"
    assert (tmp_path / "mask.csv").read_text() == "step,a,b,c\n1,0,0,0\n2,1,0,1\n3,0,0,0\n"
    assert "rh=0:100" in command("impute in.csv -o out.csv --bounds a")[0]


def test_a_model_remembers_what_meant_missing_and_forgives_letter_case(command, tmp_path):
    (tmp_path / "in.csv").write_text("a,b\n1,5\n-1,6\n3,7\n")
    (tmp_path / "new.csv").write_text("B,A\n5,2\n6,-1\n7,4\n")
    command("impute in.csv -o out.csv --na=-1 --save model")
    assert command("impute new.csv -o out.csv --load model")[0] == 0
    assert (tmp_path / "out.csv").read_text() == "B,A\n5,2\n6,3\n7,4\n"


@pytest.mark.parametrize(
    ("source", "causal"),
    [("big.csv", ""), ("big.csv.gz", "--causal"), ("big.parquet", ""), ("newest first.csv", "")],
)
def test_chunks_give_the_result_in_memory(
    command, make_table, tmp_path, monkeypatch, source, causal
):
    frame = (
        make_table(rows=1500)[1].round(2).drop(pd.date_range("2024-01-20", periods=130, freq="h"))
    )
    frame.iloc[200:1100, 0] = np.nan
    frame.to_csv("in.csv")
    frame["notes"] = pd.Series({frame.index[900]: 'two\nlines, "quoted"'})
    frame, source = frame[::-1] if " " in source else frame, source.replace(" ", "_")
    text = ("Title\n" + frame.to_csv(sep=";", decimal=",")).encode()
    (tmp_path / source).write_bytes(gzip.compress(text) if "gz" in source else text)
    if "parquet" in source:
        frame.to_parquet(source)
    command(f"impute in.csv -o out.csv --model gaussian --save model {causal}")
    monkeypatch.setattr(blocks, "block_rows", lambda _: 300)

    def run(name):
        files = [f"{name}{n}.{'parquet' if 'parquet' in source else 'csv'}" for n in range(3)]
        status, _, err = command(
            "impute {} --load model -o {} --intervals {} --mask {}".format(source, *files)
        )
        assert status == 0
        return err, [
            pd.read_parquet(f).to_csv() if "parquet" in f else (tmp_path / f).read_text()
            for f in files
        ]

    expected = run("whole")[1]
    monkeypatch.setattr(chunks, "_CHUNK_BYTES", 3000)
    monkeypatch.setattr(chunks, "_CHUNK_CELLS", 700)
    summary, found = run("chunked")
    assert ("in chunks" in summary) == ("newest" not in source)
    assert [text.splitlines() for text in found] == [text.splitlines() for text in expected]


def test_an_error_in_a_late_chunk_names_its_line_and_writes_nothing(command, tmp_path, monkeypatch):
    command("impute in.csv -o out.csv --model gaussian --causal --save model")
    lines = (tmp_path / "in.csv").read_text().splitlines()
    lines[399] = lines[399].rpartition(",")[0] + ",ERR"
    (tmp_path / "in.csv").write_text("\n".join(lines))
    monkeypatch.setattr(chunks, "_CHUNK_BYTES", 2000)
    assert "line 400," in command("impute in.csv -o late.csv --load model")[0]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "model", "out.csv"]


def test_the_gas_sensors_text_and_workbook_agree(command, real_data):
    text, book = (real_data / "tables" / f"AirQualityUCI.{suffix}" for suffix in ("csv", "xlsx"))
    Path("in.csv").write_text("".join(text.read_text().splitlines(keepends=True)[:1500]))
    assert "--na=-200" in command("impute in.csv -o out.csv")[0]
    assert command("impute in.csv -o out.csv --na=-200 --model gaussian --save model")[0] == 0
    assert command(f"impute {book} -o out.xlsx --load model")[0] == 0
    filled = []
    for source, output in (("in.csv", "out.csv"), (book, "out.xlsx")):
        gappy, frame = read_table(source, na=["-200"]).frame, read_table(output).frame
        pd.testing.assert_frame_equal(frame.where(gappy.notna()), gappy, check_exact=True)
        assert (frame > -10).all(axis=None)
        filled.append(frame[:1000].where(gappy.isna()))
    # The text file rounds the readings, which moves the fills a little.
    assert ((filled[0] - filled[1]).abs().mean() / gappy.std()).max() < 0.06


def test_the_airports_weather(command, real_data):
    source, rows = "winter.csv", pd.read_csv(real_data / "tables" / "nyc_weather.csv", dtype=str)
    rows[rows["time_hour"] < "2013-03"].to_csv(source, index=False)
    options = "--sensor origin --insert-rows --model gaussian"
    assert "angles: 'EWR wind_dir'" in command(f"impute {source} -o out.csv {options}")[2]
    before, after = (pd.read_csv(f, index_col=["origin", "time_hour"]) for f in (source, "out.csv"))
    assert len(after) == 3 * 1410
    assert after.notna().all(axis=None)
    pd.testing.assert_frame_equal(
        after.loc[before.index].where(before.notna()), before, check_dtype=False
    )
    assert after.loc[("EWR", "2013-01-01T17:00:00Z"), ["day", "hour"]].tolist() == [1, 12]
    assert (
        after.mask(before.reindex(after.index).notna())["wind_speed"].dropna().between(0, 45).all()
    )


def test_a_lone_variable_can_be_named_and_a_loaded_model_resamples_its_angles(command, tmp_path):
    rows = [f"2024-01-01 0{hour}:00,A,{350 if hour % 2 else 10}\n" for hour in range(4)]
    (tmp_path / "in.csv").write_text("time,site,WD\n" + "".join(rows))
    for options in ("--angle wd --bounds wd=0:360 --save model", "--load model"):
        status, _, err = command(f"impute in.csv -o out.csv --sensor site --resample 2h {options}")
        assert (status, pd.read_csv("out.csv")["WD"].tolist()) == (0, [0, 0])
        assert "Read 4 rows, and made an even grid of 2 rows" in err


def test_a_file_of_edges_ties_an_empty_sensor_to_the_others(command, tmp_path):
    pd.read_csv("in.csv").assign(attic=np.nan).to_csv("in.csv", index=False)
    (tmp_path / "edges.csv").write_text("from;to\nRoof;attic\n")
    assert command("impute in.csv -o out.csv --model gaussian --edges edges.csv")[0] == 0
    filled = pd.read_csv("out.csv")
    np.testing.assert_allclose(filled["attic"], filled["roof"], atol=0.01)
    assert "named twice" in command("impute in.csv -o edges.csv --edges edges.csv")[0]
