import re
from pathlib import Path

import pytest

from benchmarks import report
from examples import (
    classify_icu_stays,
    classify_motion,
    forecast_chickenpox,
    forecast_demand,
    own_network,
)

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_and_code_blocks_run(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r"\]\(([\w./-]+\.(?:md|png))", text):
        assert (page.parent / target).exists()
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})


def test_the_figures_are_the_recorded_ones():
    page = (ROOT / "docs" / "benchmarks.md").read_text(encoding="utf-8")
    assert report.refreshed(page, ROOT / "benchmarks" / "results") == page


def test_the_example_network_beats_guessing():
    assert own_network.main() > 0.5  # Of four classes.


def test_the_demand_example_gains_from_its_covariate():
    assert forecast_demand.main("gaussian") < 0.6


def test_the_motion_example_beats_guessing(real_data):
    assert classify_motion.main(real_data / "uea") > 0.7  # Of four classes.


def test_the_chickenpox_example_beats_a_constant(real_data):
    assert forecast_chickenpox.main(real_data / "pyg_temporal" / "chickenpox.json") < 0.8


def test_the_icu_example_beats_guessing(icu_data):
    assert classify_icu_stays.main(icu_data / "physionet2012", stays=600) > 0.68
