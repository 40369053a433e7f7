"""What the parts of a saved language model share. Each has `of`, from a fitted part, and `build`, back to one.

The field names and the values of ``kind`` are the file format. Those of the classes that they stand for are not.
"""

from typing import Annotated, Any

import numpy as np
from pydantic import (
    AfterValidator,
    Field,
)

from voxspace.errors import InputError


def _all_positive(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind == "f" and (array <= 0).any():
        raise ValueError("must all be above 0")
    return array


POSITIVE = AfterValidator(_all_positive)
BY_KIND = Field(discriminator="kind")
Share = Annotated[float, Field(gt=0, le=1)]


def saved(part: Any, schemas: dict[Any, Any]) -> Any:
    """`part` in the schema for its class."""
    return entry_for(part, schemas).of(part)


def entry_for(part: Any, by_class: dict[Any, Any]) -> Any:
    """The entry for the class of `part`. A subclass is refused like any other, since its code would be lost."""
    if type(part) not in by_class:
        name = getattr(part, "__name__", type(part).__name__)
        known = ", ".join(cls.__name__ for cls in by_class)
        raise InputError(
            f"A model with the part {name} cannot be saved, since a file holds no code. "
            f"In that place it can hold: {known}."
        )
    return by_class[type(part)]
