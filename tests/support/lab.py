"""One running cluster for many tests, driven as a researcher drives it."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import kafkabench as kb
from helpers import QUICK_JVM, wait_for, write
from kafkabench.cluster.artifacts import cached, fetch_kafka, program
from kafkabench.load.admin import Admin
from kafkabench.load.planned_trial import PlannedTrial
from kafkabench.store.spreadsheets import plain_rows
from kafkabench.study.model import fingerprint
from kafkabench.study.workloads import Workload
from segments import read_log


def outside_admin():
    """The command for Admin.java, less the cluster's address."""
    source, jars = Path(__file__).with_name("Admin.java"), f"{fetch_kafka('4.1.1').jars}/*"

    def build(into):
        options = ["-proc:none", "-cp", jars, "-d", into]
        subprocess.run([program("javac"), *options, source], check=True, capture_output=True)

    classes = cached(f"test-admin-{fingerprint(source.read_text())}", build)
    return [str(program("java")), "-cp", f"{jars}:{classes}", "Admin"]


class Lab:
    def __init__(self, folder, cluster):
        self.run, self.cluster, self.inner = folder / "run", cluster, cluster._deployment
        self.outsider = None

    def measure(self, purpose="explore", **workload):
        """Measure one workload, and return the rows that it added."""
        before = set(kb.Results(self.run).trials["trial"])
        (point,) = Workload.model_validate({"name": "w"} | workload).swept_points
        self.cluster.measure(PlannedTrial(point, purpose))
        return [
            row for row in plain_rows(kb.Results(self.run).trials) if row["trial"] not in before
        ]

    def measure_with_log(self, **workload):
        """The producers' row, and the segment files that the first broker wrote for it."""
        with patch.object(Admin, "delete_all"):
            rows = self.measure(**workload)
        log = read_log(self.inner.record.mounts[0].path, self.topic)
        Admin(self.inner).delete_all()
        return rows[0], log

    @contextmanager
    def in_background(self, **workload):
        """The same in a thread. Gives the future of the rows."""
        with ThreadPoolExecutor(1) as pool:
            yield pool.submit(self.measure, **workload)

    @contextmanager
    def measuring(self, **workload):
        """That future, once the load has run for a second."""
        with self.in_background(**workload) as rows:
            folder = Path(self.inner.hosts("load")[0].folder)
            wait_for(
                lambda: (
                    rows.done()
                    or [f for f in folder.glob("processes/t-*/windows") if f.stat().st_size]
                )
            )
            yield rows

    @property
    def topic(self):
        return [line.name for line in self.inner.folder.ledger() if line.kind == "topic"][-1]

    def ask(self, command):
        """Have Admin.java do something."""
        if not self.outsider:
            argv = [*outside_admin(), self.inner.bootstrap]
            self.outsider = subprocess.Popen(
                argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
        print(command, file=self.outsider.stdin, flush=True)
        answer = self.outsider.stdout.readline()
        assert answer, f"Admin.java ended at: {command}"
        return answer.strip()


@contextmanager
def running(folder, cluster_keys, before_start=lambda lab: None, warmup=1, clients="{}"):
    study = write(
        folder / "study.yml",
        f"cluster: {cluster_keys}\nload_generators: {clients}\n"
        f"workloads: [{{name: w, records: 1000, warmup: {warmup}}}]",
    )
    lab = Lab(folder, cluster := kb.Cluster.new(study, folder / "run"))
    try:
        for step in (
            cluster.provision,
            cluster.prepare_volumes,
            cluster.install,
            cluster.configure,
        ):
            step()
        before_start(lab)
        cluster.start()
        yield lab
    finally:
        if lab.outsider:
            lab.outsider.kill()
            lab.outsider.wait()
        cluster.teardown()


def class_archive(folder):
    """An archive of the classes that one cluster's JVMs loaded. It halves a broker's start."""
    listing = f"{QUICK_JVM} -XX:DumpLoadedClassList={folder}/%p.list"
    with patch.dict(os.environ, JAVA_TOOL_OPTIONS=listing), running(folder, "{heap: 300m}") as lab:
        lab.measure(records=10, consumers=1)
    # The ids in a list are its JVM's own, and a killed JVM's last line may be cut.
    lines = (line for file in folder.glob("*.list") for line in file.read_text().split("\n")[:-1])
    names = dict.fromkeys(line.partition(" id: ")[0] for line in lines)
    options = [
        f"-XX:SharedClassListFile={write(folder / 'classes', chr(10).join(names))}",
        f"-XX:SharedArchiveFile={folder}/kafka.jsa",
    ]
    jars = f"{fetch_kafka('4.1.1').jars}/*"
    dump = [program("java"), "-Xshare:dump", *options, "-cp", jars]
    subprocess.run(dump, check=True, capture_output=True)
    return folder / "kafka.jsa"
