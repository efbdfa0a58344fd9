"""Corrections to trials that earlier versions stored. They are made in memory, never on disk."""

from kafkabench.store.records import RatioBasis, Role, Trial


def _with_stored_ratio(role: Role) -> Role:
    """A ratio with no basis came from the producer's compression-rate-avg, or from a table."""
    if role.compression_ratio is None or role.ratio_basis:
        return role
    if role.mib_per_s and role.network_mib_per_s:
        ratio = round(role.mib_per_s / role.network_mib_per_s, 4)
        changes = {"compression_ratio": ratio, "ratio_basis": RatioBasis.NETWORK.value}
        return role.model_copy(update=changes)
    if role.clients:  # an imported log; the rows of a table have no clients
        return role.model_copy(update={"ratio_basis": RatioBasis.PRODUCER_METRIC.value})
    return role


def migrated(trial: Trial) -> Trial:
    """Return a stored trial with each field as it is defined today."""
    return trial.model_copy(update={"roles": list(map(_with_stored_ratio, trial.roles))})
