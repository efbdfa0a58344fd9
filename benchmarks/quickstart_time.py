"""Where the quickstart's time goes: its whole length against what its run recorded.

Name a commit to measure it beside this checkout.
"""

from pathlib import Path

import nbformat
from measuring import scratch, timed, trees

from kafkabench.store.folders import RunFolder


def spent(run: Path) -> dict[str, float]:
    clusters = RunFolder(run).clusters()
    notebooks = (nbformat.read(c.path / "notebooks/02_tune.ipynb", 4) for c in clusters)
    starts = [cell for each in notebooks for cell in each.cells if cell.source == "bench.start()"]
    trials = (trial for cluster in clusters for trial in cluster.trials())
    return {
        "load": sum(trial.duration_s or 0 for trial in trials if not trial.follows),
        "Kafka's start-up": sum(cell.metadata.papermill.duration for cell in starts),
    }


with trees() as versions:
    for name, tree in versions.items():
        with scratch() as folder:
            study = tree / "params/quickstart.yml"
            whole = timed("run", study, "--out", "run", tree=tree, within=folder)[0]
            parts = spent(folder / "run")
        parts["all else"] = whole - sum(parts.values())
        shares = (f"{part} {took:.0f} s ({took / whole:.1%})" for part, took in parts.items())
        print(f"{name}: {whole:.0f} s: {', '.join(shares)}", flush=True)
