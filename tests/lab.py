"""One running cluster for many tests, driven as a researcher drives it."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import kafkabench as kb
from helpers import wait_for, write
from kafkabench.analysis.cells import plain_rows
from kafkabench.cluster.supply import program, supply_kafka
from kafkabench.load.trials import PlannedTrial
from kafkabench.study.workloads import Workload


class Lab:
    def __init__(self, folder, cluster):
        self.run, self.cluster, self.inner = folder / "run", cluster, cluster._it
        self.outsider = None

    def measure(self, **workload):
        """Measure one workload, and return the rows that it added."""
        before = set(kb.Results(self.run).trials["trial"])
        (point,) = Workload.model_validate({"name": "w"} | workload).swept_points
        self.cluster.measure(PlannedTrial(point, "explore"))
        return [row for row in plain_rows(kb.Results(self.run).trials) if row["trial"] not in before]

    @contextmanager
    def measuring(self, **workload):
        """The same in a thread. Gives the future of the rows, once the load has run for a second."""
        with ThreadPoolExecutor(1) as pool:
            rows, folder = pool.submit(self.measure, **workload), Path(self.inner.hosts("load")[0].folder)
            wait_for(lambda: rows.done() or [f for f in folder.glob("processes/t-*/windows") if f.stat().st_size])
            yield rows

    @property
    def topic(self):
        return [line.name for line in self.inner.folder.ledger() if line.kind == "topic"][-1]

    def ask(self, command):
        """Have tests/Admin.java do something."""
        if not self.outsider:
            java = [program("java"), "-XX:TieredStopAtLevel=1", "-cp", f"{supply_kafka('4.1.1').jars}/*"]
            argv = [*java, Path(__file__).with_name("Admin.java"), self.inner.bootstrap]
            self.outsider = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        print(command, file=self.outsider.stdin, flush=True)
        return self.outsider.stdout.readline().strip()


@contextmanager
def running(folder, cluster_keys, before_start=lambda lab: None):
    study = write(folder / "study.yml", f"cluster: {cluster_keys}\nworkloads: [{{name: w, records: 1000}}]")
    lab = Lab(folder, cluster := kb.Cluster.new(study, folder / "run"))
    try:
        for step in (cluster.provision, cluster.prepare_volumes, cluster.install, cluster.configure):
            step()
        before_start(lab)
        cluster.start()
        yield lab
    finally:
        if lab.outsider:
            lab.outsider.kill()
            lab.outsider.wait()
        cluster.teardown()
