"""A trial's result while it is being verified, and the function that saves it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from kafkabench.cluster.deployment import Deployment
from kafkabench.load.job import Finding
from kafkabench.store.records import Trial, Window
from kafkabench.tool_output.roles import without_figures


@dataclass(frozen=True)
class TrialResult:
    """A trial that has run but is not saved yet. Each check returns an updated copy."""

    trial: Trial
    windows: Sequence[Window] = ()
    findings: Sequence[Finding] = ()

    @property
    def failed(self) -> bool:
        return any(finding.status == "failed" for finding in self.findings)

    def with_findings(self, *more: Finding) -> Self:
        return replace(self, findings=[*self.findings, *more])

    def with_fields(self, **fields: object) -> Self:
        """Return a copy with these fields of the trial set."""
        return replace(self, trial=self.trial.model_copy(update=fields))


def _reason(findings: Sequence[Finding]) -> str:
    reasons = list(dict.fromkeys(finding.reason for finding in findings))
    if not reasons:
        return ""
    first, *others = reasons
    return " ".join(first.split()) + (f" (and {len(others)} more)" if others else "")


def save(cluster: Deployment, result: TrialResult) -> Trial:
    """Set a trial's status, save it and return it. A failed trial loses its rates and latencies."""
    if result.failed:
        failures = [finding for finding in result.findings if finding.status == "failed"]
        roles = [without_figures(role) for role in result.trial.roles]
        result = result.with_fields(status="failed", reason=_reason(failures), roles=roles)
    else:
        status = "suspect" if result.findings else "ok"
        result = result.with_fields(status=status, reason=_reason(result.findings))
    cluster.folder.save_trial(result.trial, result.windows)
    return result.trial
