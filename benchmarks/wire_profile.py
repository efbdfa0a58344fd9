"""How much of the `wire` producer's CPU is the kernel's: also with 100 partitions, zstd and TLS."""

from measuring import scratch

from helpers import processes_of
from lab import Lab, running

CASES = {
    "1 partition": (1, {}),
    "100 partitions": (100, {}),
    "100 partitions, 16 KiB": (100, {"batch.size": "16KiB"}),
    "zstd": (1, {"compression.type": "zstd"}),
}


def profile(lab: Lab, name: str, partitions: int, settings: dict[str, str]) -> None:
    settings = {"acks": "1", "batch.size": "64KiB"} | settings
    producers = {"record_bytes": 100, "payload": "json", "settings": settings}
    load = {"driver": "wire", "topic": {"partitions": partitions}, "producers": producers}
    lab.measure(duration="30s", **load)  # the JVM compiles for most of this
    (jvm,) = (p for p in processes_of(lab.cluster.id, "WireDriver") if p.name() == "java")
    with lab.measuring(duration="12s", **load) as rows:
        before = jvm.cpu_times()
    (row,), after = rows.result(), jvm.cpu_times()
    assert row["status"] == "ok", row["reason"]
    user, system = after.user - before.user, after.system - before.system
    print(
        f"{name:24} {row['records_per_load_cpu_s']:12,.0f} records a CPU second, "
        f"{system / (user + system):.0%} in the kernel",
        flush=True,
    )


for tls in (False, True):
    keys = f"{{tls: {tls}, volumes: {{name: memory, kind: tmpfs, size: 4GiB}}}}"
    with scratch() as folder, running(folder, keys) as lab:
        for name, case in ({"TLS": (1, {})} if tls else CASES).items():
            profile(lab, name, *case)
