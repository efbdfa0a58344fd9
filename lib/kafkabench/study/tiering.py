"""The `tiered_storage` of a cluster: the plug-in with which brokers write to a remote tier."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationInfo, model_validator

from kafkabench.study.model import LocalPath, Model, Problem
from kafkabench.study.values import OneOrMany, Setting

FIRST_TIERED_KAFKA = (3, 9)  # before it, tiered storage is an early-access feature
_BOOLEAN = TypeAdapter(bool)


class TieredStorage(Model):
    """A RemoteStorageManager. With no keys, it is Kafka's own one that writes to a folder."""

    class_name: Annotated[str, Field(pattern=r"^[\w$]+(\.[\w$]+)+$")] | None = None
    jars: Annotated[list[LocalPath], OneOrMany] = []  # jar files, or folders of them
    settings: dict[str, Setting] = {}  # the plug-in's own, without the prefix rsm.config.

    @model_validator(mode="after")
    def _consistent(self, info: ValidationInfo) -> Self:
        if bool(self.class_name) != bool(self.jars) or (self.settings and not self.jars):
            raise Problem("a tiered storage plug-in needs both class_name and jars")
        for index, path in enumerate(self.jars if info.context else []):
            if not jars_in(path):
                raise Problem(f"{path} is neither a jar nor a folder with jars", "jars", index)
        return self

    @property
    def is_folder(self) -> bool:
        """Whether kafkabench supplies the plug-in, and owns the remote tier."""
        return not self.class_name


def jars_in(path: str) -> list[Path]:
    return [Path(path)] if Path(path).is_file() else sorted(Path(path).glob("*.jar"))


def _on_or_off(value: Any) -> Any:
    if value is None or isinstance(value, dict | TieredStorage):
        return value
    try:
        return {} if _BOOLEAN.validate_python(value) else None
    except ValueError:
        raise ValueError("give true, false, or a plug-in's class_name and jars") from None


Tiering = Annotated[TieredStorage | None, BeforeValidator(_on_or_off)]
