"""Where things live on the controller: workspace, cache, private state, and what ships."""

import os
from pathlib import Path

import platformdirs


def _home(part: str, default: Path) -> Path:
    home = os.environ.get("KAFKABENCH_HOME")
    folder = Path(home).absolute() / part if home else default
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def cache_folder() -> Path:
    """Kafka's jars and compiled helpers. Safe to delete while nothing runs."""
    return _home("cache", platformdirs.user_cache_path("kafkabench"))


def state_folder() -> Path:
    """Keys and the working folders of local clusters: all that must stay out of a run folder."""
    return _home("state", platformdirs.user_state_path("kafkabench"))


def bundled(relative: str) -> Path:
    """A notebook, study or table that ships with the package, in a wheel or in the checkout."""
    package = Path(__file__).parent
    root = package / "bundled" if (package / "bundled/notebooks").is_dir() else package.parents[1]
    return root / relative


def _workspace(here: Path) -> Path:
    """The top of the workspace. Jupyter starts a kernel beside its notebook, below the top.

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
    """An absolute path, for one that is meant from the top of the workspace."""
    return _workspace(Path.cwd()) / Path(path).expanduser()


def copy_bundled(workspace: Path) -> tuple[int, int]:
    """Copy all that ships into a workspace, overwriting nothing.

    Returns the files added and those kept.
    """
    added = kept = 0
    for part in ("notebooks", "params", "data/published"):
        for file in bundled(part).rglob("*"):
            target = workspace / part / file.relative_to(bundled(part))
            if file.is_file() and not any(
                name.startswith(".") for name in file.relative_to(bundled(part)).parts
            ):
                kept += target.exists()
                if not target.exists():
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.write_bytes(file.read_bytes())
                    added += 1
    return added, kept
