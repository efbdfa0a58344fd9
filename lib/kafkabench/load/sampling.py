"""Samples host and broker metrics every second of a trial, without installing anything."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from shlex import quote
from statistics import fmean, median

from kafkabench.errors import KafkabenchError
from kafkabench.hosts.host import Host
from kafkabench.load.job import Job, Watcher
from kafkabench.store.files import csv_text, write_whole
from kafkabench.store.records import Node, Sample, Trial, Usage
from kafkabench.study.values import MIB
from kafkabench.waiting import in_parallel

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
_PREFIXES = {"": 1, "K": 1e3, "M": 1e6, "G": 1e9}
_SHAPED = re.compile(r"qdisc tbf .* rate ([\d.]+)([KMG]?)bit")


def read_samples(text: str, host: str) -> list[Sample]:
    rows = (line.split(",") for line in text.split("\n")[:-1])
    return [
        Sample(round(float(time), 2), host, metric, float(f"{float(value):.6g}"))
        for time, metric, value in rows
    ]


def typical(samples: list[Sample], until_s: float) -> dict[str, float]:
    """Return each metric's median during the load, and mean CPU use (for CPU per GiB)."""
    values = defaultdict(list)
    for sample in samples:
        if sample.time_s <= until_s + 0.5:
            values[sample.metric].append(sample.value)
    means = {
        f"mean_{name}": round(fmean(series), 4)
        for name, series in values.items()
        if name.endswith("_cpu_cores")
    }
    return {name: round(median(series), 4) for name, series in values.items()} | means


@dataclass(frozen=True)
class _Sampled:
    samples: list[Sample]
    usage: Usage


def _link_mib_per_s(survey: str, known: float | None) -> float | None:
    """Return the instance's peak bandwidth, else the link speed, capped by any `tc` rate."""
    bits_per_s = [] if known else [int(speed) * 1e6 for speed in re.findall(r"link=(\d+)", survey)]
    bits_per_s += [float(number) * _PREFIXES[unit] for number, unit in _SHAPED.findall(survey)]
    rates = [known, *(round(bits / 8 / MIB, 2) for bits in bits_per_s)]
    return min(filter(None, rates), default=None)


class Sampler(Watcher):
    """Writes a trial's samples.csv, and sets its `usage`."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.process = f"{job.trial.id}-sampler"
        hosts = job.cluster.hosts("broker", "load")
        self.limits = dict(zip(hosts, in_parallel(self._prepare, hosts), strict=True))

    def _brokers_on(self, host: Host) -> list[Node]:
        return [node for node in self.job.cluster.brokers if node.machine == host.name]

    def _files(self, host: Host, name: str) -> str:
        return " ".join(host.quoted(f"processes/{n.name}/{name}") for n in self._brokers_on(host))

    def _prepare(self, host: Host) -> dict[str, float]:
        """Define the host's sampler, and return the limits that apply to it in this trial."""
        mount = next((m for m in self.job.topic.mounts if m.slot in host.machine.slots), None)
        path = quote(mount.path if mount else "/proc")
        script = _SURVEY.format(address=quote(host.machine.address), path=path)
        survey = host.run(script, check=False).text
        limits = dict(host.machine.limits)
        if not (mount and mount.kind == "ebs"):
            limits = {name: limit for name, limit in limits.items() if name.startswith("network")}
        volumes = self.job.cluster.candidate.volumes
        for volume in (each for each in volumes if mount and each.name == mount.volume):
            if volume.bursts:
                limits["volume_baseline"] = round(volume.baseline_mib_per_s, 1)
        link = _link_mib_per_s(survey, limits.get("network"))
        if link:
            limits["network"] = link

        variables = [*survey.partition("\n")[0].split(), f"ec2={int('network_baseline' in limits)}"]
        options = [word for variable in variables for word in ("-v", variable)]
        host.put({"sample.awk": Path(__file__).with_name("sample.awk").read_text()})
        script = str(host.folder / "sample.awk")
        host.define({self.process: ["env", "LC_ALL=C", "awk", *options, "-f", script]})
        return limits

    def _start(self, host: Host) -> None:
        if self._brokers_on(host):
            samples, triggers = self._files(host, "samples"), self._files(host, "sampling")
            host.run(f"rm -f {samples}; touch {triggers}")
        host.start([self.process])

    def begin(self, in_s: float = 0) -> None:
        in_parallel(self._start, self.limits)

    def _collect(self, host: Host, until_s: float) -> list[_Sampled]:
        """Return the samples of a host, and those of each broker on it."""
        collected = []
        with suppress(KafkabenchError):  # an unreachable host has failed the trial already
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
            collected.append(_Sampled(samples, usage))
            for node in self._brokers_on(host):
                text = host.get(f"processes/{node.name}/samples").decode()
                samples = read_samples(text, node.name)
                usage = Usage(host=node.name, typical=typical(samples, until_s))
                collected.append(_Sampled(samples, usage))
        return collected

    def end(self, trial: Trial) -> Trial:
        by_host = in_parallel(lambda host: self._collect(host, trial.duration_s or 0), self.limits)
        collected = [each for of_host in by_host for each in of_host]
        samples = [sample for each in collected for sample in each.samples]
        if samples:
            folder = self.job.cluster.folder.trial_path(trial.id)
            write_whole(folder / "samples.csv", csv_text(Sample._fields, samples))
        return trial.model_copy(update={"usage": [each.usage for each in collected]})
