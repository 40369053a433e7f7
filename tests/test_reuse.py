"""Which runs are taken from the cache, and which notebooks run at once, with a stand-in for the kernel."""

import shutil
import threading
from dataclasses import replace
from pathlib import Path

import nbformat
import pytest
from click.testing import CliRunner

from voxspace.batch import kernel, plan, reuse
from voxspace.cli import main
from voxspace.corpus import load_corpus
from voxspace.record.files import write_results
from voxspace.record.results import Cell, Run, Table
from voxspace.resources import bundled
from voxspace.storage import releases


class Kernels:
    """Each run records how many there have been. `meanwhile` is called during it, and may return a warning."""

    def __init__(self):
        self.names = []
        self.meanwhile = lambda job, stop: None

    def __call__(self, job, folder, stop):
        self.names.append(job.notebook.name)
        cell = nbformat.v4.new_code_cell()
        if warning := self.meanwhile(job, stop):
            cell.outputs = [nbformat.v4.new_output("stream", name="stderr", text=warning)]
        table = Table("t", "T", "", 1, {"r": {"c": Cell(len(self.names))}})
        write_results(folder, [Run("x", "x", tables={"t": table})])
        executed = nbformat.v4.new_notebook(cells=[cell])
        nbformat.write(executed, folder / job.notebook.path.name)
        return executed


@pytest.fixture(scope="module")
def vowels():
    return load_corpus("japanese-vowels")


@pytest.fixture
def kernels(monkeypatch, tmp_path, vowels):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VOXSPACE_CACHE", str(tmp_path / "cache"))
    for name in ("package", "data"):
        Path(name).mkdir()
        Path(name, "file").write_text("as released")
    monkeypatch.setattr(reuse, "_PACKAGE", tmp_path / "package")
    monkeypatch.setattr(reuse, "bundled", tmp_path.joinpath)
    monkeypatch.setattr(plan, "_corpus", lambda job, chosen: vowels if job.notebook.name == "fpca" else None)
    monkeypatch.setattr(kernel, "run_notebook", kernels := Kernels())
    return kernels


def run(*arguments, status=0):
    done = CliRunner().invoke(main, ["run", *arguments], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.stderr


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*.*")}


def test_an_unchanged_preset_is_run_once(kernels):
    assert "reused" not in run("fpca", "--out", "first")
    assert "reused" in run("fpca", "--out", "second")
    assert kernels.names == ["fpca"]
    assert contents("first") == contents("second")


@pytest.mark.parametrize("change", ["package", "data", "labels", "notes", "installed"])
def test_a_change_to_anything_that_it_reads_runs_it_again(kernels, monkeypatch, vowels, change):
    run("fpca")
    if change == "labels":
        other = replace(vowels, table=vowels.table.assign(speaker=vowels.table["speaker"] + "x"))
        monkeypatch.setattr(plan, "_corpus", lambda job, chosen: other)
    elif change == "notes":
        monkeypatch.setattr(plan, "_corpus", lambda job, chosen: replace(vowels, notes=("One is left out.",)))
    elif change == "installed":
        Path("site/matplotlib-99.dist-info").mkdir(parents=True)
        monkeypatch.syspath_prepend("site")
    else:
        Path(change, "file").write_text("as rewritten")
    run("fpca")
    assert kernels.names == ["fpca", "fpca"]


@pytest.mark.parametrize("arguments", [["fpca", "-p", "seed=0"], ["copy/fpca.ipynb"], ["explore"]])
def test_other_runs_are_never_reused(kernels, arguments):
    Path("copy").mkdir()
    shutil.copy(bundled("notebooks", "fpca.ipynb"), "copy")
    run(*arguments)
    run(*arguments)
    assert len(kernels.names) == 2


def test_a_run_that_warned_or_whose_code_changed_is_not_kept(kernels):
    def edit(job, stop):
        Path("package/file").write_text("as rewritten")

    kernels.meanwhile = lambda job, stop: "No font has this script."
    run("fpca")
    kernels.meanwhile = edit
    run("fpca")
    Path("package/file").write_text("as released")
    run("fpca")
    assert len(kernels.names) == 3


def test_an_editable_library_has_no_version_to_trust(tmp_path, monkeypatch):
    (folder := tmp_path / "hmmlearn-1.dist-info").mkdir()
    (folder / "METADATA").write_text("Name: hmmlearn\nVersion: 1\n")
    (folder / "direct_url.json").write_text('{"dir_info": {"editable": true}}')
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(releases.UndigestableError, match="hmmlearn"):
        releases.all_installed()


def test_bundled_notebooks_run_at_once(kernels):
    all_started = threading.Barrier(3, timeout=60)

    def meet(job, stop):
        all_started.wait()

    kernels.meanwhile = meet
    run()
    assert all(Path("reports", name, "report.html").exists() for name in ("lfda", "tfpc", "fpca"))


@pytest.mark.parametrize("arguments", [["lfda", "tfpc", "--jobs", "1"], ["lfda", "tfpc.ipynb"]])
def test_notebooks_take_turns_on_request_or_if_one_is_the_users(kernels, arguments):
    shutil.copy(bundled("notebooks", "tfpc.ipynb"), ".")
    threads = set()
    kernels.meanwhile = lambda job, stop: threads.add(threading.current_thread())
    run(*arguments)
    assert kernels.names == ["lfda", "tfpc"]
    assert len(threads) == 1


def test_an_interrupt_stops_all_and_keeps_what_has_ended(kernels):
    fpca_started = threading.Event()

    def interrupt(job, stop):
        if job.notebook.name == "fpca":
            fpca_started.set()
            return
        assert (fpca_started if job.notebook.name == "lfda" else stop).wait(60)
        raise KeyboardInterrupt

    kernels.meanwhile = interrupt
    run(status=130)
    assert [path.parent.name for path in Path("reports").glob("*/report.html")] == ["fpca"]
