"""`forecast` continues a file in its own layout."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pyg_imts import load
from pyg_imts.io import read_table
from pyg_imts.io.continuation import Continuation

FILES = Path(__file__).parents[1] / "io" / "files"


def write_ramp(path, rows=40):
    days = pd.date_range("2024-01-20", periods=rows)
    lines = [
        f"{day:%d.%m.%Y};Ulm;{1000000 + 2.25 * n}".replace(".", ",").replace(",", ".", 2)
        for n, day in enumerate(days)
    ]
    path.write_bytes("\r\n".join(["Datum;Ort;Zähler", *lines, ""]).encode("cp1252"))


def test_the_output_is_spelled_as_the_input(command, tmp_path):
    write_ramp(tmp_path / "in.csv")
    status, _, summary = command("forecast in.csv -o out.csv --horizon 2D --intervals ends.csv")
    assert status == 0
    assert (tmp_path / "out.csv").read_bytes().decode("cp1252").split("\r\n") == [
        "Datum;Ort;Zähler",
        "29.02.2024;Ulm;1000090",
        "01.03.2024;Ulm;1000092,25",
        "",
    ]
    assert list(read_table("ends.csv").frame) == ["Zähler_lower", "Zähler_upper"]
    assert "Forecast as counters: 'Zähler'.\nForecast 2 rows, from 2024-02-29" in summary


def test_a_saved_model_continues_each_station_of_a_long_table(command, tmp_path, make_table):
    table = make_table(rows=80, sensors=2)[1].round(2).rename_axis(columns="station")
    table.melt(ignore_index=False, value_name="level").to_csv("in.csv")
    summary = command("forecast in.csv -o out.parquet --horizon 3 --save model")[2]
    assert "3 rows ahead:" in summary
    assert "of the last value's and" in summary
    assert command("forecast in.csv -o again.csv --load model --horizon 2")[0] == 0
    first, again = pd.read_parquet("out.parquet"), pd.read_csv("again.csv")
    assert first["station"].tolist() == ["s0"] * 3 + ["s1"] * 3
    np.testing.assert_allclose(first["level"], load("model").predict(table).T.stack(), rtol=1e-5)
    np.testing.assert_allclose(again["level"], first["level"][[0, 1, 3, 4]], rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o out.csv", "Say how far ahead"),
        ("-o out.csv --horizon 0", "1 to 5,000 rows"),
        ("-o out.csv --horizon soon", "a duration"),
        ("-o out.csv --horizon 30", "Too little history"),
        ("-o out.csv --horizon 2 --covariate wind", "names 'wind'"),
        ("-o in.csv --horizon 2", "named twice"),
    ],
)
def test_an_error_names_its_cause_and_writes_nothing(command, tmp_path, options, message):
    write_ramp(tmp_path / "in.csv")
    assert message in command(f"forecast in.csv {options}")[0]
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


@pytest.mark.parametrize("name", ["mess_datum.txt", "toa5_narrow.dat"])
def test_a_loggers_file_reads_back_with_its_new_rows(name, tmp_path):
    table = read_table(FILES / name)
    times = table.frame.index
    new = table.frame.ffill().bfill()[-5:].set_axis(times[-1] + (times[1:6] - times[0]))
    Continuation(table, new.index).write(new, tmp_path / name)
    found = read_table(tmp_path / name, readings=list(new), time=table.time_columns)
    pd.testing.assert_frame_equal(found.frame[list(new)], new, check_names=False)
    assert found.units == table.units
