"""Reading and making scikit-fda's objects. Plain arrays pass through here without importing it."""

import sys
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from voxspace.errors import InputError

Domain = tuple[float, float]
DENSE_POINTS = 501  # at which a function is sampled to be smoothed, or cut to be integrated


def is_fdata(x: object, kind: str = "FData") -> bool:
    """Whether `x` is of this scikit-fda class. It cannot be if the library has not been imported."""
    return isinstance(x, getattr(sys.modules.get("skfda"), kind, ()))


def domain_of(fdata: Any, expected: Domain | None = None) -> Domain:
    """The span of time that the functions cover, which must be `expected` if that is given."""
    if fdata.dim_domain != 1:
        raise InputError(f"The functions must be of time alone, not of {fdata.dim_domain} variables.")
    start, end = map(float, fdata.domain_range[0])
    if not start < end:
        raise InputError(f"The domain_range ({start:g}, {end:g}) has no length.")
    if expected and not np.allclose((start, end), expected, rtol=0, atol=1e-9 * (end - start)):
        raise InputError(f"Fitted on the domain_range {expected}, but given {(start, end)}.")
    return start, end


def observations(fdata: Any) -> Iterator[tuple[list[int], np.ndarray, np.ndarray]]:
    """Yield the indices of samples that share their times, those times scaled to [0, 1], and the values.

    The values have a row for each time, and a column for each feature of each sample in turn.
    """
    start, end = domain_of(fdata)
    if is_fdata(fdata, "FDataIrregular"):
        points = np.split(fdata.points[:, 0], fdata.start_indices[1:])
        values = np.split(fdata.values, fdata.start_indices[1:])
        for index, (times, frames) in enumerate(zip(points, values, strict=True)):
            yield [index], (times - start) / (end - start), frames
        return
    if is_fdata(fdata, "FDataBasis"):
        fdata = fdata.to_grid(np.linspace(start, end, DENSE_POINTS))
    times = fdata.grid_points[0]
    frames = fdata.data_matrix.swapaxes(0, 1).reshape(len(times), -1)
    yield list(range(len(fdata))), (times - start) / (end - start), frames


def feature_bases(basis: Any) -> tuple[Any, ...]:
    """The scalar basis of each feature."""
    bases = getattr(basis, "basis_list", (basis,))
    if len(bases) != basis.dim_codomain:
        raise InputError("Functions with several features need a VectorValuedBasis.")
    return bases


def vector_basis(basis: Any, n_features: int) -> Any:
    """The basis that gives each feature this scalar one. For one feature, that is the basis itself."""
    from skfda.representation.basis import VectorValuedBasis

    return basis if n_features == 1 else VectorValuedBasis([basis] * n_features)


def padded(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Stack an array for each feature, with zeros where its basis is smaller than the largest."""
    shapes = np.array([array.shape for array in arrays])
    lacking = (shapes.max(axis=0) - shapes).tolist()
    return np.stack([np.pad(array, [(0, n) for n in ns]) for array, ns in zip(arrays, lacking, strict=True)])


def coefficients_in(basis: Any, fdata: Any) -> list[np.ndarray]:
    """For each feature, the ``(n_samples, n_basis)`` coefficients of the nearest curves in `basis`."""
    sources, targets = feature_bases(fdata.basis), feature_bases(basis)
    if len(sources) != len(targets):
        raise InputError(f"Fitted on {len(targets)} features, but given {len(sources)}.")
    if not np.isfinite(fdata.coefficients).all():
        raise InputError("A sequence holds NaN or infinity.")
    ends = np.cumsum([source.n_basis for source in sources])
    parts = np.split(fdata.coefficients, ends[:-1], axis=1)
    return [part @ change_of_basis(*bases) for part, *bases in zip(parts, sources, targets, strict=True)]


def from_coefficients(basis: Any, coefficients: np.ndarray) -> Any:
    """The ``FDataBasis`` with these `padded` ``(n_features, n_samples, n_basis)`` coefficients."""
    from skfda import FDataBasis

    sizes = [own.n_basis for own in feature_bases(basis)]
    parts = [part[:, :size] for part, size in zip(coefficients, sizes, strict=True)]
    return FDataBasis(basis, np.hstack(parts))


@lru_cache(maxsize=64)
def change_of_basis(source: Any, target: Any) -> np.ndarray:
    """The matrix that takes coefficients in `source` to those of the nearest curve in `target`.

    One domain is stretched onto the other. Nearness is the integrated squared difference, by Gauss's rule.
    """
    if source == target:
        return np.eye(source.n_basis)
    edges = np.linspace(0, 1, DENSE_POINTS)
    for basis in (source, target):
        knots = getattr(basis, "knots", [])
        edges = np.union1d(edges, np.interp(knots, basis.domain_range[0], (0, 1)))
    nodes, weights = np.polynomial.legendre.leggauss(5)
    widths = np.diff(edges)[:, None]
    times = (edges[:-1, None] + widths * (nodes + 1) / 2).ravel()
    root_weights = np.sqrt(widths * weights).ravel()

    def sampled(basis: Any) -> np.ndarray:
        values = basis(np.interp(times, (0, 1), basis.domain_range[0]))[..., 0]
        return (values * root_weights).T

    return np.linalg.lstsq(sampled(target), sampled(source))[0].T
