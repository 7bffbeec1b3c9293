import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from pyg_imts import Imputer, report

NAMES = ["<script>alert(1)</script>", r"$\bad{$ & {{ 7 * 7 }}", '"><img src=x>', "温度"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.links = [], [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(scope="module")
def fitted(make_table):
    frame = make_table()[1].set_axis(NAMES, axis=1)
    return Imputer("gaussian").fit(frame), frame


def test_the_page_stands_alone_and_names_stay_text(fitted, tmp_path):
    report.write_report(*fitted, tmp_path / "page.html", title=NAMES[0])
    page = Page(tmp_path / "page.html")
    assert page.tags.count("svg") == 5 + fitted[0].flag(fitted[1]).count().any()
    assert not {"script", "img", "link"} & set(page.tags)
    assert all(re.match("#|data:", link) for link in page.links)
    assert all(page.texts.count(name) >= 5 for name in NAMES)
    assert f"{fitted[0].validation_['mae'].iloc[0]:.4g}" in page.texts


def test_the_plots_show_the_imputers_numbers(fitted):
    imputer, frame = fitted
    errors, filled = imputer.validation_, imputer.transform(frame)
    np.testing.assert_array_equal(
        report.plot_gaps(frame[::-1]).axes[0].images[0].get_array(), frame.isna().T
    )
    np.testing.assert_array_equal(
        report.plot_graph(imputer).axes[0].images[0].get_array(), imputer.graph_
    )
    widths = [bar.get_width() for bar in report.plot_error_by_sensor(imputer).axes[0].patches]
    assert widths == sorted(errors["mae"] / errors["interpolation_mae"])
    dots = report.plot_fills(frame, filled, columns=NAMES[3:]).axes[0].lines[1].get_ydata()
    assert set(dots[~np.isnan(dots)]) < set(filled[NAMES[3]][frame[NAMES[3]].isna()])

    by_length = imputer.gap_validation_
    assert by_length["hidden_readings"].sum() == errors["hidden_readings"].sum()
    assert by_length["interpolation_mae"].iloc[0] < by_length["interpolation_mae"].iloc[-1]
    np.testing.assert_array_equal(
        report.plot_error_by_gap_length(imputer).axes[0].lines[0].get_ydata(), by_length["mae"]
    )


@pytest.mark.parametrize(
    "text", ["a\n1\n", "a,b\n1,2\n,3\n", "time,id,x,y\n0,p,1,\n0,q,2,3\n1,p,,4\n"]
)
def test_the_command_reports_on_the_smallest_tables(text, tmp_path):
    from typer.testing import CliRunner

    from pyg_imts.cli.main import app

    (tmp_path / "in.csv").write_text(text)
    line = f"impute {tmp_path}/in.csv -o {tmp_path}/out.csv --report {tmp_path}/page.html"
    CliRunner().invoke(app, line + " --sensor id" * ("id" in text), catch_exceptions=False)
    assert Page(tmp_path / "page.html").tags.count("svg") == 2
    assert pd.read_csv(tmp_path / "out.csv").notna().any(axis=None)
