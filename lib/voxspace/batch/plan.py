"""From what the user asked for to a list of executions, all checked before any starts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, get_origin

from voxspace.batch.notebooks import Notebook, collection, find_notebook
from voxspace.errors import InputError
from voxspace.record.own import import_own
from voxspace.record.parameters import check_names, validate

MAX_RUNS = 1000


@dataclass(frozen=True)
class Job:
    """One execution. `swept` holds the parameters that set it apart from the others of its notebook."""

    notebook: Notebook
    parameters: dict[str, Any]
    swept: dict[str, Any]


def parse_assignments(texts: Sequence[str]) -> dict[str, Any]:
    """Split each ``NAME=VALUE`` at its first ``=``."""
    if wrong := [text for text in texts if "=" not in text]:
        raise InputError(f"A parameter is given as NAME=VALUE, not '{wrong[0]}'.")
    return {name.strip(): value for name, _, value in (text.partition("=") for text in texts)}


def read_sweep(path: Path) -> dict[str, Any]:
    """Read a YAML parameter file. Values stay text, so that ``no`` is Norwegian; paths start from the file."""
    import yaml

    from voxspace.corpus.loading import is_corpus_name
    from voxspace.corpus.readers.text import read_text

    try:
        sweep = yaml.load(read_text(path), Loader=yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(sweep, dict) or not sweep:
        raise InputError(f"{path} must hold lines such as 'seed: [0, 1]'.")
    if "corpus" in sweep:
        names = [str(name) for name in _listed(sweep["corpus"])]
        sweep["corpus"] = [
            n if is_corpus_name(n) else str(path.parent.absolute() / Path(n).expanduser()) for n in names
        ]
    return sweep


def plan(names: Sequence[str], preset: str, given: dict[str, Any]) -> list[Job]:
    """Every combination of the lists in `given`, for each notebook and each corpus of its preset.

    A given corpus replaces the preset's. Without `names`, the papers' notebooks that suit it are run.
    """
    given = dict(given)
    names = list(names) or [str(name) for name in _listed(given.get("notebooks", []))]
    given.pop("notebooks", None)
    notebooks = [find_notebook(name) for name in dict.fromkeys(names)]
    notebooks = notebooks or [notebook for notebook in collection().values() if "paper" in notebook.about]
    if len({notebook.name for notebook in notebooks}) < len(notebooks):
        raise InputError("Two of the notebooks have the same name, and would share a folder.")
    check_names(given, {name: None for notebook in notebooks for name in notebook.parameters})
    jobs = [job for notebook in notebooks for job in _expand(notebook, preset, given)]
    for job in jobs:
        _check_own(job)
    objections = [_objection(job, chosen=bool(names)) for job in jobs]
    if all(objections) or (names and any(objections)):
        raise InputError("\n".join(dict.fromkeys(filter(None, objections))))
    jobs = [job for job, objection in zip(jobs, objections, strict=True) if not objection]
    takers = {
        job.notebook.name for job in jobs if job.parameters.get("own") and "paper" in job.notebook.about
    }
    if len(takers) > 1:
        raise InputError(
            f"own replaces a different step in each of {', '.join(sorted(takers))}. "
            f"Name the notebook that it is for, as in 'voxspace run {min(takers)} -p own=...'."
        )
    return jobs


def _check_own(job: Job) -> None:
    """Import the user's own methods, so that a mistake in them shows before anything is computed."""
    own = job.parameters.get("own")
    if own and isinstance(own, list):
        import_own(own, beside=[job.notebook.path.parent])


def _expand(notebook: Notebook, preset: str, given: dict[str, Any]) -> list[Job]:
    choices = {}
    for name in (name for name in given if name in notebook.parameters):
        values = _listed(given[name])
        takes_list = get_origin(notebook.parameters[name].kind) is list
        is_nested = any(isinstance(value, list) for value in values)
        choices[name] = [given[name]] if takes_list and not is_nested else values
    if not 0 < math.prod(map(len, choices.values())) <= MAX_RUNS:
        raise InputError(f"A sweep has from 1 to {MAX_RUNS} runs a notebook, and no empty list.")
    bases = [{}] if "corpus" in choices else notebook.about.get("presets", {}).get(preset, [{}])
    settings = [
        validate({**base, **dict(zip(choices, values, strict=True))}, notebook.parameters)
        for base in bases
        for values in product(*choices.values())
    ]
    varied = [name for name, values in choices.items() if len(values) > 1 and name != "corpus"]
    distinct = {repr(parameters): parameters for parameters in settings}.values()
    return [Job(notebook, parameters, {name: parameters[name] for name in varied}) for parameters in distinct]


def _objection(job: Job, chosen: bool) -> str:
    """Load the corpus, which downloads and checks it, and say why the notebook cannot use it."""
    from voxspace.corpus import load_corpus

    task = job.notebook.about.get("task")
    contents = job.notebook.about.get("content")
    if "corpus" not in job.parameters or not task:
        return ""
    skip_bad = job.parameters.get("skip_bad", False)
    corpus = load_corpus(job.parameters["corpus"], skip_bad=skip_bad, task=task if chosen else None)
    if contents and corpus.content not in contents:
        return f"{job.notebook.name} needs {' or '.join(contents)}, but {corpus.name} holds {corpus.content}."
    languages = corpus.table["language"].nunique() > 1
    if not chosen and languages != (task == "language"):
        return f"{job.notebook.name} is for {task} corpora, and {corpus.name} does not look like one."
    return ""


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
