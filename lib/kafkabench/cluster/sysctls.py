"""Kernel settings: applied where that is allowed, read back, and restored at the end."""

from shlex import quote

from kafkabench.cluster.deployment import Deployment
from kafkabench.hosts.host import Host, as_root
from kafkabench.store.records import Sysctl
from kafkabench.waiting import at_once


def _file(name: str) -> str:
    return quote("/proc/sys/" + name.replace(".", "/"))


def _read(host: Host, name: str) -> str | None:
    output = host.run(f"cat {_file(name)} || sysctl -n {quote(name)}", check=False)
    return None if output.status else " ".join(output.text.split())


def _apply(host: Host, name: str, wanted: str) -> Sysctl:
    before = after = _read(host, name)
    wanted = " ".join(wanted.split())
    found = {"machine": host.name, "name": name, "wanted": wanted, "before": before}
    if before == wanted:
        return Sysctl(**found, after=after, outcome="already set")
    if not host.may_tune:
        return Sysctl(**found, after=after, outcome="left as it was")
    if before is not None:
        unchanged = f'[ "$(echo $(cat {_file(name)}))" = {quote(before)} ] && exit 0'
        host.undo_at_end(f"1-{name}", f"{unchanged}\n{as_root(f'echo {quote(before)} >{_file(name)}')}")
        host.run(f"echo {quote(wanted)} >{_file(name)}", root=True, check=False)
        after = _read(host, name)
    return Sysctl(**found, after=after, outcome="applied" if after == wanted else "refused")


def apply_sysctls(cluster: Deployment) -> None:
    cluster.require("provisioned", "running")
    if not cluster.record.sysctls:  # a second pass would take our own values for the originals
        wanted = cluster.candidate.sysctls.items()
        each = at_once(lambda host: [_apply(host, name, value) for name, value in wanted], cluster.hosts("broker"))
        cluster.update(sysctls=[sysctl for found in each for sysctl in found])
