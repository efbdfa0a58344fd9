"""Looks up providers by kind, and imports them lazily, since boto3 and fabric are slow to load."""

from pkgutil import resolve_name
from typing import Any

from kafkabench.hosts.existing import ExistingProvider
from kafkabench.hosts.leftovers import Leftover, LeftoverSearch
from kafkabench.hosts.provider import Provider
from kafkabench.study.candidates import Candidate
from kafkabench.study.providers import Existing
from kafkabench.study.schema import Study

_MACHINE_PROVIDERS = {
    "local": "kafkabench.hosts.local:LocalProvider",
    "ssh": "kafkabench.hosts.ssh:SshProvider",
    "aws": "kafkabench.hosts.aws.provider:AwsProvider",
}


def provider_for(study: Study, candidate: Candidate) -> Provider[Any]:
    """Return the provider of a candidate's machines (for an existing cluster, its load hosts)."""
    spec = candidate.provider.load_hosts(study.load_generators)
    machines: Provider[Any] = resolve_name(_MACHINE_PROVIDERS[spec.kind])(spec, study, candidate)
    if isinstance(candidate.provider, Existing):
        return ExistingProvider(candidate.provider, machines)
    return machines


def find_leftovers(search: LeftoverSearch) -> list[Leftover]:
    """Return the clusters that any run left behind with any provider."""
    providers = map(resolve_name, _MACHINE_PROVIDERS.values())
    return [found for provider in providers for found in provider.leftovers(search)]
