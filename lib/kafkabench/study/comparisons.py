"""The `comparisons` part of a study, which says what is compared with what."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from kafkabench.study.model import Model
from kafkabench.study.values import Setting


def _side(value: Any) -> Any:
    return {"candidate": value} if isinstance(value, str) else value


Side = Annotated[dict[str, Setting], BeforeValidator(_side), Field(min_length=1)]


class Comparison(Model):
    """A subject and a baseline, each selected by `candidate`, factors or a point's settings.

    With no subject, everything that has other values for the baseline's keys is a subject.
    """

    subject: Side | None = None
    baseline: Side

    @property
    def sides(self) -> list[dict[str, str]]:
        return [self.subject, self.baseline] if self.subject else [self.baseline]


def selects(side: Mapping[str, str], values: Mapping[str, Any]) -> bool:
    return all(values.get(name) == value for name, value in side.items())
