"""How long the speaker verifier's scores take on this machine. Always measured, never cached."""

from collections.abc import Callable
from time import process_time
from timeit import repeat

from voxspace.corpus import Corpus
from voxspace.dtw import dtw_distances
from voxspace.lazy import take
from voxspace.parallel import single_threaded
from voxspace.protocols.trials import TrialBlock
from voxspace.sampling import spread
from voxspace.systems.speaker.scorers import COHORT, PhraseComparer, Sequences

_TESTS = 100  # timed, at most


def cpu_seconds(corpus: Corpus, sequences: Sequences, block: TrialBlock) -> dict[str, float]:
    """Processor seconds for a thousand tests against one voice, from a sample of one block's trajectories."""
    rows = block.background[spread(len(block.background), COHORT)]
    speakers = corpus.table["speaker"].to_numpy(str)[rows]
    phrases = corpus.table["phrase"].to_numpy(str)[rows]
    comparer = PhraseComparer().fit(list(take(sequences, rows)), speakers, phrases)
    frames = comparer.frames_
    phrase = comparer.phrases_[0]

    voice = [sequences[block.enrolments[0]]]
    tests = list(take(sequences, block.tests[:_TESTS]))
    calls: dict[str, Callable[[], object]] = {
        "dtw": lambda: dtw_distances(voice, tests),
        "frames": lambda: dtw_distances([frames.units(voice[0])], [frames.units(x) for x in tests]),
        "frames s-norm": lambda: frames.scores(voice, tests, phrase.cohort),
        "vector": lambda: comparer.fixed_scores(voice, tests, phrase),
        "llr": lambda: comparer.scores(voice, tests, phrase),
    }
    with single_threaded():
        best = {
            name: min(repeat(call, timer=process_time, repeat=3, number=1)) for name, call in calls.items()
        }
    return {name: 1000 * seconds / len(tests) for name, seconds in best.items()}
