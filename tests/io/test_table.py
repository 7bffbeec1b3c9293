from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from pyg_imts.io import read_table

TEXT = "time,a,note\n2024-01-02 00:00,1.50,=1+1\n2024-01-01 06:00,NA,007x\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_only_the_gaps_change(save, tmp_path, encoding):
    text = 'Title\r\n\r\ntime;T °C;b;note;\r\n2024-01-02;1,50;NA;"x;y";\r\n2024-01-01;{};2;;\r\n'
    table = read_table(save(text.format("-200"), encoding=encoding), na=["-200"])
    values = table.frame.fillna({"T °C": 1 / 3}) + table.frame.notna()
    table.write(values, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == text.format("0,333333").encode(encoding)


@pytest.mark.parametrize(
    ("text", "fill", "expected"),
    [
        ('"a","b"\n"1",""\n', 2, '"a","b"\n"1","2"\n'),
        ("a\n1\n\n3\n", 2, "a\n1\n2\n3\n"),
        ("a\n50.0001\nNA\n50.0003\n", 50.000212345, "a\n50.0001\n50.0002123\n50.0003\n"),
        ("a\n1\nNA\n90000000\n", 12345678.9, "a\n1\n12345679\n90000000\n"),
        ("a\n0\nNA\n0\n", 0, "a\n0\n0\n0\n"),
        ("a\tb\n1\t\n", 1.23456789e-9, "a\tb\n1\t1.23457e-9\n"),
    ],
)
def test_spelling_of_fills(read, tmp_path, text, fill, expected):
    table = read(text)
    table.write(table.frame.fillna(fill), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == expected


def test_long_table_keeps_its_rows(read, tmp_path):
    text = "id,time,t,p\nB,2024-01-02,{},2\nA,2024-01-01,3,{}\nB,2024-01-01,5,6\n"
    table = read(text.format("", ""), sensor="id")
    values = table.frame.fillna({("B", "t"): 7, ("A", "p"): 8, ("A", "t"): 9})
    table.write(values, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == text.format(7, 8)


def test_intervals(read, tmp_path):
    table = read(TEXT)
    table.write_intervals(table.frame.fillna(0.5), table.frame.fillna(4), tmp_path / "out.tsv")
    assert (tmp_path / "out.tsv").read_text().splitlines() == [
        "time\ta_lower\ta_upper\tnote",
        "2024-01-02 00:00\t1.50\t1.50\t=1+1",
        "2024-01-01 06:00\t0.5\t4\t007x",
    ]


def test_workbook_has_numbers_dates_and_no_formulas(read, tmp_path):
    table = read(TEXT)
    table.write(table.frame.fillna(2), tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert list(sheet.values) == [
        ("time", "a", "note"),
        (datetime(2024, 1, 2), 1.5, "=1+1"),
        (datetime(2024, 1, 1, 6), 2, "007x"),
    ]
    assert sheet["C2"].data_type == "s"


def test_parquet_keeps_index_and_types(tmp_path):
    def frame(a, b):
        times = pd.date_range("2024-01-01", periods=2, tz="Europe/Rome")
        return pd.DataFrame({"a": a, "b": b, "n": [4, 5], "k": pd.Categorical(["x", "y"])}, times)

    frame(pd.array([1, None]), np.float32([0.1, np.nan])).to_parquet(tmp_path / "in.parquet")
    table = read_table(tmp_path / "in.parquet")
    table.write(table.frame.fillna(2.5), tmp_path / "out.parquet")
    expected = frame([1, 2.5], np.float32([0.1, 2.5]))
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "out.parquet"), expected, check_freq=False
    )


def test_a_refused_write_leaves_no_file(read, tmp_path):
    table = read(TEXT.replace("007x", "\x1b"))
    with pytest.raises(ValueError, match="index and columns"):
        table.write(table.frame[::-1], tmp_path / "out.csv")
    with pytest.raises(ValueError, match="infinite"):
        table.write(table.frame.fillna(np.inf), tmp_path / "out.csv")
    with pytest.raises(ValueError, match="line 3, column 'note'"):
        table.write(table.frame, tmp_path / "out.xlsx")
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


@pytest.mark.parametrize("seed", range(12))
def test_round_trip(tmp_path, seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(2, 20), rng.integers(1, 5)
    times = pd.date_range("2024-01-13", periods=rows, freq="7h", name="time")
    truth = pd.DataFrame(rng.normal(0, 30, (rows, columns)).round(2), times).add_prefix("00")
    gappy = truth.mask(rng.random(truth.shape) < 0.3)
    separator, decimal = [",.", ";,", "\t.", "|,"][seed % 4]
    gappy.sample(frac=1, random_state=seed).to_csv(
        tmp_path / "in.csv", sep=separator, decimal=decimal, na_rep=rng.choice(["", "NaN", "-"])
    )
    table = read_table(tmp_path / "in.csv")
    assert_array_equal(table.frame, gappy)

    output = tmp_path / ["out.csv", "out.xlsx", "out.parquet"][seed % 3]
    table.write(truth, output)
    pd.testing.assert_frame_equal(read_table(output).frame, truth, check_freq=False, rtol=1e-12)
