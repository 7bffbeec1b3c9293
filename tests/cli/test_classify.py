import numpy as np
import pandas as pd
import pytest

from pyg_imts import Classifier, Regressor
from pyg_imts.records.settings import RecordSettings

FIT = "classify fit {} --labels labels.csv --save model --static age --static ward"


@pytest.fixture(autouse=True)
def _small_model(monkeypatch):
    """The command has no option for it, and these tests are about the files."""
    parse, params = RecordSettings.parse, {"parts": ["linear"], "folds": 2}
    monkeypatch.setattr(
        RecordSettings, "parse", lambda model, _, is_online=False: parse(model, params, is_online)
    )


@pytest.fixture
def files(command, make_records, tmp_path):
    """The same records as a long table and as a folder, and their labels in another order."""
    records, labels = make_records(24)
    ids = [f"{number:03}" for number in range(24)]
    table = pd.concat(records, keys=ids, names=["patient"]).reset_index()
    table.to_csv("long.csv", index=False)
    (tmp_path / "folder").mkdir()
    for name, record in zip(ids, records, strict=True):
        record.to_csv(f"folder/{name}.csv")
    labels = pd.Series(labels, pd.Index(ids, name="patient"), name="outcome")
    labels[::-1].to_csv("labels.csv")
    return table, labels


def predictions(command, source, options=""):
    assert command(f"{FIT.format(source)} {options}")[0] == 0
    assert command(f"classify predict model {source} -o out.csv")[0] == 0
    return pd.read_csv("out.csv", index_col=0, dtype={"patient": str, "record": str})


def test_every_layout_gives_the_librarys_answer(command, files, tmp_path):
    table, labels = files
    classifier = Classifier(static=["age", "ward"], record="patient", time="time").fit(
        table, labels
    )
    expected = classifier.predict_proba(table)

    odd = pd.read_csv("folder/003.csv").rename(columns=str.upper).iloc[::-1]
    (tmp_path / "folder/003.csv").write_text("Export\n\n" + odd.to_csv(sep=";", index=False))
    pd.read_csv("folder/004.csv").to_excel("folder/004.xlsx", index=False)
    (tmp_path / "folder/004.csv").unlink()
    table.fillna(-1).to_csv("coded.csv", sep=";", decimal=",", index=False)
    readings = table.melt(["patient", "time", "age", "ward"], var_name="what").dropna()
    readings.to_parquet("readings.parquet", index=False)
    sources = {
        "long.csv": "",
        "folder": "",
        "coded.csv": "--na=-1",
        "readings.parquet": "--sensor what",
    }
    for source, options in sources.items():
        found = predictions(command, source, options)
        assert found.index.tolist() == labels.index.tolist()
        assert found["prediction"].tolist() == expected.idxmax(axis=1).tolist()
        np.testing.assert_allclose(found[["p_sick", "p_well"]], expected, atol=1e-5, err_msg=source)

    classifier.save("model")
    assert command("classify predict model long.csv -o out.xlsx")[0] == 0
    np.testing.assert_allclose(pd.read_excel("out.xlsx")["p_sick"], expected["sick"], atol=1e-5)


def test_labels_as_a_spreadsheet_leaves_them(command, files):
    expected, labels = predictions(command, "long.csv"), files[1]
    labels.iloc[0] = labels.iloc[0].upper()
    labels.set_axis(labels.index.astype(int)).to_csv("labels.csv", header=False)
    pd.testing.assert_frame_equal(predictions(command, "long.csv"), expected)


def test_the_label_is_never_a_reading_and_text_is_never_a_formula(command, files, tmp_path):
    table, labels = files
    table.assign(Outcome=table["patient"].map(labels == "sick") * 1).to_csv("long.csv", index=False)
    labels.replace("sick", "=1+1").to_csv("labels.csv")
    assert "Named like the label, so not used: 'Outcome'" in command(FIT.format("long.csv"))[2]
    assert command("classify predict model long.csv -o out.csv")[0] == 0
    assert ",'=1+1," in (tmp_path / "out.csv").read_text()


def test_a_file_with_only_a_header_is_a_record_without_readings(command, files, tmp_path):
    (tmp_path / "folder/007.csv").write_text("time,hr,temp,lab,age,ward\n")
    assert 0 < predictions(command, "folder").loc["007", "p_sick"] < 1


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("labels.csv", "\n005,", "\n995,", "Record '005' has no label"),
        ("labels.csv", "sick", "well", "one class"),
        ("labels.csv", "outcome\n", "outcome\n005,other\n", "Record '005' has more than one"),
        (
            "folder/005.csv",
            "ward\n",
            "ward\n0,low,1,1,,\n",
            "line 2 of 005.csv, column 'hr': 'low'",
        ),
        ("folder/005.csv", "ward\n", "ward\n0,1\n", "005.csv: line 2 has 2 fields"),
        (
            "folder/005.csv",
            "ward\n",
            "ward\n0,1,1,1,3,\n",
            "'age' is static, but varies in record '005'",
        ),
    ],
)
def test_an_error_names_its_cause(command, files, tmp_path, file, old, new, cause):
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    assert cause in command(FIT.format("folder"))[0]
    assert not (tmp_path / "model").exists()


def test_predict_refuses_what_does_not_fit(command, files):
    command(FIT.format("long.csv"))
    files[0].assign(stranger=1.5).to_csv("more.csv", index=False)
    assert "'stranger'" in command("classify predict model more.csv -o out.csv")[0]
    assert command("classify predict model more.csv -o out.csv --ignore stranger")[0] == 0
    assert "needs a saved Imputer" in command("impute in.csv -o out.csv --load model")[0]
    assert "among the records" in command("classify predict model folder -o folder/out.csv")[0]


def test_row_numbers_are_taken_neither_for_ids_nor_for_readings(command, files):
    table, labels = files
    expected = predictions(command, "folder").to_numpy()
    for name, rows in table.groupby("patient"):
        rows.assign(patient=int(name)).reset_index(drop=True).to_csv(f"folder/{name}.csv")
    labels.sample(frac=1, random_state=0).reset_index().rename_axis("row").to_csv("labels.csv")
    assert (predictions(command, "folder").to_numpy() == expected).all()


def test_a_code_is_the_same_level_in_any_file(command, files):
    table = files[0].assign(
        ward=files[0]["patient"].map(files[1]).map({"sick": "01", "well": "ER"})
    )
    table.to_csv("long.csv", index=False)
    expected = predictions(command, "long.csv", "--keep ward")
    table.query("ward == '01'").to_csv("some.csv", index=False)
    command("classify predict model some.csv -o out.csv")
    np.testing.assert_allclose(
        pd.read_csv("out.csv")["p_sick"], expected["p_sick"][files[1] == "sick"], atol=1e-5
    )


def test_a_column_that_holds_the_label_stops_the_fit(command, files):
    labels = (files[1] == "sick") * 1
    labels.to_csv("labels.csv")
    files[0].assign(died=files[0]["patient"].map(labels)).to_csv("long.csv", index=False)
    assert "--ignore died" in command(FIT.format("long.csv"))[0]
    assert "no column is named 'dead'" in command(FIT.format("long.csv") + " --ignore dead")[0]
    assert "Time: 'time'" in command(FIT.format("long.csv") + " --ignore died")[2]
    assert "AUROC 1.000" in command(FIT.format("long.csv") + " --keep DIED")[2]


def test_labels_among_the_records_and_records_without_one(command, files):
    table, labels = files
    expected = predictions(command, "long.csv")
    table.assign(result=table["patient"].map(labels)).to_csv("long.csv", index=False)
    fit = FIT.format("long.csv").replace("--labels labels.csv", "--label Result")
    assert "Pass --labels" in command(fit.replace("--label Result", ""))[0]
    assert command(fit)[0] == command("classify predict model long.csv -o out.csv")[0] == 0
    np.testing.assert_allclose(pd.read_csv("out.csv")["p_sick"], expected["p_sick"])
    table.assign(result=table["patient"].map(labels[2:])).to_csv("long.csv", index=False)
    assert "--skip-unlabelled" in command(fit)[0]
    assert "Read 22 records" in command(fit + " --skip-unlabelled")[2]


def test_a_threshold_an_explanation_and_other_units(command, files):
    command(FIT.format("long.csv"))
    predict = "classify predict model long.csv -o out.csv"
    said = command(f"{predict} --threshold 0.9 --positive WELL --explain why.csv")[2]
    found = pd.read_csv("out.csv")
    assert ((found["prediction"] == "well") == (found["p_well"] >= 0.9)).all()
    assert f"'well' reaches 0.9 in {(found['p_well'] >= 0.9).sum()} records" in said
    assert "a threshold of 0.9 gave sensitivity" in said
    assert pd.read_csv("why.csv", index_col=0).abs().mean().idxmax() == "hr"
    assert "fit it with --online" in command(f"{predict} --over-time")[0]
    files[0].assign(temp=files[0]["temp"] * 1.8 + 32).to_csv("long.csv", index=False)
    assert "--keep temp" in command(predict)[0]
    assert command(f"{predict} --keep temp")[0] == 0


def test_labels_for_each_time_from_a_column_or_a_file(command, files):
    table = files[0].assign(time=[f"{hour:02.0f}:30" for hour in files[0]["time"]])
    table["septic"] = (table["patient"].map(files[1]).eq("sick") & (table["time"] > "15")) * 1
    table.to_csv("both.csv", index=False)
    table.drop(columns="septic").to_csv("long.csv", index=False)
    table[["septic", "time", "patient"]][::-1].to_csv("labels.csv", index=False, sep=";")
    assert "pass --online" in command(FIT.format("long.csv"))[0]
    curves = []
    for fit in (FIT.format("long.csv"), FIT.format("both.csv").replace("s labels.csv", " septic")):
        assert command(f"{fit} --online")[0] == 0
        command("classify predict model long.csv -o out.csv --over-time --threshold 0.3")
        curves.append(pd.read_csv("out.csv"))
    pd.testing.assert_frame_equal(*curves)
    assert curves[0]["time"].equals(table["time"])
    assert (curves[0]["prediction"] == table["septic"]).mean() > 0.8


def test_a_quantity_goes_to_regress(command, files, tmp_path):
    table = files[0]
    days = (table.groupby("patient")["hr"].mean() - 70).round(2).rename("days")
    days.mask(days.index == "000", -1).to_csv("labels.csv", sep=";", decimal=",")
    assert "pyg-imts regress" in command(FIT.format("long.csv"))[0]
    options = "--label days --na days=-1 --skip-unlabelled --report page.html"
    assert "R²" in command(f"{FIT.format('long.csv').replace('classify', 'regress')} {options}")[2]
    assert "Predicting days from long.csv" in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "needs a saved Classifier" in command("classify predict model long.csv -o out.csv")[0]
    assert command("regress predict model long.csv -o out.csv --coverage 0.8")[0] == 0
    fitted = Regressor(static=["age", "ward"], record="patient", time="time")
    fitted.fit(table[table["patient"] != "000"], days)
    expected = np.column_stack([fitted.predict(table), *fitted.intervals(table, 0.8)])
    np.testing.assert_allclose(pd.read_csv("out.csv", index_col=0), expected, rtol=1e-4)
