"""Time one side of one stage in this process: ``python -m benchmarks.worker STAGE SIDE SCALE RESULT.npz``."""

import resource
import sys
import time
import warnings
from typing import Any

import numpy as np

from benchmarks import stages


def main(stage: str, side: str, scale: str, path: str) -> None:
    """Keep the best of up to five runs, or of one if it takes seconds, after a small one that compiles."""
    warnings.simplefilter("ignore")
    prepare = getattr(stages, stage)
    prepare(side, 0.1).run()
    work, times = prepare(side, float(scale)), list[float]()
    result: dict[str, Any] = {}
    while len(times) < 5 and sum(times) < 3:
        started = time.perf_counter()
        found = work.run()
        times.append(time.perf_counter() - started)
        if len(times) == 1:
            result["peak"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
            if work.answer and (answer := work.answer(found)) is not None:
                result["answer"] = answer
    np.savez(path, seconds=min(times) * work.factor, scaled=work.factor > 1, flops=work.flops, **result)


if __name__ == "__main__":
    main(*sys.argv[1:])
