"""A bundle: a paper and everything that it was made from, as one zip file."""

import hashlib
import io
import json
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from kafkabench.errors import InputError
from kafkabench.places import in_workspace
from kafkabench.report.folder import ReportFolder
from kafkabench.report.paper.author import author_files
from kafkabench.store.folders import RunFolder
from kafkabench.store.masking import Mask, stored_secrets
from kafkabench.store.records import Record
from kafkabench.store.selection import Selection
from kafkabench.study.document import MAX_BYTES, read_text
from kafkabench.study.loading import read_tree
from kafkabench.study.secrets import literal_secrets, without_commented_secrets

NAME = "bundle.zip"
MANIFEST = "bundle.json"
MOST_BYTES = 8 * 2**30  # unpacked
MOST_FILES = 1_000_000
_OF_A_RUN = ["run.json", "study.yml", "clusters/**/*", "about.yml", "results.csv"]


class Contents(Record):
    """The inputs of a paper. In a bundle, the paths are relative to the bundle."""

    runs: list[Path]
    choices: Selection
    author: Path | None = None


def _readable(folder: Path, names: Iterable[Path]) -> Iterator[Path]:
    """Yield the files that exist, except hidden files and links that leave the folder."""
    for name in names:
        file, hidden = folder / name, any(part.startswith(".") for part in name.parts)
        if file.is_file() and not hidden and file.resolve().is_relative_to(folder.resolve()):
            yield name


def _author_files(folder: Path, within: Path) -> Iterator[tuple[Path, bytes]]:
    for name in _readable(folder, author_files(folder)):
        yield within / name, (folder / name).read_bytes()


def _mask_of(folder: Path) -> Mask:
    """Return the mask of a run's secrets, including any in study.yml that --set replaced."""
    if not (folder / "run.json").exists():
        return Mask([])
    run = RunFolder(folder)
    secrets = stored_secrets(run.record, (t for each in run.clusters() for t in each.trials()))
    with suppress(InputError):
        secrets += literal_secrets(read_tree(folder / "study.yml"))
    return Mask(secrets)


def _without_secrets(file: Path, mask: Mask) -> bytes:
    if file.name == "study.yml":
        return mask.text(without_commented_secrets(read_text(file, MAX_BYTES))).encode()
    data = file.read_bytes()
    if not mask.secrets or file.suffix == ".csv":
        return data
    if file.suffix == ".json":
        with suppress(ValueError):  # a damaged record is masked as text
            return json.dumps(mask.tree(json.loads(data)), indent=1).encode()
    return mask.text(data.decode(errors="replace")).encode()


def _run_files(folder: Path, within: Path) -> Iterator[tuple[Path, bytes]]:
    """Yield the files that kafkabench wrote in a run folder, with any secret hidden."""
    mask = _mask_of(folder)
    found = (file.relative_to(folder) for each in _OF_A_RUN for file in sorted(folder.glob(each)))
    for name in _readable(folder, found):
        if not (mask.secrets and name.suffix == ".ipynb"):  # its tables may show part of a secret
            yield within / name, _without_secrets(folder / name, mask)
    yield from _author_files(folder / "author", within / "author")


def _places(runs: Sequence[Path]) -> dict[Path, Path]:
    """Return a folder within the bundle for each run. Two runs may have the same name."""
    unique = list(dict.fromkeys(run.resolve() for run in runs))
    clash = len({run.name for run in unique}) < len(unique)
    return {run: Path("runs", str(n) if clash else "", run.name) for n, run in enumerate(unique, 1)}


def write_bundle(out: Path, made_of: Contents) -> Path:
    """Pack the report in `out` with its runs, and return the path of the zip."""
    folder, places = ReportFolder(out), _places(made_of.runs)
    author = Path("author") if made_of.author else None
    contents = Contents(runs=list(places.values()), choices=made_of.choices, author=author)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.writestr(MANIFEST, contents.model_dump_json(indent=1))
        for name in sorted(folder.own_files().keys() - {NAME}):
            archive.write(out / name, name)
        for run, place in places.items():
            for file, content in _run_files(run, place):
                archive.writestr(file.as_posix(), content)
                if file == place / "study.yml" and len(places) == 1:
                    archive.writestr(file.name, content)
        for file, content in (
            _author_files(made_of.author, Path("author")) if made_of.author else ()
        ):
            archive.writestr(file.as_posix(), content)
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
    """Return the contents of a zip file or its unpacked folder. Its notebooks are never run."""
    try:
        folder = (path if path.is_dir() else _unpacked(path)).resolve()
        found = Contents.model_validate_json((folder / MANIFEST).read_bytes())
    except (zipfile.BadZipFile, zlib.error, ValidationError):
        raise InputError(f"{path} is damaged: it is not a whole bundle.") from None

    def within(part: Path) -> Path:
        if not (folder / part).resolve().is_relative_to(folder):
            raise InputError(f"{path} is damaged: {part} is not within it.")
        return folder / part

    author = within(found.author) if found.author and within(found.author).exists() else None
    return Contents(runs=list(map(within, found.runs)), choices=found.choices, author=author)
