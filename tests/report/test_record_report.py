import html
import re

import numpy as np
import pandas as pd
import pytest

from pyg_imts import Classifier, report

NAMES = {"hr": "<script>1</script>", "temp": r"$\bad{$ & {{ 7 * 7 }}", "lab": '"><img src=x>'}
CLASSES = ["<b>$\\bad{$", "_well"]


@pytest.fixture(scope="module")
def cohort(make_records):
    records, labels = make_records(40, sick=0.4)
    dated = [r.set_axis(pd.Timestamp("2024") + pd.to_timedelta(r.index, "h")) for r in records]
    return [r[list(NAMES)].rename(columns=NAMES) for r in dated], np.where(
        labels == "sick", *CLASSES
    )


@pytest.fixture(scope="module")
def classifier(cohort):
    return Classifier(model_params={"parts": ["linear"]}, online=True).fit(*cohort)


def test_the_page_stands_alone_and_names_stay_text(classifier, cohort, tmp_path):
    report.write_records_report(classifier, *cohort, tmp_path / "page.html", title=NAMES["hr"])
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert page.count("<svg") == 4
    assert not re.search(r"<(script|img|link|b)\b|href=\"[^#]", page)
    assert all(html.unescape(page).count(name) >= 2 for name in (*NAMES.values(), CLASSES[0]))
    assert f"{classifier.validation_.loc['blend', 'auroc']:.3f} <small>" in page


def test_the_plots_show_the_classifiers_numbers(classifier, cohort):
    false, true = report.plot_curves(classifier).axes[0].lines[0].get_data()
    area = classifier.validation_.loc["blend", "auroc"]
    assert -np.trapezoid(true, false) == pytest.approx(area, abs=0.005)
    effects, _, _, _, curve, *_ = report.plot_records(classifier, *cohort, sensors=[]).axes
    record = cohort[0][int(re.match(r"Record (\d+)", effects.get_title("left"))[1])]
    expected = classifier.predict_proba_over_time([record])[0][CLASSES[0]]
    np.testing.assert_allclose(curve.lines[0].get_ydata(), expected)


def test_several_classes_each_get_a_curve(cohort):
    labels = np.where(np.arange(40) % 2, cohort[1], "other")
    fitted = Classifier(model_params={"parts": ["linear"]}).fit(cohort[0], labels)
    figure = report.plot_curves(fitted)
    figure.draw_without_rendering()
    assert [text.get_text() for text in figure.legends[0].texts] == fitted.classes_.tolist()
