"""params/drivers.yml: each driver's records for a CPU second.

Name a commit to measure it beside this checkout.
"""

from measuring import scratch, timed, trees

import kafkabench as kb

with trees() as versions:
    for name, tree in versions.items():
        with scratch() as folder:
            study = tree / "params/drivers.yml"
            timed("run", study, "--out", "run", tree=tree, within=folder)
            trials = kb.Results(folder / "run").trials.query("purpose == 'measure'")
        means = trials.groupby("driver")[["records_per_s", "records_per_load_cpu_s"]].mean()
        per_cpu_s = means["records_per_load_cpu_s"]
        print(name, means.round().assign(times_stock=per_cpu_s / per_cpu_s["stock"]), sep="\n")
