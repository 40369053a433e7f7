"""Output folders, sweeps and labels, with a stand-in for the kernel."""

import json
import warnings
from pathlib import Path

import nbformat
import pandas as pd
import papermill
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure

from voxspace.batch import series
from voxspace.batch.notebooks import collection
from voxspace.batch.output import LEDGER, Output
from voxspace.batch.page import Page
from voxspace.batch.plan import plan, read_sweep
from voxspace.cli import main
from voxspace.errors import NotebookError
from voxspace.plots import fonts
from voxspace.record.files import write_results
from voxspace.record.results import Cell, Run, Table


@pytest.fixture
def started(monkeypatch, tmp_path):
    """The seeds that were run. 13 fails, 99 is interrupted, and 7 sees the report edited meanwhile."""
    seeds = []

    def execute(job, folder, stop):
        seed = job.parameters.get("seed", 0)
        seeds.append(seed)
        write_results(folder, [Run("x", "x", tables={"t": Table("t", "T", "", 1, {"r": {"c": Cell(seed)}})})])
        if seed == 13:
            raise NotebookError("unlucky")
        if seed == 99:
            raise KeyboardInterrupt
        if seed == 7:
            Path("reports/explore/report.html").write_text("mine")
        return nbformat.v4.new_notebook()

    monkeypatch.setattr(series, "execute", execute)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VOXSPACE_OWN_FOLDERS", "")
    return seeds


def run(*arguments, status=0, notebook="explore"):
    done = CliRunner().invoke(main, ["run", notebook, *arguments], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.stderr


def sweep(seeds, status=0):
    Path("sweep.yaml").write_text(f"seed: {seeds}")
    return run("-f", "sweep.yaml", status=status)


def values(pattern):
    (path,) = Path("reports").glob(pattern)
    return pd.read_csv(path)["value"].tolist()


def test_reports_and_pages_never_share_a_folder(started):
    run("--out", "a", "--markdown", "a/pages")
    Path("link").symlink_to("new")
    Path("new").mkdir()
    for out, pages in [("b", "b"), ("b", "c/../b"), ("new", "link"), ("b", "a"), ("a/pages", "b")]:
        run("--out", out, "--markdown", pages, status=2)
    assert started == [0]
    assert Path("a/explore/report.html").exists() and Path("a/pages/explore/README.md").exists()


def test_an_edit_to_any_file_is_noticed_first_and_kept(started):
    run("--markdown", "pages")
    files = [path for path in Path().rglob("[!.]*") if path.is_file()]
    assert len(files) > 10
    for path in files:
        original = path.read_bytes()
        path.write_bytes(original + b" ")
        assert path.name in run("--markdown", "pages", status=2)
        assert path.read_bytes() == original + b" "
        path.unlink()
    assert started == [0]
    run("--markdown", "pages")


def test_an_edit_during_a_run_costs_neither_side(started):
    run()
    assert "new-results" in run("-p", "seed=7", status=2)
    assert Path("reports/explore/report.html").read_text() == "mine"
    assert values("explore/results.csv") == [0]
    assert values("new-results-*/explore/results.csv") == [7]


def test_files_of_a_version_1_ledger_are_kept_once(started):
    sweep([1, 2])
    ledger = Path("reports", LEDGER)
    ledger.write_text(
        json.dumps({owner: list(files) for owner, files in json.loads(ledger.read_text()).items()})
    )
    Path("reports/explore/report.html").write_text("mine")
    before = {p.relative_to("reports"): p.read_bytes() for p in Path("reports").rglob("[!.]*") if p.is_file()}
    run()
    run()
    (earlier,) = Path("reports").glob("earlier-results-*")
    assert {name: (earlier / name).read_bytes() for name in before} == before
    assert values("explore/results.csv") == [0]


@pytest.mark.parametrize(("bad", "status", "kept"), [(13, 1, [1, 2]), (99, 130, [1])])
def test_a_sweep_keeps_finished_runs_and_earlier_results(started, bad, status, kept):
    sweep([4, 5])
    sweep([1, bad, 2], status)
    assert values("explore/results.csv") == values("comparison.csv") == kept
    assert values("earlier-results-*/explore/results.csv") == [4, 5]
    assert f"seed={bad}" in Path("reports/comparison.html").read_text()


def test_a_comparison_lasts_as_long_as_its_runs(started):
    sweep([1, 2])
    run(notebook="start_here")
    assert values("comparison.csv") == [1, 2]
    run()
    assert not list(Path("reports").rglob("comparison.*"))


@pytest.mark.parametrize("option", ["--out", "--markdown"])
@pytest.mark.parametrize("folder", ["taken/fpca/below", "taken", "new/" + "n" * 300])
def test_an_unusable_folder_is_noticed_before_the_corpus(started, option, folder):
    Path("taken").mkdir()
    Path("taken/fpca").write_text("mine")
    assert "Cannot write" in run("--corpus", "nowhere", option, folder, notebook="fpca", status=2)


def test_paths_in_a_sweep_start_from_its_file(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "s.yaml").write_text(
        "notebooks: [a.ipynb, fpca]\nclip: a.wav\ncheckpoint: [model, openai/whisper-base]\n"
        "corpus: ['data::levels=a/b', 'fsdd::sample=3']"
    )
    assert read_sweep(tmp_path / "s.yaml") == {
        "notebooks": [str(tmp_path / "a.ipynb"), "fpca"],
        "clip": str(tmp_path / "a.wav"),
        "checkpoint": [str(tmp_path / "model"), "openai/whisper-base"],
        "corpus": [f"{tmp_path / 'data'}::levels=a/b", "fsdd::sample=3"],
    }


def test_a_plain_failure_in_a_sweep_spares_the_other_runs():
    jobs = plan(["fpca"], "demo", {"phrases": [[], ["nosuch"]]})
    assert [bool(job.refusal) for job in jobs] == [False, True]


def test_papermill_sees_every_parameter():
    for notebook in collection().values():
        assert list(papermill.inspect_notebook(str(notebook.path))) == list(notebook.parameters)


def test_the_committed_figures_can_be_made_again():
    output = Output(Path(__file__).parents[1] / "figures")
    for files in output.ledger().values():
        assert all(digests and not output._edited(name, digests) for name, digests in files.items())


def labelled_page(folder, labels):
    page = Page("evaluate", "T", {})
    figure = Figure()
    figure.subplots().bar(labels, range(len(labels)))
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        page.figure("bars", figure, "Bars.")
    page.table("t", {(label, "n"): 1 for label in labels}, title="T")
    page.scores("items", pd.DataFrame({"label": labels}, dtype=object))
    page.publish(Output(folder))
    return (folder / "report.html").read_text(encoding="utf-8")


def test_a_script_without_a_font_gets_one_sentence(tmp_path, monkeypatch):
    monkeypatch.setattr(fonts, "_family_with", lambda char: None)
    assert labelled_page(tmp_path, ["日本語", "हिन्दी"]).count("Some labels show as boxes") >= 1


def test_system_fonts_are_used(tmp_path):
    if not all(map(fonts._family_with, "日ह")):
        pytest.skip("no font for Japanese or Hindi is installed")
    assert "boxes" not in labelled_page(tmp_path, ["日本語", "हिन्दी"])


def test_labels_that_are_not_utf8_are_written_and_stay_distinct(tmp_path):
    labelled_page(tmp_path, ["caf\udce9", "caf\udce8"])
    assert pd.read_csv(tmp_path / "results.csv")["row"].nunique() == 2
