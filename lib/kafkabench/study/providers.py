"""The `provider` part of a study: where machines come from."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from kafkabench.study.model import Model


class Local(Model):
    kind: Literal["local"] = "local"


def _by_kind(value: Any) -> Any:
    value = {"kind": value} if isinstance(value, str) else value
    if isinstance(value, dict) and isinstance(value.get("kind"), str):
        return value | {"kind": value["kind"].lower()}
    return value


ProviderSpec = Annotated[Local, BeforeValidator(_by_kind)]
