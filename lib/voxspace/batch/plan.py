"""From what the user asked for to a list of executions, all checked before any starts."""

from __future__ import annotations

import importlib
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_origin

from voxspace.batch.notebooks import Notebook, collection, find_notebook
from voxspace.errors import InputError
from voxspace.record.own import import_own
from voxspace.record.parameters import check_names, validate
from voxspace.storage.digest import digest

if TYPE_CHECKING:
    from voxspace.corpus import Corpus

MAX_RUNS = 1000
#: The modules that each extra brings.
EXTRAS = {"whisper": ("huggingface_hub", "ml_dtypes", "onnx", "safetensors"), "cluster": ("distributed",)}


@dataclass(frozen=True)
class Job:
    """One execution. `swept` holds the parameters that set it apart from the others of its notebook."""

    notebook: Notebook
    parameters: dict[str, Any]
    swept: dict[str, Any]
    #: Why it is bound to fail, where that is plain without a kernel.
    refusal: str = ""
    #: The extra that its preset needs, if that is not installed. The job is then left out.
    lacks: str = ""
    #: The name of the preset, if this is a bundled notebook under it with nothing changed.
    preset: str = ""
    #: A digest of its corpus, and of all that a report says about that.
    corpus_key: str = ""


def parse_assignments(texts: Sequence[str]) -> dict[str, Any]:
    """Split each ``NAME=VALUE`` at its first ``=``."""
    if wrong := [text for text in texts if "=" not in text]:
        raise InputError(f"A parameter is given as NAME=VALUE, not '{wrong[0]}'.")
    return {name.strip(): value for name, _, value in (text.partition("=") for text in texts)}


def read_sweep(path: Path) -> dict[str, Any]:
    """Read a YAML parameter file. Values stay text, so that ``no`` is Norwegian; paths start from the file."""
    import yaml

    from voxspace.corpus.readers.text import read_text

    try:
        sweep = yaml.load(read_text(path), Loader=yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(sweep, dict) or not sweep:
        raise InputError(f"{path} must hold lines such as 'seed: [0, 1]'.")
    return {name: _anchored(name, value, path.parent.absolute()) for name, value in sweep.items()}


def _anchored(name: str, value: Any, folder: Path) -> Any:
    """A parameter's value, or lists of them, with each path starting from `folder`."""
    from voxspace.corpus.loading import is_corpus_name
    from voxspace.corpus.options import SEPARATOR

    if isinstance(value, list):
        return [_anchored(name, item, folder) for item in value]
    if not isinstance(value, str) or not value:
        return value
    if name == "own" and "," in value:
        return [_anchored(name, entry.strip(), folder) for entry in value.split(",") if entry.strip()]
    path = os.path.join(folder, os.path.expanduser(value))
    match name:
        case "corpus":
            is_path = not is_corpus_name(value.partition(SEPARATOR)[0])
        case "notebooks":
            is_path = value.endswith(".ipynb")
        case "checkpoint":  # or else a name on the hub
            is_path = value.startswith((".", "~")) or os.path.isdir(path)
        case "own":  # or else it is looked for in the other places
            is_path = ".py:" in value and os.path.isfile(path.rpartition(":")[0]) and "," not in path
        case _:
            is_path = name == "clip"
    return path if is_path else value


def named_notebooks(names: Sequence[str], given: dict[str, Any]) -> list[Notebook]:
    """Those named in the command, or else in the parameter file."""
    names = names or [str(name) for name in _listed(given.get("notebooks", []))]
    return [find_notebook(name) for name in dict.fromkeys(names)]


def plan(names: Sequence[str], preset: str, given: dict[str, Any]) -> list[Job]:
    """Every combination of the lists in `given`, for each notebook and each corpus of its preset.

    A given corpus replaces the preset's. Without `names`, the papers' notebooks that suit it are run.
    """
    named = named_notebooks(names, given)
    given = {name: value for name, value in given.items() if name != "notebooks"}
    notebooks = named or [notebook for notebook in collection().values() if "paper" in notebook.about]
    if len({notebook.name for notebook in notebooks}) < len(notebooks):
        raise InputError("Two of the notebooks have the same name, and would share a folder.")
    check_names(given, {name: None for notebook in notebooks for name in notebook.parameters})
    jobs = [job for notebook in notebooks for job in _expand(notebook, preset, given)]
    for job in jobs:
        _check_own(job)
    objections = []
    suited = []
    for job in jobs:
        corpus = None if job.lacks else _corpus(job, chosen=bool(named))
        if corpus is None:
            suited.append(job)
        elif objection := _objection(job, corpus, chosen=bool(named)):
            objections.append(objection)
        else:
            suited.append(replace(job, refusal=_refusal(job, corpus), corpus_key=_corpus_key(corpus)))
    jobs = suited
    if (named and objections) or not jobs:
        raise InputError("\n".join(dict.fromkeys(objections)))
    if all(job.refusal for job in jobs):
        raise InputError("\n".join(dict.fromkeys(job.refusal for job in jobs)))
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
    varied = [name for name, values in choices.items() if len(values) > 1 and name != "corpus"]
    unchanged_preset = preset if notebook.is_bundled and not choices else ""
    jobs: dict[str, Job] = {}
    for base in bases:
        settings = dict(base)
        lacks = _lacking(settings.pop("needs", ""))
        for chosen in product(*choices.values()):
            parameters = validate(settings | dict(zip(choices, chosen, strict=True)), notebook.parameters)
            swept = {name: parameters[name] for name in varied}
            job = Job(notebook, parameters, swept, lacks=lacks, preset=unchanged_preset)
            jobs.setdefault(repr(parameters), job)
    return list(jobs.values())


def _lacking(extra: str) -> str:
    """The extra's name if it is not installed."""
    if extra and extra not in EXTRAS:
        raise InputError(f"A preset needs '{extra}', but the extras are {' and '.join(EXTRAS)}.")
    try:
        for module in EXTRAS.get(extra, ()):
            importlib.import_module(module)
    except ImportError:
        return extra
    return ""


def _corpus(job: Job, chosen: bool) -> Corpus | None:
    """Load a job's corpus, which downloads and checks it."""
    from voxspace.corpus import load_corpus

    task = job.notebook.about.get("task")
    if "corpus" not in job.parameters or not task:
        return None
    skip_bad = job.parameters.get("skip_bad", False)
    return load_corpus(job.parameters["corpus"], skip_bad=skip_bad, task=task if chosen else None)


def _corpus_key(corpus: Corpus) -> str:
    return digest(corpus.digest, corpus.name, corpus.origin, corpus.layout, corpus.credit, corpus.notes)


def _objection(job: Job, corpus: Corpus, chosen: bool) -> str:
    """Say why the notebook is not for this kind of corpus."""
    task = job.notebook.about["task"]
    contents = job.notebook.about.get("content")
    if contents and corpus.content not in contents:
        return f"{job.notebook.name} needs {' or '.join(contents)}, but {corpus.name} holds {corpus.content}."
    languages = corpus.table["language"].nunique() > 1
    if not chosen and languages != (task == "language"):
        return f"{job.notebook.name} is for {task} corpora, and {corpus.name} does not look like one."
    return ""


def _refusal(job: Job, corpus: Corpus) -> str:
    """Say what a bundled notebook would find lacking in the corpus's labels. A copy may have been changed."""
    from voxspace.protocols.splits import require_languages
    from voxspace.protocols.trials import require_phrases

    if not job.notebook.is_bundled:
        return ""
    given = job.parameters
    try:
        if job.notebook.about["task"] == "speaker":
            require_phrases(corpus, given.get("phrases", ()), skip_bad=given.get("skip_bad", False))
        else:
            # The notebook may choose among the languages, so any two with enough speakers will do.
            speakers = corpus.table.groupby("language")["speaker"].nunique()
            usable = [language for language, count in speakers.items() if language and count >= 2]
            languages = given.get("languages") or (usable if len(usable) >= 2 else ())
            require_languages(corpus, languages, min_speakers=2)
    except InputError as error:
        return f"{job.notebook.name}: {error}"
    return ""


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
