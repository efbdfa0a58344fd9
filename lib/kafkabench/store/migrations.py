"""In-memory corrections to trials that earlier versions stored. The files are never changed."""

from kafkabench.store.records import RatioBasis, Role, Trial


def _with_stored_ratio(role: Role) -> Role:
    """Return the role with a `ratio_basis`, and its ratio from network bytes if possible."""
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
