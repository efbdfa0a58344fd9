"""Records for each CPU second, of our drivers and their peers, on one broker in shuffled order.

No tool is asked for its own figures. After a warm-up, the records are counted by the broker's
offsets and the CPU by the system, so the start of a program counts against none.
"""

import random
import time
from collections import defaultdict
from statistics import median

from measuring import scratch
from producers import CLUSTER, Producer, producers, stored

from helpers import wait_for
from lab import Lab, running

TIMES, WARM_UP_S, MEASURED_S = 3, 10, 8


def measured(lab: Lab, producer: Producer) -> tuple[float, float, float]:
    """Records a second, records a CPU second, and the kernel's share of that CPU."""
    with producer(lab, WARM_UP_S + MEASURED_S + 3, None) as producing:

        def reading() -> tuple[float, ...]:
            records = stored(lab, producing.topic)
            return records, time.monotonic(), *producing.process.cpu_times()[:2]

        wait_for(lambda: stored(lab, producing.topic) > 10)
        time.sleep(WARM_UP_S)
        before = reading()
        time.sleep(MEASURED_S)
        records, seconds, user, system = (b - a for a, b in zip(before, reading(), strict=True))
    return records / seconds, records / (user + system), system / (user + system)


results = defaultdict(list)
with scratch() as folder, running(folder, CLUSTER) as lab:
    everyone = list(producers().items())
    measured(lab, dict(everyone)["wire"])  # the broker's warm-up
    for block in range(TIMES):
        for name, producer in random.Random(block).sample(everyone, len(everyone)):
            results[name].append(measured(lab, producer))

stock = median(per_cpu_s for _, per_cpu_s, _ in results["stock"])
for name, _ in everyone:
    per_s, per_cpu_s, kernel = zip(*results[name], strict=True)
    print(
        f"{name:20} {median(per_s):10,.0f} records/s {median(per_cpu_s):11,.0f} a CPU second "
        f"({min(per_cpu_s):,.0f} to {max(per_cpu_s):,.0f}), {median(per_cpu_s) / stock:.2f} times "
        f"stock, {median(kernel):.0%} in the kernel"
    )
