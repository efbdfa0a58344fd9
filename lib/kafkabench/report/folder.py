"""A report's folder, in which only what an earlier report wrote is ever replaced or removed."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from kafkabench.errors import InputError
from kafkabench.report.words import listed
from kafkabench.store.files import write_whole

MANIFEST = ".kafkabench-report.json"
_WRITTEN = TypeAdapter(set[tuple[str, str]])  # each file's name, and the digest of its content

# The first release kept no manifest. These are all the names that it could write.
_FIRST_RELEASE_MARK = "notebooks/whitepaper.ipynb"
_FIRST_RELEASE_NAMES = re.compile(
    r"""whitepaper\.(html|pdf)
    | notebooks/(variance|warmup|improvement|bottlenecks|whitepaper)\.ipynb
    | tables/(results|summary|compare|cost|variance|warmup)\.csv
    | tables/table-\d+-(decision|bursts|limits|throughput|improvement|cost-performance|cost
        |price-and-speed|scale-up|first-trials|warm-up|variance|outliers|bad-trials|bad-clusters
        |candidates|machines|workloads|sysctls|prices)\.csv
    | figures/figure-\d+-(findings|records-per-s|records-per-usd|percentiles|latency-by-rate|lag
        |resources|warm-up|slowdown)\.svg""",
    re.VERBOSE,
)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class ReportFolder:
    """The folder that `report` writes to. Files are named by their paths within it."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file. Name a folder for the report.")
        self.path = path

    def own_files(self) -> dict[str, str]:
        """The digest of each file that is still just as a report wrote it."""
        files = {
            file.relative_to(self.path).as_posix(): file
            for pattern in ("*", "tables/*", "figures/*", "notebooks/*")
            for file in self.path.glob(pattern)
            if file.is_file()
        }
        if MANIFEST in files:
            try:
                written = _WRITTEN.validate_json(files[MANIFEST].read_bytes())
            except ValidationError:
                return {}
            return {
                name: digest
                for name, digest in written
                if name in files and _digest(files[name].read_bytes()) == digest
            }
        if _FIRST_RELEASE_MARK not in files:
            return {}
        return {
            name: _digest(file.read_bytes())
            for name, file in files.items()
            if _FIRST_RELEASE_NAMES.fullmatch(name)
        }

    def _record(self, written: Iterable[tuple[str, str]]) -> None:
        write_whole(self.path / MANIFEST, _WRITTEN.dump_json(set(written)))

    def require_free(self, names: Iterable[str]) -> None:
        """Refuse if writing these files would overwrite any of the user's own."""
        own = self.own_files()
        taken = [name for name in names if name not in own and (self.path / name).exists()]
        if taken:
            raise InputError(
                f"{self.path} holds {listed(taken)}, which no report wrote, or which changed "
                "since. Nothing was overwritten. Move that away, or name another folder with --out."
            )

    def add(self, files: Mapping[str, bytes]) -> None:
        """Write these files beside those of the last report."""
        self.require_free(files)
        new = {name: _digest(data) for name, data in files.items()}
        # Noted first, so that a report that is cut short still knows its own files.
        self._record([*self.own_files().items(), *new.items()])
        for name, data in files.items():
            write_whole(self.path / name, data)

    def replace(self, files: Mapping[str, bytes]) -> None:
        """Write these files, and remove the rest of the last report."""
        self.add(files)
        for name in self.own_files().keys() - files.keys():
            (self.path / name).unlink()
        self._record(self.own_files().items())
