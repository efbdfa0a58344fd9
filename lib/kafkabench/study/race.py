"""The settings of a race, which a study's `clusters` can give instead of a fixed number."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, TypeAdapter, model_validator

from kafkabench.study.model import Model, Problem
from kafkabench.study.values import AnyCase, OneOrMany, Percent, Positive

_FEW_CANDIDATES = 3  # with so few, the variance pooled from two clusters each is unreliable


class Race(Model):
    """Adds clusters for the remaining candidates or points until the comparison is decided."""

    until: Annotated[Literal["decided", "gate"], AnyCase] = "decided"
    most: Annotated[Positive, Field(ge=2, le=50)] = 10  # clusters of each candidate
    metric: Annotated[list[str], OneOrMany] = []  # by default, those of `rank` or `gate`
    tolerance_pct: Percent | None = None  # of the gate; by default the study's margin_pct

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.until == "decided" and len(self.metric) > 1:
            raise Problem("a race is decided by one metric; only a gate takes several", "metric")
        if self.until == "decided" and self.tolerance_pct is not None:
            raise Problem("tolerance_pct is for until: gate. Set margin_pct", "tolerance_pct")
        return self

    def first(self, candidates: int) -> int:
        """Return the number of clusters that each candidate gets before the first analysis."""
        return min(3 if candidates <= _FEW_CANDIDATES else 2, self.most)


def _number_or_race(value: Any) -> int | Race:
    """Return a number or a Race. A pydantic union would report each mistake twice."""
    if isinstance(value, dict | Race):
        return Race.model_validate(value)
    return TypeAdapter(Positive).validate_python(value)


Clusters = Annotated[int | Race, BeforeValidator(_number_or_race)]
