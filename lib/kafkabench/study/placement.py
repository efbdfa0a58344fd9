"""The cloud and region in which a target puts a candidate."""

from kafkabench.catalog.clouds import Cloud, clouds, default_cloud
from kafkabench.catalog.instances import instance_type
from kafkabench.catalog.price_list import regions
from kafkabench.catalog.services import broker_size
from kafkabench.study.candidates import Candidate
from kafkabench.study.target import Target


def _cloud_of_type(name: str | None) -> str | None:
    size = broker_size(name)
    kind = size.machine if size else instance_type(name)
    return kind.cloud if kind else None


def named_cloud(target: Target, candidate: Candidate) -> str | None:
    """Return the cloud that the target or the candidate names or implies.

    A region does not move a user's own machines. It says where the clusters beside them would run.
    """
    provider = candidate.provider
    return (
        target.cloud
        or (None if provider.has_own_machines else regions().get(target.region or ""))
        or _cloud_of_type(target.instance_type if candidate.is_built else None)
        or provider.cloud
        or _cloud_of_type(candidate.instance_type)
    )


def place_of(target: Target, candidate: Candidate) -> tuple[Cloud, str | None]:
    """Return a candidate's cloud and region. A user's own machines have no region."""
    named, provider = named_cloud(target, candidate), candidate.provider
    cloud = clouds()[named] if named else default_cloud(own_machines=provider.has_own_machines)
    of_provider = provider.price_region if provider.cloud == cloud.name else None
    return cloud, cloud.region and (target.region or of_provider or cloud.region)
