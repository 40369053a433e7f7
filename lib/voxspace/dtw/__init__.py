"""Dynamic time warping: distances between many sequences, the alignment of two, and registration to a template.

The frame cost is Euclidean. Steps are symmetric, with the diagonal counted twice (Sakoe and
Chiba, 1978), so that every path has weight ``n + m`` and the total is divided by it.
"""

from voxspace.dtw.distances import dtw_distances
from voxspace.dtw.paths import dtw_path, register

__all__ = ["dtw_distances", "dtw_path", "register"]
