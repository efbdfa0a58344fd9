"""How often the warm-up classifier is right, on seeded traces as noisy as the recorded ones."""

from collections import Counter

import measuring  # noqa: F401 (it puts tests/ on the path)
import numpy as np

from kafkabench.analysis.steady_state import classify
from synthetic import SHAPES, trace

for name, (_, _, change_s) in SHAPES.items():
    rng = np.random.default_rng(1)
    courses = [classify(trace(name, rng)) for _ in range(2000)]
    shares = ", ".join(
        f"{kind} {n / 20:.1f}%" for kind, n in Counter(c.kind for c in courses).most_common()
    )
    near = np.mean(
        [
            c.kind in ("warmup", "slowdown") and abs(c.steady_from_s - change_s) <= 15
            for c in courses
        ]
    )
    print(f"{name}: {shares}" + (f"; end found within 15 s: {near:.1%}" if change_s else ""))
