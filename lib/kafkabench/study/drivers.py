"""What each driver cannot do. A setting that a driver would ignore is refused by name."""

from collections.abc import Mapping

from kafkabench.study.model import Problem

_WIRE_SETTINGS = {
    *("acks", "compression.type", "compression.gzip.level", "compression.lz4.level", "compression.zstd.level"),
    *("batch.size", "max.request.size", "max.in.flight.requests.per.connection", "request.timeout.ms", "client.id"),
    *("send.buffer.bytes", "receive.buffer.bytes", "fetch.min.bytes", "fetch.max.bytes", "fetch.max.wait.ms"),
    "max.partition.fetch.bytes",
}
STAMP_BYTES = 16


def _refuse(driver: str, what: str, *at: str) -> Problem:
    return Problem(f"the {driver} driver cannot honour {what}", *at)


def _check_stock(load: Mapping[str, str]) -> None:
    for name, usual in {
        "record_bytes_max": None,
        "payload": "random",
        "files": None,
        "keys": None,
        "synchronous": "false",
    }.items():
        if load.get(name) != usual:
            raise _refuse("stock", name, "producers", name)
    if "search.find" in load:
        raise _refuse("stock", "a search", "search")
    if load.get("check.crcs", "false").lower() != "false":
        raise _refuse("stock", "check.crcs", "consumers", "settings", "check.crcs")
    if int(load.get("rate", 0)) % int(load["producers"]):
        raise Problem("the stock producers need a rate that divides evenly among them", "producers", "rate")
    if "duration" in load and "rate" not in load:
        if "consumers" in load:
            raise Problem("the stock consumer must be told a count: give records, or a rate", "duration")
        if float(load["duration"].removesuffix("s")) < 10:
            raise Problem("the stock producer reports every 5 s, so an unthrottled duration needs 10s", "duration")


def _check_wire(load: Mapping[str, str], clients: Mapping[str, Mapping[str, str]]) -> None:
    for name, usual in {"keys": None, "synchronous": "false"}.items():
        if load.get(name) != usual:
            raise _refuse("wire", name, "producers", name)
    for part, settings in clients.items():
        for name, value in settings.items():
            honoured = name in _WIRE_SETTINGS or (name, value.lower()) in (
                ("enable.idempotence", "false"),
                ("check.crcs", "false"),
            )
            if not honoured or (name, value) == ("acks", "0"):
                raise _refuse("wire", f"{name}={value}", part, "settings", name)


def check_driver(load: Mapping[str, str], clients: Mapping[str, Mapping[str, str]], least_bytes: int) -> None:
    """`load` is a point's values by their short names, and `clients` its producers' and consumers' Kafka settings."""
    if load["driver"] == "stock":
        _check_stock(load)
    elif load["driver"] == "wire":
        _check_wire(load, clients)
    elif load.get("reads") == "live" and least_bytes < STAMP_BYTES:
        raise Problem(f"records that are read live need {STAMP_BYTES} bytes, for their time and number", "producers")
