"""One entry of `datasets` in params.yaml."""

import re
from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from crossfake.core.errors import UserError
from crossfake.core.settings import Settings

Layout = Literal["faceforensics", "celebdf", "dfdc", "dfdc_preview", "uadfv", "lavdf", "folders", "manifest"]


class DatasetSettings(Settings):
    root: str = Field(description="the dataset's folder, or remote://NAME as `crossfake add` writes it")
    layout: Layout = Field(description="the shape of the dataset's folder")
    test_only: bool = Field(default=False, description="true for a dataset that no model trains on")
    methods: list[str] = Field(default=[], description="a list of FaceForensics++ methods, or [] for all on disk")
    compression: Literal["raw", "c23", "c40"] | None = Field(default=None, description="a FaceForensics++ compression")
    lists: str | None = Field(default=None, description="the folder that `crossfake add --lists` made")
    manifest: str | None = Field(default=None, pattern=r"^[^/]+$", description="the name of a CSV file in the root")
    fake_label: Literal[0, 1] | None = Field(
        default=None, description="the number, 0 or 1, that a manifest or a folder's name gives fakes"
    )
    exclude: list[str] = Field(default=[], description="a list of clips to leave out, by their paths under the root")
    looks: bool = Field(default=True, description="false to link and compare its clips by their names alone")
    reencode: int | None = Field(
        default=None, ge=1, le=51, description="the CRF at which every clip passes through H.264"
    )
    split: dict[str, Any] = Field(default={}, description="the keys of `split` that differ for this dataset")

    @field_validator("methods", "compression", "manifest")
    @classmethod
    def _only_for_its_layout(cls, value: Any, info: ValidationInfo) -> Any:
        layout = "faceforensics" if info.field_name in ("methods", "compression") else "manifest"
        if value not in (None, []) and info.data.get("layout") != layout:
            raise ValueError(f"only the {layout} layout has it")
        return value


def check_name(name: str, what: str = "dataset") -> str:
    """DVC builds stage names from these names. Dots and @ break them, and hyphens can make two collide."""
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise UserError(f"{name!r} cannot name a {what}. Use a small letter, then small letters, digits and _.")
    return name
