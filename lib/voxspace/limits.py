"""Sizes past which input is refused. Each lies well above real use."""

MAX_HOURS = 4  # of one recording
MAX_WIDTH = 8192  # of an embedding
MAX_CLASS_ITEMS = 200_000
MAX_BYTES = 4 * 2**30  # of an .npz file, unpacked
MAX_PHRASE_SECONDS = 60  # of one utterance in speaker verification
MAX_PHRASE_FRAMES = 6000  # of the same as precomputed frames: 60 s at the usual 10 ms
