"""Run the examples in the docs. A block whose first line names a file is that file; `files` lists recordings."""

import importlib
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest

from voxspace.batch import stored
from voxspace.batch.notebooks import collection
from voxspace.record.results import load_runs

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def without_code(page):
    return re.sub(r"(`+).+?\1", "code", page.read_text(encoding="utf-8"), flags=re.S)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, record_clip, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "data", tmp_path / "data")
    namespace = {}
    for kind, name, text in blocks(page):
        if name == "files":
            assert all(record_clip(line).exists() for line in text.splitlines())
        elif name:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        elif kind == "python":
            exec(text, namespace)
        else:
            for program, *words in (shlex.split(line, comments=True) for line in text.splitlines()):
                command = [Path(sys.executable).with_name(program), *words]
                if program == "make":  # these tests are running under it
                    command = ["make", "--dry-run", "-C", ROOT, *words]
                done = subprocess.run(command, capture_output=True, text=True)
                assert done.returncode == 0, done.stdout + done.stderr


def test_links_lead_somewhere():
    for page in [*PAGES, *ROOT.glob("figures/**/*.md")]:
        for target in re.findall(r"(?<!\\)\]\(([^)#:]+)[)#]", without_code(page)):
            assert (page.parent / unquote(target)).exists(), (page, target)


def test_the_references_list_every_parameter_and_name():
    commands, library = (
        (ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("commands.md", "library.md")
    )
    assert all(f"`{name}`" in commands for notebook in collection().values() for name in notebook.parameters)
    for module, listed in re.findall(r"\| `(voxspace\.\w+)` \| (.*) \|", library):
        names, found = set(re.findall(r"\w+", listed)), importlib.import_module(module)
        assert names == set(getattr(found, "__all__", names & set(dir(found))))


def test_the_readme_and_the_stored_results_are_those_of_the_figures():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert readme == stored.with_readme_table(readme), "run scripts/update_readme.py"
    records = [load_runs(path) for path in sorted(ROOT.glob("figures/*/record.json"))]
    kept = sorted((run for findings in stored.load() for run in findings.runs), key=lambda run: run.notebook)
    assert kept == stored.select(records)
    assert {"lfda", "tfpc", "fpca"} <= {run.notebook for run in kept}


FOUR = ("language_systems", "voxlingua-dev, 4 languages", "ranking")
THIRTEEN = ("language_systems", "voxlingua-dev, 13 languages", "ranking")
VERIFIER = ("speaker_systems", "dspspeech", "headline")
READINGS = ("lfda", "common-voice-sample, Whisper embeddings", "readings")


@pytest.mark.parametrize(
    ("place", "row", "column", "text"),
    [
        (FOUR, "reference", "Error (%)", "{:.1f}% (the TFPC paper's reference)"),
        (FOUR, "classic", "Error (%)", "reference) | **{:.1f}%**"),
        (THIRTEEN, "untrained whisper", "Error (%)", "{:.1f}% (untrained)"),
        (THIRTEEN, "whisper", "Error (%)", "(untrained) | **{:.1f}%**"),
        (VERIFIER, "Better DTW", "EER (%)", "{:.1f}% (the better DTW)"),
        (VERIFIER, "Default system", "EER (%)", "DTW) | **{:.1f}%**"),
        (VERIFIER, "Default system, three enrolments", "False accepts (%)", "{:.1f}% let in"),
        (VERIFIER, "Default system, three enrolments", "Misses (%)", "{:.0f}% of true speakers missed"),
        (READINGS, "Scaling: Orthonormal", "Gain", "LFDA is {:.1f} points ahead"),
    ],
)
def test_the_readmes_other_figures_are_the_stored_ones(place, row, column, text):
    notebook, label, table = place
    runs = {run.label: run for run in load_runs(ROOT / "figures" / notebook / "record.json")}
    value = runs[label].tables[table].rows[row][column].value
    assert text.format(value) in (ROOT / "README.md").read_text(encoding="utf-8")
