"""The one place that picks a provider by its kind. Each is imported late: boto3 and fabric are slow to load."""

from typing import Any

from kafkabench.hosts.existing import ExistingProvider
from kafkabench.hosts.local import LocalProvider
from kafkabench.hosts.provider import Provider
from kafkabench.study.candidates import Candidate
from kafkabench.study.providers import Aws, Existing, Local, Ssh
from kafkabench.study.schema import Study


def _of_machines(spec: Local | Ssh | Aws, study: Study, candidate: Candidate) -> Provider[Any]:
    if isinstance(spec, Ssh):
        from kafkabench.hosts.ssh import SshProvider

        return SshProvider(spec, study, candidate)
    if isinstance(spec, Aws):
        from kafkabench.hosts.aws.provider import AwsProvider

        return AwsProvider(spec, study, candidate)
    return LocalProvider(spec, study, candidate)


def provider_for(study: Study, candidate: Candidate) -> Provider[Any]:
    machines = _of_machines(study.load_provider(candidate), study, candidate)
    return ExistingProvider(candidate.provider, machines) if isinstance(candidate.provider, Existing) else machines
