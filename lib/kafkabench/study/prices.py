"""The price of a cluster, as a list of items charged by time or by traffic."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from kafkabench.study.model import Model
from kafkabench.study.values import GIB, AnyCase, Percent

HOURS_PER_MONTH = 730
_UNIT_BYTES = {"gb": 1e9, "gib": GIB}  # the "GB" in the price lists of AWS is a GiB
Currency = Annotated[str, Field(pattern=r"^[A-Za-z]{3}$"), AfterValidator(str.upper)]
Rate = Annotated[float, Field(gt=0)]


@dataclass(frozen=True)
class Use:
    """The time and the traffic that a cluster is charged for."""

    hours: float
    produced_bytes: float = 0
    consumed_bytes: float = 0


class PriceItem(Model):
    what: str = "cluster"
    amount: float = Field(ge=0)
    count: float | None = Field(None, ge=0)
    currency: Currency = "USD"
    per: Annotated[Literal["hour", "month", "gb", "gib"], AnyCase] = "hour"
    traffic: Annotated[Literal["produced", "consumed"], AnyCase] = "produced"
    discount_pct: Percent = 0
    source: str | None = None
    date: str | None = None
    assumed: bool = False

    @classmethod
    def shorthand(cls, value: Any) -> Any:
        return {"amount": value}

    @property
    def name(self) -> str:
        """Return the item's normalised name: `Brokers` and `broker` are the same item."""
        word = self.what.lower()
        return word[:-1] if word in ("brokers", "controllers", "volumes") else word

    @property
    def is_traffic(self) -> bool:
        return self.per in _UNIT_BYTES

    @property
    def is_broker(self) -> bool:
        return self.name == "broker" and not self.is_traffic

    def units(self, brokers: int | None) -> float:
        """Return the number of units charged. A broker item defaults to one for each broker."""
        if self.count is not None:
            return self.count
        return brokers if self.is_broker and brokers else 1

    def used(self, use: Use) -> float:
        """Return this usage in the item's own measure, such as hours or GiB."""
        if self.is_traffic:
            moved = use.produced_bytes if self.traffic == "produced" else use.consumed_bytes
            return moved / _UNIT_BYTES[self.per]
        return use.hours if self.per == "hour" else use.hours / HOURS_PER_MONTH

    def unit_price(self, use: Use) -> float:
        """Return the cost of one unit for this usage, after the discount."""
        return self.amount * (1 - self.discount_pct / 100) * self.used(use)

    def charge(self, use: Use, brokers: int | None) -> float:
        """Return the cost of all units for this usage, on a cluster with this many brokers."""
        return self.unit_price(use) * self.units(brokers)


def followers_in_other_zones(replicas: Any, zones: int) -> Any:
    """Return how many replicas are outside the leader's zone, and so incur traffic charges.

    `replicas` is a number, or an array of them.
    """
    return replicas - (replicas + zones - 1) // zones


def in_one_currency(items: Sequence[PriceItem], usd_per: Mapping[str, float]) -> list[PriceItem]:
    """Return the items, converted to dollars wherever the user gave an exchange rate."""
    return [
        item.model_copy(update={"amount": item.amount * usd_per[item.currency], "currency": "USD"})
        if item.currency in usd_per and item.currency != "USD"
        else item
        for item in items
    ]
