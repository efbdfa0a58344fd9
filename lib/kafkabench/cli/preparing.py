"""The commands that come before a run, and start nothing."""

import json
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from kafkabench.cli.common import Sets, StudyFile, pairs, say


def init(folder: Annotated[Path, Argument(metavar="DIR")]) -> None:
    """Make a workspace with the notebooks, studies and published data, to edit as you like."""
    from kafkabench.places import copy_bundled

    added, kept = copy_bundled(folder)
    say(f"Added {added} files to {folder}" + (f", and left {kept} that were there as they are." if kept else "."))
    say(f"Next: cd {shlex.quote(str(folder))} && kafkabench run params/smoke.yml")


def plan(
    study: StudyFile,
    sets: Sets = None,
    form: Annotated[Literal["table", "json"], Option("--format")] = "table",
) -> None:
    """Estimate a study's clusters, trials, hours and dollars. It starts nothing."""
    from kafkabench import estimate
    from kafkabench.study.loading import load_study

    loaded = load_study(study, pairs(sets, "--set"))
    expected = estimate.estimate(loaded, estimate.bills(loaded))
    print(json.dumps(asdict(expected), indent=1) if form == "json" else estimate.describe(expected))
    estimate.require_affordable(loaded, expected)


def doctor(study: Annotated[Path | None, Argument(metavar="[STUDY]")] = None, sets: Sets = None) -> None:
    """Say what would stop a run."""
    from kafkabench.doctor import checks
    from kafkabench.runs import without_missing_volumes
    from kafkabench.study.loading import load_study

    worst = 0
    for check in checks(without_missing_volumes(load_study(study, pairs(sets, "--set")))[0] if study else None):
        print(f"{'PROBLEM' if check.error else 'ok':8}{check.what}: {check.detail}")
        worst = max(worst, check.error.exit_status if check.error else 0)
    raise typer.Exit(worst)
