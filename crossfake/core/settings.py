"""The base of every settings class, and the message for a wrong value."""

from difflib import get_close_matches
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from crossfake.core.errors import UserError


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_true_as_one(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation is not bool:
            raise ValueError("it is not a true-or-false setting")
        return value

    @classmethod
    def parse(cls, values: object, section: str) -> Self:
        """Check `values`, which the user wrote under the name `section`."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
        if not first["loc"]:
            raise UserError(f"{section} must hold the keys {', '.join(cls.model_fields)}.")
        key = str(first["loc"][0])
        if key not in cls.model_fields:
            raise UserError(f"{section}.{key} is not a parameter. {suggest(key, list(cls.model_fields))}")
        meaning = cls.model_fields[key].description
        if first["type"] == "missing":
            raise UserError(f"{section}.{key} is missing. Set it to {meaning}.")
        reason = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        raise UserError(f"{section}.{key} cannot be {first['input']!r}: {reason}. Set it to {meaning}.")


def suggest(wrong: str, known: list[str]) -> str:
    if close := get_close_matches(wrong, known, n=1):
        return f"Did you mean {close[0]}?"
    return f"Remove it, or use one of: {', '.join(known)}."
