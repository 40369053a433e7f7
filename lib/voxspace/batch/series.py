"""Execute the jobs of one notebook, and give each run its label and folder."""

import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from voxspace.batch.blocks import corpus_size, read_blocks
from voxspace.batch.execution import execute
from voxspace.batch.plan import Job
from voxspace.errors import InputError, NotebookError
from voxspace.progress import say
from voxspace.record.files import RECORD, file_name
from voxspace.record.results import Run, load_runs


@dataclass
class Series:
    """The runs of one notebook that have finished, and a line on each of the others."""

    jobs: list[Job] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    executed: list[Any] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    errors: list[Exception] = field(default_factory=list)


def execute_all(jobs: list[Job], folder: Path, stop: threading.Event) -> Series:
    """Execute one notebook's jobs, going on after a failure but not after `stop`. Several get a subfolder each."""
    series = Series()
    notebook = jobs[0].notebook
    places = []
    for number, job in enumerate(jobs, 1):
        settings = ", ".join(f"{name}={value}" for name, value in job.swept.items())
        title = " ".join(filter(None, [notebook.name, job.parameters.get("corpus"), settings]))
        if job.lacks:
            series.left_out.append(
                f"The run of {title} was left out, since it needs the extra {job.lacks}. "
                f'To install that, run pip install ".[{job.lacks}]" in the checkout.'
            )
            say(series.left_out[-1])
            continue
        place = folder.with_name(f".{number}")
        try:
            if stop.is_set():
                raise KeyboardInterrupt
            say(title)
            executed = execute(job, place, stop)
        except (InputError, NotebookError) as error:
            series.errors.append(error)
            series.failed.append(f"{title}: {error}")
            say(f"Error: {series.failed[-1] if len(jobs) > 1 else error}")
            continue
        except KeyboardInterrupt:
            stop.set()
            series.failed.append(f"{title}, and any runs after it: interrupted.")
            break
        run = load_runs(place / RECORD)[0] if (place / RECORD).exists() else Run(notebook.name, notebook.name)
        run.notebook = notebook.name
        run.title = notebook.title
        run.label += f" ({settings})" if settings else ""
        if size := corpus_size(read_blocks(executed, run)):
            run.corpus["size"] = size
        places.append(place)
        series.jobs.append(job)
        series.runs.append(run)
        series.executed.append(executed)
    _tell_apart(series.jobs, series.runs)
    for run, place in zip(series.runs, places, strict=True):
        if series.left_out:
            run.provenance["left_out"] = series.left_out
        if len(jobs) > 1:
            run.folder = file_name(run.label)
            folder.mkdir(exist_ok=True)
        place.rename(folder / run.folder)
    return series


def _tell_apart(jobs: list[Job], runs: list[Run]) -> None:
    """Give runs of one label a setting in which they differ, and number any that would still share a folder."""
    alike: dict[str, list[tuple[Job, Run]]] = {}
    for job, run in zip(jobs, runs, strict=True):
        alike.setdefault(run.label, []).append((job, run))
    for group in alike.values():
        settings = [run.parameters | job.parameters for job, run in group]
        names = dict.fromkeys(name for job, _ in group for name in job.parameters if name != "corpus")
        telling = [name for name in names if len({repr(each.get(name)) for each in settings}) == len(group)]
        words = [name for name in telling if isinstance(settings[0].get(name), str)]
        if len(group) > 1 and telling:
            name = (words or telling)[0]  # a word such as "whisper" says more than a number
            for (_, run), each in zip(group, settings, strict=True):
                run.label += f" ({name}={each.get(name)})"
    taken = set()
    for number, run in enumerate(runs, 1):
        while file_name(run.label).lower() in taken:
            run.label = f"{number}. {run.label}"
        taken.add(file_name(run.label).lower())
