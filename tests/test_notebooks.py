"""What holds for every notebook. Each has a file of its own for the rest."""

import json

import pytest

from voxspace.resources import bundled


def test_committed_notebooks_hold_no_output():
    for path in bundled("notebooks").glob("*.ipynb"):
        assert not any(cell.get("outputs") for cell in json.loads(path.read_bytes())["cells"]), path


@pytest.mark.slow
@pytest.mark.parametrize(("name", "count"), [("lfda", 60), ("tfpc", 20), ("fpca", 7)])
def test_every_published_figure_has_a_counterpart(demo_reports, results, name, count):
    paired = results(demo_reports / name).dropna(subset="published")
    assert len(paired) == count
    computed = paired[paired["reason"].isna()]
    assert len(computed) > count / 2
    assert (computed["ci_low"] <= computed["value"]).all() and (
        computed["value"] <= computed["ci_high"]
    ).all()
    assert {"report.html", "provenance.json", f"{name}.ipynb", "figures", "tables", "scores"} <= {
        path.name for path in (demo_reports / name).iterdir()
    }


@pytest.mark.slow
def test_reports_open_with_the_kind_of_data_and_are_all_indexed(demo_reports):
    page = (demo_reports / "tfpc/report.html").read_text()
    assert page.index("no evidence about the papers") < page.index("Contents") < page.index("<math")
    assert "it/s" not in page
    assert (demo_reports / "index.html").read_text().count("/report.html") == 7
