"""Records for each CPU second of load, with 8 KB records and for consuming; and the memory of 64
consumers.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
from measuring import scratch

from helpers import processes_of
from lab import Lab, running

SETTINGS = {"acks": 1, "batch.size": 65536}


def show(what: str, driver: str, records: int, per_s: float, cpu_s: float) -> None:
    print(
        f"{what:18} {driver:11} {per_s:12,.0f} records/s {records / cpu_s:12,.0f} "
        "records per CPU second",
        flush=True,
    )


def peak_mb(lab: Lab, mark: str, **workload: object) -> float:
    peak = 0
    with ThreadPoolExecutor(1) as pool:
        rows = pool.submit(lab.measure, **workload)
        while not rows.done():
            with suppress(psutil.Error):
                peak = max(
                    peak, sum(p.memory_full_info().uss for p in processes_of(lab.cluster.id, mark))
                )
            time.sleep(0.1)
    assert rows.result()[-1]["status"] != "failed", rows.result()[-1]["reason"]
    return peak / 1e6


with (
    scratch() as folder,
    running(folder, "{volumes: {name: memory, kind: tmpfs, size: 6GiB}}") as lab,
):
    for size, records in ((100, 8_000_000), (8000, 300_000)):
        load = {
            "topic": {"partitions": 1},
            "producers": {"record_bytes": size, "settings": SETTINGS},
            "consumers": 1,
        }
        for driver in ("wire", "client"):  # warm-up, for the broker too
            lab.measure(driver=driver, records=records // 2, **load)
        for driver in ("stock", "client", "wire"):
            for row in lab.measure(driver=driver, records=records, **load):
                show(
                    f"{row['role'][:-1]} {size} B",
                    driver,
                    row["records"],
                    row["records_per_s"],
                    row["load_cpu_s"],
                )
    load = {"records": 500_000, "topic": {"partitions": 1}}
    stock = peak_mb(lab, "ConsumerPerformance", driver="stock", consumers=2, **load) / 2
    print(f"64 stock consumers: {64 * stock:,.0f} MB (64 times the private memory of one)")
    for driver in ("client", "wire"):
        ours = peak_mb(lab, f"{driver.title()}Driver", driver=driver, consumers=64, **load)
        print(f"64 {driver} consumers: {ours:,.0f} MB, or {ours / 64 / stock:.1%} of that")
