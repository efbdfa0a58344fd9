"""The `target` of a study: the demand that the real cluster must meet, and what things cost."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from kafkabench.study.model import Model, Problem
from kafkabench.study.values import AnyCase, Count, Positive, Seconds

RATES = ("mib_per_s", "records_per_s")
_WITHOUT_PERCENT_SIGN = BeforeValidator(lambda value: str(value).rstrip("% "))
_Share = Annotated[float, _WITHOUT_PERCENT_SIGN, Field(gt=0, le=100)]
_Dollars = Annotated[float, Field(ge=0, le=1e6)]


class Managed(Model):
    """A managed service to bill beside the candidates. Its prices default to those that ship."""

    kind: Annotated[Literal["msk"], AnyCase] = "msk"
    broker_usd_per_hour: _Dollars | None = None  # of the smallest size
    storage_usd_per_gib_month: _Dollars | None = None

    @classmethod
    def shorthand(cls, value: Any) -> Any:
        return {"kind": value}


class Target(Model):
    """What the cluster must sustain. Rates are at the peak, and before compression."""

    mib_per_s: Annotated[float, Field(gt=0)] | None = None
    records_per_s: Positive | None = None
    p99_ms: Annotated[float, Field(gt=0)] | None = None
    headroom_pct: Annotated[float, _WITHOUT_PERCENT_SIGN, Field(ge=0)] = 0
    workload: str | None = None

    average_pct: _Share = 100  # of the peak
    consumer_groups: Annotated[Count, Field(le=10_000)] = 1
    replicas: Annotated[Positive, Field(le=20)] = 3
    zones: Annotated[Positive, Field(le=20)] | None = None
    retention: Seconds | None = None
    disk_fill_pct: _Share = 80
    survive: Annotated[Literal["nothing", "broker", "zone"], AnyCase] = "nothing"
    follower_fetch: bool = False
    compression_ratio: Annotated[float, Field(ge=0.01, le=1000)] | None = None

    instance_type: str | None = None  # to bill in place of each candidate's own machines
    managed: Managed | None = None
    broker_usd_per_hour: _Dollars | None = None
    storage_usd_per_gib_month: _Dollars | None = None
    traffic_usd_per_gib: _Dollars | None = None  # between zones, both directions together

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.mib_per_s is None) == (self.records_per_s is None):
            raise Problem("a target needs either mib_per_s or records_per_s")
        if self.survive != "nothing" and self.replicas < 2:
            raise Problem(f"surviving a lost {self.survive} takes at least two replicas", "survive")
        if self.survive == "zone" and self.zones == 1:
            raise Problem("surviving a lost zone takes at least two zones, not one", "survive")
        return self

    @property
    def peak_rate(self) -> float:
        """The peak, in whichever of MiB/s and records/s the target gives."""
        return self.mib_per_s or self.records_per_s or 0

    def values(self) -> dict[str, Any]:
        """Return every key with a plain value. `retention` is in seconds."""
        return self.model_dump() | {"retention": self.retention}

    @property
    def is_only_a_rate(self) -> bool:
        """Whether the target gives only a rate and a latency, and so describes no other cluster."""
        given = self.model_dump(exclude_defaults=True)
        return given.keys() <= {*RATES, "p99_ms", "headroom_pct", "workload"}
