"""The base class of every part of a study, which is frozen and rejects unknown keys."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo, model_validator

from kafkabench.errors import suggest


class Problem(ValueError):
    """An error in a study. `at` is the path of keys to it from the part being validated."""

    def __init__(self, message: str, *at: str | int) -> None:
        super().__init__(message)
        self.at = at


class Model(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @classmethod
    def shorthand(cls, value: Any) -> Any:
        """Return the mapping that a single value is short for."""
        return value

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict | BaseModel):
            data = cls.shorthand(data)
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in cls.model_fields:
                raise Problem(
                    f'unknown key "{key}"{{within}}. {suggest(key, cls.model_fields)}', key
                )
        return {key: value for key, value in data.items() if value is not None}


def resolve_study_path(text: str, info: ValidationInfo) -> str:
    """Return the absolute form of a path that is relative to the study file's folder."""
    folder = (info.context or {}).get("folder", Path.cwd())
    return str(folder / Path(text).expanduser())


LocalPath = Annotated[str, AfterValidator(resolve_study_path)]


def fingerprint(value: Any) -> str:
    """Return a short, stable digest of JSON data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
