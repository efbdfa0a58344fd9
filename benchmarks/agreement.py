"""At one fixed rate: what each producer reports, beside the broker's own offsets.

Then the same with the broker stopped for two seconds, which a p99 must show.
"""

import time

from measuring import scratch
from producers import CLUSTER, Producer, producers, stored

from helpers import server_process, wait_for
from lab import Lab, running

RATE, SECONDS, STALL_S = 50_000, 20, 2


def delivered(lab: Lab, producer: Producer, *, stall: bool) -> tuple[float, dict[str, float]]:
    """The rate at which the offsets moved, and the producer's own report."""
    broker = server_process(lab.cluster.id, "broker-1")
    with producer(lab, SECONDS, RATE) as producing:
        wait_for(lambda: stored(lab, producing.topic) > 2 * RATE)
        before, start = stored(lab, producing.topic), time.monotonic()
        time.sleep(4)
        if stall:
            broker.suspend()
            time.sleep(STALL_S)
            broker.resume()
        time.sleep(start + 14 - time.monotonic())
        per_s = (stored(lab, producing.topic) - before) / (time.monotonic() - start)
    return per_s, producing.report


with scratch() as folder, running(folder, CLUSTER) as lab:
    for driver in ("wire", "client"):
        lab.measure(driver=driver, duration="5s")
    for name, producer in producers().items():
        by_offsets, calm = delivered(lab, producer, stall=False)
        _, stalled = delivered(lab, producer, stall=True)
        print(
            f"{name:20} reports {calm['records_per_s']:,.0f} records/s, offsets {by_offsets:,.0f}; "
            f"p99 {calm.get('p99_ms', 'none')} ms, with the stall {stalled.get('p99_ms', 'none')}",
            flush=True,
        )
