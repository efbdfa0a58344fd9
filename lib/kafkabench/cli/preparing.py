"""The commands that come before a run, and start nothing."""

import json
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from kafkabench.cli.common import Sets, StudyFile, pairs, say
from kafkabench.cli.plans import describe


def init(
    folder: Annotated[
        Path, Argument(metavar="[DIR]", help="Default: the current folder.")
    ] = Path(),
    update: Annotated[
        bool, Option("--update", help="Renew the notebooks, and keep the old ones beside them.")
    ] = False,
) -> None:
    """Make a workspace with the notebooks, studies and published data, to edit as you like."""
    from kafkabench.places import copy_bundled, set_notebooks_aside

    for old in set_notebooks_aside(folder) if update else []:
        say(f"Kept the old notebook as {old}")
    added, kept = copy_bundled(folder)
    say(
        f"Added {added} files to {folder}"
        + (f", and left {kept} that were there as they are." if kept else ".")
    )
    if not update:
        say(f"Next: cd {shlex.quote(str(folder))} && kafkabench run params/smoke.yml")


def plan(
    study: StudyFile,
    sets: Sets = None,
    form: Annotated[Literal["table", "json"], Option("--format")] = "table",
) -> None:
    """Estimate a study's clusters, trials, hours and dollars. It starts nothing."""
    from kafkabench.planning import estimate
    from kafkabench.planning.confirmation import study_to_run

    loaded = study_to_run(study, pairs(sets, "--set"))
    expected = estimate.estimate(loaded, estimate.bills(loaded))
    print(json.dumps(asdict(expected), indent=1) if form == "json" else describe(expected))
    estimate.require_affordable(loaded, expected)


def doctor(
    study: Annotated[Path | None, Argument(metavar="[STUDY]")] = None, sets: Sets = None
) -> None:
    """Say what would stop a run."""
    from kafkabench.planning.confirmation import study_to_run
    from kafkabench.running.doctor import Check, checks, logins
    from kafkabench.running.runs import without_missing_volumes

    def shown(check: Check) -> Check:
        print(f"{'PROBLEM' if check.error else 'ok':8}{check.what}: {check.detail}")
        return check

    loaded = (
        without_missing_volumes(study_to_run(study, pairs(sets, "--set")))[0] if study else None
    )
    failed = [check for check in map(shown, checks(loaded)) if check.error]
    blocked = [check.candidate for check in failed]
    if study and loaded and all(blocked):
        failed += map(shown, logins(loaded, study, blocked))
    raise typer.Exit(max((check.error.exit_status for check in failed if check.error), default=0))
