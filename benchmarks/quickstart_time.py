"""Where the quickstart's time goes: runs its two commands, and holds their length against what the run recorded."""

import os

import nbformat
from measuring import ROOT, scratch, timed

from kafkabench.store.folders import RunFolder

with scratch() as folder:
    os.chdir(folder)
    whole = timed("report", "data/published/arm-graviton2")[0]
    whole += timed("run", ROOT / "params/quickstart.yml", "--out", "run")[0]
    clusters = RunFolder(folder / "run").clusters()
    load = sum(trial.duration_s or 0 for cluster in clusters for trial in cluster.trials())
    cells = (cell for c in clusters for cell in nbformat.read(c.path / "notebooks/02_tune.ipynb", 4).cells)
    start_up = sum(cell.metadata.papermill.duration for cell in cells if cell.source == "bench.start()")
    for name, seconds in {"load": load, "Kafka's start-up": start_up, "all else": whole - load - start_up}.items():
        print(f"{name}: {seconds:.0f} s, {seconds / whole:.0%} of {whole:.0f} s")
