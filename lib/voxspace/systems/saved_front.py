"""A front end as saved models hold it."""

from typing import Any, Self

from pydantic import FiniteFloat, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from voxspace.errors import InputError
from voxspace.features import FrontEnd
from voxspace.features.cepstra import check_analysis
from voxspace.storage.schema import Schema

# Version 1 did not store these. They are its values, whatever the defaults of `FrontEnd` become.
_V1_CONSTANTS = {
    "preemphasis": 0.97,
    "silence_db": -120.0,
    "hum_hz": 80.0,
    "min_contrast_db": 6.0,
    "min_level_db": -80.0,
    "taper": "hamming",
}


class SavedFront(Schema):
    """Every setting of a `FrontEnd`. None has a default, so a file that lacks one is refused."""

    rate: PositiveInt
    n_ceps: PositiveInt
    window: FiniteFloat
    shift: FiniteFloat
    n_mels: PositiveInt | None
    fmin: FiniteFloat
    fmax: FiniteFloat | None
    c0: bool
    warp: PositiveFloat
    min_speech: FiniteFloat
    min_gap: FiniteFloat
    preemphasis: FiniteFloat
    silence_db: FiniteFloat
    hum_hz: NonNegativeFloat
    min_contrast_db: FiniteFloat
    min_level_db: FiniteFloat
    taper: str

    @classmethod
    def of(cls, front: FrontEnd) -> Self:
        """The settings of `front`. A subclass is refused, since its code would be lost."""
        if type(front) is not FrontEnd:
            raise InputError(f"A saved model cannot hold the front end {front!r}, only a plain FrontEnd.")
        return cls(**vars(front))

    def build(self) -> FrontEnd:
        """The front end with these settings."""
        return FrontEnd(**dict(self))

    @model_validator(mode="after")
    def _settings_fit_each_other(self) -> Self:
        check_analysis(self.build().analysis)
        return self


def front_from_v1(front: dict[str, Any]) -> dict[str, Any]:
    """The fields of `SavedFront`, from a front end in a version 1 file."""
    settings = {name: value for name, value in front.items() if name != "$object"}
    return settings | _V1_CONSTANTS
