"""A language model's rule for other languages, as its file holds it."""

from dataclasses import asdict
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from voxspace.storage.schema import Schema
from voxspace.systems.language.open_set import DecoderRule, OtherErrors, ScoreRule
from voxspace.systems.language.saved_parts import BY_KIND, saved

Rate = Annotated[float, Field(ge=0, le=1)]


class SavedDecoderRule(Schema):
    kind: Literal["decoder"]
    biases: list[float]
    chosen: Annotated[list[NonNegativeInt], Field(min_length=1)]
    offset: float

    @classmethod
    def of(cls, rule: DecoderRule) -> Self:
        return cls(kind="decoder", biases=list(rule.biases), chosen=list(rule.chosen), offset=rule.offset)

    def build(self) -> DecoderRule:
        return DecoderRule(tuple(self.biases), tuple(self.chosen), self.offset)

    @model_validator(mode="after")
    def _check_codes(self) -> Self:
        if max(self.chosen) >= len(self.biases):
            raise ValueError("chosen names a code that biases lacks")
        return self


class SavedScoreRule(Schema):
    kind: Literal["top score"]
    seconds: PositiveFloat
    usual: float
    slope: PositiveFloat
    offset: float

    @classmethod
    def of(cls, rule: ScoreRule) -> Self:
        return cls(kind="top score", **asdict(rule))

    def build(self) -> ScoreRule:
        return ScoreRule(self.seconds, self.usual, self.slope, self.offset)


class SavedOther(Schema):
    """The rule, and its errors in training."""

    rule: Annotated[SavedDecoderRule | SavedScoreRule, BY_KIND]
    wrongly_other: Rate
    wrongly_accepted: Rate | None

    @classmethod
    def of(cls, rule: DecoderRule | ScoreRule, errors: OtherErrors) -> Self:
        schemas = {DecoderRule: SavedDecoderRule, ScoreRule: SavedScoreRule}
        return cls(rule=saved(rule, schemas), **errors._asdict())

    def errors(self) -> OtherErrors:
        return OtherErrors(self.wrongly_other, self.wrongly_accepted)
