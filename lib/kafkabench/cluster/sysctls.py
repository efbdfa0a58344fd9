"""Applies kernel settings where that is allowed, verifies them, and restores them at teardown."""

import re
from shlex import quote

from kafkabench.cluster.deployment import Deployment
from kafkabench.errors import KafkabenchError
from kafkabench.hosts.host import Host, as_root
from kafkabench.store.records import Sysctl
from kafkabench.waiting import in_parallel


def _file(name: str) -> str:
    return quote("/proc/sys/" + name.replace(".", "/"))


def _read(host: Host, name: str) -> str | None:
    output = host.run(f"cat {_file(name)} || sysctl -n {quote(name)}", check=False)
    return None if output.status else " ".join(output.text.split())


def _keep_original(host: Host, name: str) -> None:
    """Register a script that restores a setting's current value.

    Writing one of vm.dirty_bytes and vm.dirty_ratio zeroes the other, and a zero cannot be written
    back, so the one that is in effect is saved.
    """
    pair = re.fullmatch(r"(vm\.dirty_(?:background_)?)(?:bytes|ratio)", name)
    if pair:
        name = f"{pair[1]}ratio" if _read(host, f"{pair[1]}bytes") == "0" else f"{pair[1]}bytes"
    before = _read(host, name)
    if before is not None:
        unchanged = f'[ "$(echo $(cat {_file(name)}))" = {quote(before)} ] && exit 0'
        host.undo_at_end(
            f"1-{name}", f"{unchanged}\n{as_root(f'echo {quote(before)} >{_file(name)}')}"
        )


def _require_untuned(host: Host) -> None:
    """Raise if another cluster's settings are in effect, as they would be saved as originals."""
    parent, own = quote(str(host.folder.parent)), quote(host.folder.name.rpartition("-")[0])
    found = host.run(f"ls {parent}/kafkabench-c-*/undo/1-* | grep -vF {own}", check=False).text
    other, _, _ = found.partition("/undo/")
    if other:
        raise KafkabenchError(
            f"Another cluster has changed the sysctls of {host.name}: {other}. Tear it down first."
        )


def _tune(host: Host, wanted: dict[str, str], *, fresh: bool) -> list[Sysctl]:
    # Save all original values once, before the first write.
    if host.may_tune and wanted and not host.get("tuned"):
        if not fresh:
            _require_untuned(host)
        for name in wanted:
            _keep_original(host, name)
        host.put({"tuned": "yes"})
    return [_apply(host, name, value) for name, value in wanted.items()]


def _apply(host: Host, name: str, wanted: str) -> Sysctl:
    before = after = _read(host, name)
    wanted = " ".join(wanted.split())
    found = {"machine": host.name, "name": name, "wanted": wanted, "before": before}
    if before == wanted:
        return Sysctl(**found, after=after, outcome="already set")
    if not host.may_tune:
        return Sysctl(**found, after=after, outcome="left as it was")
    if before is not None:
        host.run(f"echo {quote(wanted)} >{_file(name)}", root=True, check=False)
        after = _read(host, name)
    return Sysctl(**found, after=after, outcome="applied" if after == wanted else "refused")


def apply_sysctls(cluster: Deployment) -> None:
    cluster.require("provisioned", "running")
    if not cluster.record.sysctls:
        each = in_parallel(
            lambda host: _tune(
                host, cluster.candidate.sysctls, fresh=cluster.provider.fresh_machines
            ),
            cluster.hosts("broker"),
        )
        cluster.update(sysctls=[sysctl for found in each for sysctl in found])
