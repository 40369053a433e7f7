"""Whisper's detection of language, beside faster-whisper's in int8. Converting its checkpoint takes transformers."""

import tempfile
from collections.abc import Callable, Iterator
from time import process_time

import numpy as np

from voxspace.corpus import load_corpus
from voxspace.features.stretches import SpeechFinder
from voxspace.parallel import single_threaded
from voxspace.sampling import spread
from voxspace.systems.language.labelled import labelled_speech
from voxspace.systems.language.whisper import RATE, Whisper
from voxspace.systems.language.whisper_front import WhisperFront

CHECKPOINT = "openai/whisper-base"
N_CLIPS = 40


def ours() -> Callable[[np.ndarray], str]:
    """From samples to a code, with the speech detector."""
    front = WhisperFront(Whisper.named(CHECKPOINT))
    finder = SpeechFinder()
    return lambda samples: front.whisper.codes[front(labelled_speech(samples, RATE, finder)).logits.argmax()]


def peer():
    """faster-whisper's model, on one thread."""
    from ctranslate2.converters import TransformersConverter
    from faster_whisper import WhisperModel

    with tempfile.TemporaryDirectory() as folder:
        converter = TransformersConverter(CHECKPOINT, copy_files=["tokenizer.json"])
        converter.convert(folder, quantization="int8", force=True)
        return WhisperModel(folder, device="cpu", compute_type="int8", cpu_threads=1)


def table() -> Iterator[str]:
    """Each side's processor time on the same clips. They take turns, so that both meet the same load."""
    corpus = load_corpus("voxlingua-dev")
    rows = spread(len(corpus), N_CLIPS)
    recordings = [corpus.clips[row].read(RATE) for row in rows]
    languages = corpus.table["language"].to_numpy(str)[rows]
    detect = ours()
    model = peer()
    sides = {
        "voxspace, with its speech detector": detect,
        "faster-whisper in int8, with none": lambda samples: model.detect_language(samples)[0],
    }
    seconds = dict.fromkeys(sides, 0.0)
    answers = {side: [] for side in sides}
    with single_threaded():
        for apply in sides.values():
            apply(recordings[0])  # the first call also loads and compiles
        for samples in recordings:
            for side, apply in sides.items():
                start = process_time()
                answers[side].append(apply(samples))
                seconds[side] += process_time() - start
    hours = sum(map(len, recordings)) / RATE / 3600
    slowest = max(seconds.values())
    yield f"| Whisper's detection | CPU s an hour | Times faster | Right, of {len(rows)} clips |"
    yield "|---|--:|--:|--:|"
    for side, spent in seconds.items():
        n_right = np.sum(languages == answers[side])
        yield f"| {side} | {spent / hours:.1f} | {slowest / spent:.1f} | {n_right} |"
