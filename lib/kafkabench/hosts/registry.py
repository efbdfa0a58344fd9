"""The one place that picks a provider by its kind."""

from kafkabench.hosts.local import LocalProvider
from kafkabench.hosts.provider import Provider
from kafkabench.study.candidates import Candidate
from kafkabench.study.schema import Study


def provider_for(study: Study, candidate: Candidate) -> Provider:
    return LocalProvider(study, candidate)
