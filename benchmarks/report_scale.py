"""Time and memory of a report on 1,000 and on 10,000 synthetic trials of 300 windows.

Name a commit to measure it beside this checkout.
"""

from pathlib import Path

import numpy as np
from measuring import scratch, timed, trees

from kafkabench.store.folders import RunFolder
from kafkabench.store.records import (
    CandidateRecord,
    ClusterRecord,
    Role,
    RunRecord,
    Trial,
    Window,
    now,
)
from kafkabench.study.prices import PriceItem
from synthetic import trace


def make(path: Path, trials: int) -> None:
    rng = np.random.default_rng(0)
    candidates = [
        CandidateRecord(name=f"type-{n}", price=[PriceItem(amount=1 + n / 10)]) for n in range(10)
    ]
    run = RunFolder.create(path, RunRecord(name="scale", candidates=candidates))
    for number in range(trials // 20):
        cluster = run.add_cluster(
            ClusterRecord(candidate=candidates[number % 10].name, replicate=str(number))
        )
        for place in range(20):
            per_s = trace("flat, 300 s", rng)
            role = Role(
                role="producer",
                records_per_s=per_s.mean(),
                p99_ms=rng.uniform(5, 6),
                latency_kind="send to ack",
            )
            known = {
                "workload": "w",
                "point": f"size={place % 5}",
                "purpose": "measure",
                "status": "ok",
            }
            trial = Trial(**known, sequence=place + 1, started_at=now(), roles=[role])
            cluster.save_trial(
                trial,
                [
                    Window("producer", "p", n, 1, int(count), 2.5, 9.5)
                    for n, count in enumerate(per_s)
                ],
            )


with trees() as versions:
    for count in (1_000, 10_000):
        with scratch() as folder:
            make(folder / "run", count)
            for place, (name, tree) in enumerate(versions.items()):
                took = timed("report", folder / "run", "--out", folder / str(place), tree=tree)
                print("{:,} trials, {}: {:.0f} s, {:,.0f} MB".format(count, name, *took))
