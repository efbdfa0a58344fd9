"""What each host and broker was doing during a trial, sampled once a second with nothing installed."""

import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from shlex import quote
from statistics import fmean, median

from kafkabench.cluster.deployment import Deployment
from kafkabench.errors import KafkabenchError
from kafkabench.hosts.host import Host
from kafkabench.store.records import Mount, Sample, Trial, Usage
from kafkabench.study.values import MIB
from kafkabench.waiting import at_once

_SURVEY = r"""PATH=$PATH:/usr/sbin:/sbin
nic=$(ip -o -4 address | awk -v own={address}/ 'index($4, own) == 1 {{ print $2 }}' | head -n 1)
[ -n "$nic" ] || case {address} in
    127.*) nic=lo ;;
    *) nic=$(awk '$2 == "00000000" {{ print $1; exit }}' /proc/net/route) ;;
esac
echo "nic=$nic tick=$(getconf CLK_TCK) device=$(findmnt -fno MAJ:MIN -T {path} | tr -d ' ')"
echo "link=$(cat /sys/class/net/$nic/speed)"
tc qdisc show dev "$nic"
"""
_SHAPED = re.compile(r"qdisc tbf .* rate ([\d.]+)([KMG]?)bit")


def read_samples(text: str, host: str) -> list[Sample]:
    rows = (line.split(",") for line in text.split("\n")[:-1])
    return [Sample(round(float(time), 2), host, metric, float(f"{float(value):.6g}")) for time, metric, value in rows]


def typical(samples: list[Sample], until_s: float) -> dict[str, float]:
    """Each metric's median while the load ran, and the mean use of CPU, from which CPU per GiB follows."""
    values = defaultdict(list)
    for sample in samples:
        if sample.time_s <= until_s + 0.5:
            values[sample.metric].append(sample.value)
    means = {f"mean_{name}": round(fmean(series), 4) for name, series in values.items() if name.endswith("_cpu_cores")}
    return {name: round(median(series), 4) for name, series in values.items()} | means


class Sampler:
    def __init__(self, cluster: Deployment, trial: Trial, mounts: list[Mount]) -> None:
        self.cluster = cluster
        self.process = f"{trial.id}-sampler"
        self.mounts = mounts
        self.limits: dict[Host, dict[str, float]] = {}

    def _files(self, host: Host, name: str) -> str:
        return " ".join(
            host.quoted(f"processes/{n.name}/{name}") for n in self.cluster.brokers if n.machine == host.name
        )

    def _prepare(self, host: Host) -> None:
        mount = next((mount for mount in self.mounts if mount.slot in host.machine.slots), None)
        script = _SURVEY.format(address=quote(host.machine.address), path=quote(mount.path if mount else "/proc"))
        found = host.run(script, check=False).text
        limits = {
            k: v for k, v in host.machine.limits.items() if k.startswith("network") or (mount and mount.kind == "ebs")
        }
        rates = [int(speed) * 1e6 for speed in re.findall(r"link=(\d+)", found) if "network" not in limits]
        rates += [float(number) * 1000 ** " KMG".index(unit or " ") for number, unit in _SHAPED.findall(found)]
        if rates := [rate / 8 / MIB for rate in rates if rate]:
            limits["network"] = round(min([*rates, limits.get("network", rates[0])]), 2)
        self.limits[host] = limits
        variables = [*found.partition("\n")[0].split(), f"ec2={int('network_baseline' in limits)}"]
        host.put({"sample.awk": Path(__file__).with_name("sample.awk").read_text()})
        program = ["awk", *(word for pair in variables for word in ("-v", pair)), "-f", str(host.folder / "sample.awk")]
        host.define({self.process: ["env", "LC_ALL=C", *program]})

    def prepare(self) -> None:
        at_once(self._prepare, self.cluster.hosts("broker", "load"))

    def start(self) -> None:
        def on(host: Host) -> None:
            if triggers := self._files(host, "sampling"):
                host.run(f"rm -f {self._files(host, 'samples')}; touch {triggers}")
            host.start([self.process])

        at_once(on, self.limits)

    def _collect(self, host: Host, until_s: float) -> list[tuple[list[Sample], Usage]]:
        collected = []
        with suppress(KafkabenchError):  # a host that is gone has failed the trial already
            host.run(f"rm -f {self._files(host, 'sampling')}")
            samples = read_samples(host.get(f"processes/{self.process}/stdout").decode(), host.name)
            host.forget([self.process])
            usage = Usage(
                host=host.name,
                roles=sorted(set(host.machine.roles)),
                cores=host.machine.facts.cores,
                limits=self.limits[host],
                typical=typical(samples, until_s),
            )
            collected.append((samples, usage))
            for node in (node for node in self.cluster.brokers if node.machine == host.name):
                samples = read_samples(host.get(f"processes/{node.name}/samples").decode(), node.name)
                collected.append((samples, Usage(host=node.name, typical=typical(samples, until_s))))
        return collected

    def finish(self, until_s: float) -> tuple[list[Sample], list[Usage]]:
        found = [pair for pairs in at_once(lambda host: self._collect(host, until_s), self.limits) for pair in pairs]
        return [sample for samples, _ in found for sample in samples], [usage for _, usage in found]
