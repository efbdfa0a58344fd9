"""A paper with all that it was made from, as one zip file."""

import hashlib
import io
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import ValidationError

from kafkabench.analysis.dataset import Choices
from kafkabench.errors import InputError
from kafkabench.places import in_workspace
from kafkabench.report.folder import ReportFolder
from kafkabench.store.records import Record

NAME = "bundle.zip"
MANIFEST = "bundle.json"
MOST_BYTES = 8 * 2**30  # unpacked
MOST_FILES = 1_000_000


class Contents(Record):
    """What a paper was made from. In a bundle, its paths are within that."""

    runs: list[Path]
    choices: Choices
    author: Path | None = None


def _files(folder: Path, within: Path) -> Iterator[tuple[Path, Path]]:
    """A folder's files, less locks and what links lead to, each with its name in the bundle."""
    for file in sorted(folder.rglob("*")):
        hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
        if file.is_file() and not (hidden or file.is_symlink()):
            yield file, within / file.relative_to(folder)


def _places(runs: Sequence[Path]) -> dict[Path, Path]:
    """A folder within the bundle for each run. Two may have one name."""
    unique = list(dict.fromkeys(run.resolve() for run in runs))
    clash = len({run.name for run in unique}) < len(unique)
    return {run: Path("runs", str(n) if clash else "", run.name) for n, run in enumerate(unique, 1)}


def write_bundle(out: Path, made_of: Contents) -> Path:
    """Pack the report in `out` with its runs, and return the path of the zip."""
    folder, places = ReportFolder(out), _places(made_of.runs)
    files = [(out / name, Path(name)) for name in folder.own_files() if name != NAME]
    files += [file for run, place in places.items() for file in _files(run, place)]
    files += _files(made_of.author, Path("author")) if made_of.author else []
    files += [(run / "study.yml", Path("study.yml")) for run in places if len(places) == 1]
    author = Path("author") if made_of.author else None
    contents = Contents(runs=list(places.values()), choices=made_of.choices, author=author)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.writestr(MANIFEST, contents.model_dump_json(indent=1))
        for file, name in files:
            if file.exists():
                archive.write(file, name)
    folder.add({NAME: packed.getvalue()})
    return out / NAME


def is_bundle(path: Path) -> bool:
    return (path / MANIFEST).is_file() or (path.is_file() and zipfile.is_zipfile(path))


def _unpacked(path: Path) -> Path:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:8]
    folder = in_workspace("data/runs") / f"{path.stem}-{digest}"
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (
        zipfile.ZipFile(path) as archive,
        tempfile.TemporaryDirectory(dir=folder.parent) as scratch,
    ):
        members = archive.infolist()
        if MANIFEST not in archive.namelist():
            raise InputError(f"{path} is not a bundle: it has no {MANIFEST}. Unpack it yourself.")
        if len(members) > MOST_FILES or sum(each.file_size for each in members) > MOST_BYTES:
            raise InputError(f"{path} unpacks to more than the limit of {MOST_BYTES:,} bytes.")
        archive.extractall(Path(scratch, "whole"))
        Path(scratch, "whole").rename(folder)
    return folder


def open_bundle(path: Path) -> Contents:
    """What a zip or its unpacked folder holds. Its notebooks are to be read, and are never run."""
    try:
        folder = (path if path.is_dir() else _unpacked(path)).resolve()
        found = Contents.model_validate_json((folder / MANIFEST).read_bytes())
    except (zipfile.BadZipFile, zlib.error, ValidationError):
        raise InputError(f"{path} is damaged: it is not a whole bundle.") from None

    def within(part: Path) -> Path:
        if not (folder / part).resolve().is_relative_to(folder):
            raise InputError(f"{path} is damaged: {part} is not within it.")
        return folder / part

    author = within(found.author) if found.author else None
    return Contents(runs=list(map(within, found.runs)), choices=found.choices, author=author)
