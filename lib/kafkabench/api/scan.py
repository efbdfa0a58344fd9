"""`Scan`: a running cluster, read into a study file from a notebook."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd
from markupsafe import escape

from kafkabench import scanning
from kafkabench.api.savings import plan_of
from kafkabench.api.showing import widen_tables
from kafkabench.costing import views
from kafkabench.costing.bill import bill
from kafkabench.costing.of_studies import StudyToBill, study_to_bill
from kafkabench.errors import Stopped
from kafkabench.places import from_workspace, in_workspace
from kafkabench.report.words import count
from kafkabench.scanning import tables
from kafkabench.scanning.findings import findings
from kafkabench.scanning.scan import scan, scan_request
from kafkabench.scanning.study_file import require_new, save_study


class Scan:
    """Scan a running cluster, and save it as a study file, as `kafkabench scan` does.

    Paths are relative to the top of the workspace.

    Args:
        bootstrap: A broker as HOST:PORT, or several with commas between them.
        out: The study file to write. It must not exist yet.
        properties: A file of client properties, for TLS and SASL.
        jars: Any jars that the login needs.
        watch: How long to measure the present rates, such as "60s".
        most_read: The most records to read, such as "64MiB".
        read_mib_per_s: The highest rate at which to read them.
        save_samples: A new folder in which to keep the sampled records.
    """

    def __init__(
        self,
        bootstrap: str,
        out: str | Path,
        *,
        properties: str | Path | None = None,
        jars: Sequence[str | Path] | str = (),
        watch: str = scanning.WATCH,
        most_read: str = scanning.MOST_READ,
        read_mib_per_s: float = scanning.READ_MIB_PER_S,
        save_samples: str | Path | None = None,
    ) -> None:
        widen_tables()
        request = scan_request(
            bootstrap,
            in_workspace(properties) if properties else None,
            [in_workspace(jar) for jar in ([jars] if isinstance(jars, str) else jars) if jar],
            watch,
            most_read,
            read_mib_per_s,
            in_workspace(save_samples) if save_samples else None,
        )
        self._path = in_workspace(out)
        require_new(self._path)
        try:
            self._result = scan(request, print)
        except KeyboardInterrupt:
            raise Stopped("The scan was stopped. Nothing was saved.") from None
        save_study(self._result, self._path)

    def _repr_html_(self) -> str:
        said = f"Saved {count(len(self._result.topics), 'topic')} in {self.path}."
        items = "".join(f"<li>{escape(each)}</li>" for each in self.findings)
        return f"<p>{escape(said)}</p><ul>{items}</ul>"

    @property
    def path(self) -> str:
        """The study file, relative to the top of the workspace."""
        return from_workspace(self._path)

    @property
    def findings(self) -> list[str]:
        """Sentences on missing rights, unused topics, and what a scan cannot see."""
        return list(findings(self._result))

    @property
    def brokers(self) -> pd.DataFrame:
        """Each broker's `id`, `address` and `rack`."""
        return pd.DataFrame(self._result.brokers)

    @property
    def topics(self) -> pd.DataFrame:
        """A row for each topic, the largest first. Most columns are keys of the study file."""
        return tables.topic_table(self._result)

    @property
    def hourly(self) -> pd.DataFrame:
        """The MiB/s in each past hour, with a column for each topic that has enough history."""
        return tables.hourly_table(self._result)

    def _study(self, changes: dict[str, object]) -> StudyToBill:
        return study_to_bill(self._path, {f"target.{key}": each for key, each in changes.items()})

    def bill(self, by: str = "", **changes: object) -> pd.DataFrame:
        """Return the bill of the study file as it is now. The arguments are as for `Results`."""
        study = self._study(changes)
        found = bill(study.choices, study.target)
        rows = views.billed(found.table)
        return found.by(by) if by else rows

    def savings(self, without: Iterable[str] = (), **changes: object) -> pd.DataFrame:
        """Return the savings plan of the study file as it is now, as `Results.savings` does."""
        return plan_of(self._study(changes), without).table
