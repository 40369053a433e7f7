"""Time one side of one stage in this process: ``python -m benchmarks.worker STAGE SIDE SHAPES RESULT``."""

import json
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import stages


def timed(work: stages.Work) -> dict[str, Any]:
    """The best of up to five runs, or of fewer if they take seconds."""
    times: list[float] = []
    answer = None
    while len(times) < 5 and sum(times) < 1.5:
        started = time.perf_counter()
        found = work.run()
        times.append(time.perf_counter() - started)
        if len(times) == 1 and work.answer:
            answer = work.answer(found)
    return {
        "seconds": min(times) * work.factor,
        "scaled": work.factor > 1,
        "flops": work.flops,
        "answer": None if answer is None else np.asarray(answer).tolist(),
    }


def main(stage: str, side: str, shapes: str, path: str) -> None:
    """The first of the shapes only loads and compiles."""
    warnings.simplefilter("ignore")
    prepare = getattr(stages, stage)
    first, *others = json.loads(shapes)
    prepare(side, **first).run()
    Path(path).write_text(json.dumps([timed(prepare(side, **shape)) for shape in others]))


if __name__ == "__main__":
    main(*sys.argv[1:])
