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


@pytest.mark.skipif(not stored.load(), reason="needs the results of make figures")
def test_the_readme_and_the_stored_results_are_those_of_the_figures():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert readme == stored.with_readme_table(readme), "run scripts/update_readme.py"
    records = [load_runs(path) for path in sorted(ROOT.glob("figures/*/record.json"))]
    kept = sorted((run for findings in stored.load() for run in findings.runs), key=lambda run: run.notebook)
    assert kept == stored.select(records)
    assert {"lfda", "tfpc", "fpca"} <= {run.notebook for run in kept}
