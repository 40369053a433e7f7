"""The base of every saved file's schema: named fields, and arrays whose shapes must fit together."""

from collections.abc import Iterator
from typing import ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator


class Array:
    """What an array field must hold, as in ``Annotated[np.ndarray, Floats("gaussians", "features")]``.

    Each dimension is a number, or a name that stands for one size wherever it is used.
    """

    kinds: ClassVar[str]
    content: ClassVar[str]

    def __init__(self, *dimensions: str | int) -> None:
        self.dimensions = dimensions

    def sizes(self, field: str, array: np.ndarray) -> Iterator[tuple[str, int]]:
        """Check an array, and yield the size of each named dimension."""
        if array.dtype.kind not in self.kinds or array.ndim != len(self.dimensions):
            raise ValueError(f"{field} must be an array of {self.content}, of shape {self.dimensions}")
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise ValueError(f"{field} holds NaN or infinity")
        for dimension, size in zip(self.dimensions, array.shape, strict=True):
            if size == 0 or (isinstance(dimension, int) and size != dimension):
                raise ValueError(f"{field} has the shape {array.shape}, not {self.dimensions}")
            if isinstance(dimension, str):
                yield dimension, size


class Floats(Array):
    """Finite floating-point numbers, of any precision."""

    kinds = "f"
    content = "floats"


class Integers(Array):
    """Whole numbers."""

    kinds = "iu"
    content = "integers"


class Numbering(Integers):
    """Labels numbered from 0, with no number left out."""

    def sizes(self, field: str, array: np.ndarray) -> Iterator[tuple[str, int]]:
        yield from super().sizes(field, array)
        numbers = np.unique(array)
        if not np.array_equal(numbers, np.arange(len(numbers))):
            raise ValueError(f"{field} must be numbered from 0, with no gap")


class Schema(BaseModel):
    """Part of a saved file. A missing, unknown or misshapen field is refused.

    A named dimension has one size in a schema and in all the schemas inside it, except that those listed in
    `local_sizes` are hidden from the schema around it: so the items of a list can differ in them.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, arbitrary_types_allowed=True, allow_inf_nan=False, defer_build=True
    )
    local_sizes: ClassVar[tuple[str, ...]] = ()

    def sizes(self) -> dict[str, int]:
        """The size of each named dimension."""
        known: dict[str, tuple[str, int]] = {}
        for field, dimension, size in self._declared_sizes():
            first_field, first_size = known.setdefault(dimension, (field, size))
            if size != first_size:
                raise ValueError(f"{field} has {size} {dimension}, but {first_field} has {first_size}")
        return {dimension: size for dimension, (_, size) in known.items()}

    def implied_sizes(self) -> dict[str, int]:
        """Sizes that follow from fields other than arrays, such as a list's length. For subclasses to give."""
        return {}

    def _declared_sizes(self) -> Iterator[tuple[str, str, int]]:
        for dimension, size in self.implied_sizes().items():
            yield "the settings", dimension, size
        for name, field in type(self).model_fields.items():
            value = getattr(self, name)
            for item in value if isinstance(value, list | tuple) else [value]:
                if isinstance(item, Schema):
                    shared = {key: n for key, n in item.sizes().items() if key not in item.local_sizes}
                    yield from ((name, dimension, size) for dimension, size in shared.items())
            for rule in field.metadata:
                if isinstance(rule, Array):
                    yield from ((name, dimension, size) for dimension, size in rule.sizes(name, value))

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        self.sizes()
        return self
