import json
import os

import pytest
from hypothesis import HealthCheck, settings

from helpers import processes_of
from kafkabench.cluster.deployment import Deployment
from kafkabench.places import cache_folder
from kafkabench.store.folders import ClusterFolder, RunFolder
from kafkabench.teardown import teardown

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """State of its own, in a path with a space; the jar cache is shared. No test can reach a real AWS account."""
    home = tmp_path_factory.mktemp("private home")
    (home / "cache").symlink_to(cache_folder())
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("KAFKABENCH_HOME", str(home))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        patch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
        yield home


@pytest.fixture
def work(tmp_path, monkeypatch):
    """An empty workspace. Whatever a failing test leaves up in it is torn down."""
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    for file in tmp_path.rglob("cluster.json"):
        if json.loads(file.read_text())["state"] != "removed" and processes_of(file.parent.name):
            teardown(Deployment(RunFolder(file.parents[2]), ClusterFolder(file.parent)))
