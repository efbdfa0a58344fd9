"""The run that is selected for a workspace's notebooks, so that the user names it only once."""

from pathlib import Path

from pydantic import ValidationError

from kafkabench.places import in_workspace
from kafkabench.store.files import write_whole
from kafkabench.store.records import Record

FIRST_RUN = "data/runs/lab"
_FILE = "data/runs/chosen.json"


class Chosen(Record):
    """The selected runs, as paths relative to the workspace."""

    run: str = FIRST_RUN  # for the phase notebooks
    runs: list[str] = [FIRST_RUN]  # for the analysis notebooks
    earlier: list[str] = [FIRST_RUN]  # every run that the phase notebooks used, newest first


def chosen() -> Chosen:
    try:
        return Chosen.model_validate_json(in_workspace(_FILE).read_bytes())
    except (FileNotFoundError, ValidationError):
        return Chosen()


def _relative_to_workspace(path: Path) -> str:
    top = in_workspace("").resolve()
    return str(path.resolve().relative_to(top) if path.resolve().is_relative_to(top) else path)


def choose(*, run: Path | None = None, runs: list[Path]) -> None:
    """Select `runs` for the analysis notebooks, and `run` for the phase notebooks."""
    measuring = _relative_to_workspace(run) if run else chosen().run
    earlier = list(dict.fromkeys([measuring, chosen().run, *chosen().earlier]))
    choice = Chosen(run=measuring, runs=list(map(_relative_to_workspace, runs)), earlier=earlier)
    write_whole(in_workspace(_FILE), choice.model_dump_json())
