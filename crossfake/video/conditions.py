"""The ways in which footage can be degraded, as users write them: `h264:30`, `jpeg:50` and so on."""

from typing import NamedTuple

from crossfake.core.errors import UserError


class Kind(NamedTuple):
    level: str  # what its number is
    low: float
    high: float
    whole: bool = False
    falling: bool = False  # if a lower number is more severe


KINDS = {
    "h264": Kind("CRF", 1, 51, whole=True),
    "jpeg": Kind("quality", 1, 100, whole=True, falling=True),
    "resize": Kind("factor", 0.01, 1, falling=True),
    "blur": Kind("sigma", 0.1, 100),
    "noise": Kind("sigma", 0.1, 255),
}
LADDER = ("h264:30", "h264:40", "jpeg:30", "resize:0.5", "blur:2", "noise:10")


class Condition(NamedTuple):
    kind: str
    level: float

    @classmethod
    def parse(cls, text: object) -> Condition:
        name, _, number = str(text).lower().partition(":")
        if not (kind := KINDS.get(name)) or not number.replace(".", "", 1).isdecimal():
            forms = ", ".join(f"{name}:{kind.level.upper()}" for name, kind in KINDS.items())
            raise UserError(f"{text!r} is not a condition. Write one of {forms}, as in h264:30.")
        if not kind.low <= (level := round(float(number), 3)) <= kind.high or (kind.whole and level % 1):
            which = f"a {'whole ' * kind.whole}number from {kind.low} to {kind.high}"
            raise UserError(f"The {kind.level} of {text} must be {which}.")
        return cls(name, level)

    def __str__(self) -> str:
        return f"{self.kind}:{self.level:g}"

    @property
    def name(self) -> str:
        """For a stage or a folder, which can hold neither a colon nor a dot."""
        return str(self).replace(":", "_").replace(".", "p")
