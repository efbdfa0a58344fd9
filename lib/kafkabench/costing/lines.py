"""The lines of a bill, as on an invoice: a quantity, a unit price and a discount."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

from kafkabench.catalog.price_list import Price
from kafkabench.study.prices import HOURS_PER_MONTH, PriceItem, Use
from kafkabench.study.target import Target


class Part(StrEnum):
    """What a line pays for."""

    MACHINES = "machines"
    DISKS = "disks"
    OBJECT_STORAGE = "object_storage"
    PRODUCER_TRAFFIC = "producer_traffic"
    REPLICATION_TRAFFIC = "replication_traffic"
    CONSUMER_TRAFFIC = "consumer_traffic"

    @property
    def total(self) -> str:
        """The total that includes it: machines, storage or traffic."""
        return "storage" if self is Part.DISKS else self.rpartition("_")[2]

    @property
    def columns(self) -> set[str]:
        """The columns of the bill that include it."""
        return {"usd_per_month", f"{self.total}_usd", f"{self}_usd"} - {"disks_usd"}


TOTALS = ["machines_usd", "storage_usd", "traffic_usd"]
SUBTOTALS = [f"{part}_usd" for part in Part if part not in (Part.MACHINES, Part.DISKS)]


@dataclass(frozen=True)
class Line:
    name: str
    part: Part
    quantity: float
    price: Price
    discount_pct: float | None = None  # None until the target's discount is filled in

    @property
    def usd(self) -> float:
        return self.quantity * self.price.usd * (1 - (self.discount_pct or 0) / 100)

    def times(self, count: float) -> Self:
        return replace(self, quantity=self.quantity * count)

    def discounted(self, target: Target) -> Self:
        """Return the line with the target's discount for its part, unless it has its own."""
        if self.discount_pct is not None:
            return self
        return replace(self, discount_pct=getattr(target.discount_pct, self.part.total) or 0)


def given_price(usd: float | None, unit: str) -> Price | None:
    """Return the price that a key of the target gives, or None if the key is not set."""
    return None if usd is None else Price(usd, unit, "the target")


def price_of_item(item: PriceItem) -> Price:
    """Return the unit price of one of a study's price items."""
    unit = {"gb": "GB", "gib": "GiB"}.get(item.per, item.per)
    return Price(item.amount, unit, item.source or "the study", item.date, item.assumed)


def line_of_item(item: PriceItem, part: Part, brokers: int, *, is_discountable: bool) -> Line:
    """Return a month of an item that is charged by time, for a cluster of so many brokers."""
    quantity = item.units(brokers) * item.used(Use(HOURS_PER_MONTH))
    discount = item.discount_pct or (None if is_discountable else 0)
    return Line(item.what, part, quantity, price_of_item(item), discount)
