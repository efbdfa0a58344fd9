"""Describes clusters that a run left behind, which are found without their run folders."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from kafkabench.errors import KafkabenchError
from kafkabench.hosts.host import Host
from kafkabench.store.records import now
from kafkabench.waiting import in_parallel

UNARMED_S = 600  # a cluster with no expiry yet may be in the middle of being provisioned


@dataclass(frozen=True)
class LeftoverSearch:
    """The cloud regions to search for leftovers. Search errors are added to `problems`."""

    regions: Sequence[str]
    profile: str | None
    say: Callable[[str], None]
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Leftover:
    cluster: str
    where: str
    what: str
    expires_at: datetime | None  # None if unreadable, which never counts as expired
    remove: Callable[[], None]

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at < now()


def on_hosts(hosts: Sequence[Host], trace: Path, keep_as: Path | None = None) -> Leftover:
    """Return a leftover for a cluster's working folders on these hosts.

    `trace` is the local file or folder named after the cluster. If `keep_as` is given, `trace` is
    renamed to it once the working folders are removed.
    """

    def remove() -> None:
        in_parallel(Host.remove, hosts)
        if keep_as and trace.exists():
            trace.replace(keep_as)

    where = ", ".join(host.name for host in hosts)
    try:
        armed_s = max(in_parallel(lambda host: int(host.get("expiry") or 0), hosts))
    except KafkabenchError as error:
        return Leftover(trace.stem, where, str(error), None, remove)
    expiry = datetime.fromtimestamp(armed_s or trace.stat().st_mtime + UNARMED_S, UTC)
    return Leftover(trace.stem, where, "working folders", expiry, remove)
