"""From several channels to one, without letting a channel of the wrong polarity cancel the others."""

import numpy as np

from voxspace.corpus.audio.stream import Samples

_INVERTED = -0.5  # a correlation below this


class Mixer:
    """Takes one channel or the average of all, and notes how they vary together.

    Once it has seen every block, `turn_inverted` tells whether they must be mixed again.
    """

    def __init__(self, channels: int, channel: int | None) -> None:
        self._channel = 0 if channels == 1 else channel
        self._weights = np.full((channels, 1), 1 / channels, np.float32)
        self._scatter = np.zeros((channels, channels))

    def __call__(self, block: Samples) -> Samples:
        """An (n, channels) block as an (n, 1) one."""
        if self._channel is not None:
            return np.ascontiguousarray(block[:, self._channel, None])
        sums = np.ones(len(block), np.float32) @ block
        self._scatter += block.T @ block - np.outer(sums, sums) / max(len(block), 1)
        return block @ self._weights

    def turn_inverted(self) -> bool:
        """Change the sign of the channels that mirror the loudest, and say whether there were any."""
        if self._channel is not None:
            return False
        spread = np.sqrt(self._scatter.diagonal().clip(0))
        loudest = spread.argmax()
        inverted = self._scatter[loudest] < _INVERTED * spread[loudest] * spread
        turned = inverted != inverted[0]  # the first channel keeps its sign
        self._weights[turned] *= -1
        return bool(turned.any())
