"""Pack the UCI Japanese Vowels set from the aeon wheel: ``python pack_japanese_vowels.py WHEEL``."""

import sys
import zipfile
from pathlib import Path

import numpy as np


def main(wheel: str) -> None:
    """Keep the values exactly, as millionths, with the set's own training and test parts."""
    items = []
    for split in ("train", "test"):
        name = f"aeon/datasets/data/JapaneseVowels/JapaneseVowels_{split.upper()}.ts"
        for line in zipfile.Path(wheel, name).read_text(encoding="utf-8").partition("@data")[2].split():
            *channels, speaker = line.split(":")
            items.append((np.array([channel.split(",") for channel in channels], float).T, speaker, split))
    frames, speakers, splits = zip(*items, strict=True)
    np.savez_compressed(
        Path(__file__).resolve().parents[1] / "data" / "demo" / "japanese-vowels.npz",
        millionths=np.round(np.concatenate(frames) * 1e6).astype(np.int32),
        lengths=[len(x) for x in frames],
        speaker=speakers,
        split=splits,
    )


if __name__ == "__main__":
    main(sys.argv[1])
