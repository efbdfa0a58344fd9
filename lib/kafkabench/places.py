"""The folders that kafkabench uses: the workspace, the cache, private state and bundled files."""

import os
from itertools import count
from pathlib import Path

import platformdirs


def _home(part: str, default: Path) -> Path:
    home = os.environ.get("KAFKABENCH_HOME")
    folder = Path(home).absolute() / part if home else default
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def cache_folder() -> Path:
    """Return the folder of Kafka's jars and compiled helpers. It can be deleted between runs."""
    return _home("cache", platformdirs.user_cache_path("kafkabench"))


def state_folder() -> Path:
    """Return the folder of keys and local clusters' files, which must stay out of a run folder."""
    return _home("state", platformdirs.user_state_path("kafkabench"))


def bundled(relative: str) -> Path:
    """Return the path of a notebook, study or table that ships with the package."""
    package = Path(__file__).parent
    root = package / "bundled" if (package / "bundled/notebooks").is_dir() else package.parents[1]
    return root / relative


def _workspace(here: Path) -> Path:
    """Return the top of the workspace. Jupyter starts a kernel in its notebook's folder.

    A folder's name alone proves nothing: people keep whole workspaces in one called `notebooks`.
    """
    if (here / "notebooks").is_dir():
        return here
    if here.name == "notebooks" and any(here.glob("*.ipynb")):
        return here.parent
    if here.parent.name == "notebooks":
        phases = (here.parent / phase.name for phase in bundled("notebooks").glob("*.ipynb"))
        if here.name == "analysis" or any(phase.exists() for phase in phases):
            return here.parent.parent
    return here


def in_workspace(path: str | Path) -> Path:
    """Return the absolute form of a path that is relative to the top of the workspace."""
    return _workspace(Path.cwd()) / Path(path).expanduser()


def from_workspace(path: Path) -> str:
    """Return a path relative to the workspace, which shows nothing of the folders above it."""
    return os.path.relpath(path, in_workspace("").resolve())


def _bundled_files(part: str) -> list[Path]:
    """Return the files that ship in a folder, relative to the top of a workspace."""
    names = (file.relative_to(bundled("")) for file in bundled(part).rglob("*") if file.is_file())
    return sorted(name for name in names if not any(each.startswith(".") for each in name.parts))


def copy_bundled(workspace: Path) -> tuple[int, int]:
    """Copy the bundled files that a workspace lacks. Return how many were added and kept."""
    names = [n for part in ("notebooks", "params", "data/published") for n in _bundled_files(part)]
    missing = [name for name in names if not (workspace / name).exists()]
    for name in missing:
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_bytes(bundled(str(name)).read_bytes())
    return len(missing), len(names) - len(missing)


def set_notebooks_aside(workspace: Path) -> list[Path]:
    """Rename each notebook that differs from the one that ships, and return the new names.

    cost.ipynb becomes cost.old.ipynb, or cost.old2.ipynb if that name is taken, and so on.
    """
    kept = []
    for name in _bundled_files("notebooks"):
        file = workspace / name
        if file.is_file() and file.read_bytes() != bundled(str(name)).read_bytes():
            suffixes = (f".old{n if n > 1 else ''}{file.suffix}" for n in count(1))
            kept.append(
                file.rename(next(f for f in map(file.with_suffix, suffixes) if not f.exists()))
            )
    return kept
