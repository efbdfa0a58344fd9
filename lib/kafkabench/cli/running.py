"""The commands that run a study, watch it, and clean up after it."""

import math
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from kafkabench.cli.common import Run, Sets, StudyFile, command, pairs, say
from kafkabench.cli.plans import describe, footprint_lines
from kafkabench.cli.reading import build_report
from kafkabench.errors import InputError, KafkabenchError

if TYPE_CHECKING:
    from kafkabench.store.folders import RunFolder

Parallel = Annotated[
    int, Option(min=1, max=64, metavar="N", help="Clusters at once, if they share no machine.")
]
NoReport = Annotated[bool, Option("--no-report", help="Measure, and build no report afterwards.")]


def _carry_on(
    folder: "RunFolder", shown: Path, parallel: int, blocked: dict[str, str], *, report: bool
) -> None:
    from kafkabench.running.kernel import Kernels
    from kafkabench.running.racing import race_status
    from kafkabench.running.runner import Runner
    from kafkabench.running.status import tally

    for name, why in blocked.items():
        say(f'Leaving out "{name}" for now. {why}')
    with Kernels() as kernels:
        runner = Runner(folder, kernels, parallel, blocked)
        runner.carry_on()
        counts = tally(folder)
        say(f"Run folder: {shown}")
        if folder.record.race and not (report or runner.stopped):
            say(race_status(folder).text)
        reported = True
        if report and not runner.stopped and counts.left < counts.planned:
            try:
                build_report([folder.path], kernels)
            except KafkabenchError as error:  # what follows matters more
                say(str(error))
                reported = False
    if runner.problems:
        say(
            "\n".join(
                [
                    *dict.fromkeys(runner.problems),
                    f"Then clean up with: {command('teardown', shown)}",
                ]
            )
        )
    if counts.failed:
        say(
            f"{counts.failed} of {counts.planned} trials failed. See why with: "
            f"{command('results', shown)}"
        )
    if counts.left:
        say(f"{counts.left} of {counts.planned} trials are not measured yet.")
    may_add_rounds = folder.record.race or runner.study.confirmation
    unfinished = counts.left or (runner.stopped and may_add_rounds)
    if unfinished:
        say(f"Finished trials are saved. Carry on with: {command('resume', shown)}")
    raise typer.Exit(int(bool(counts.failed or unfinished or runner.problems or not reported)))


def _agree_to(summary: str) -> None:
    say(summary)
    if not sys.stdin.isatty():
        raise InputError("This run costs money. Add --yes to start it without being asked.")
    if not typer.confirm("Start it?", err=True):
        raise typer.Exit(1)


def run(
    study: StudyFile,
    out: Annotated[
        Path | None,
        Option(metavar="RUN", help="The run folder to make. Default: under data/runs/."),
    ] = None,
    sets: Sets = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Start a paid run without asking.")] = False,
    parallel: Parallel = 1,
    rehearse: Annotated[
        bool, Option("--rehearse", help="Run a small version on this machine, for free.")
    ] = False,
    no_report: NoReport = False,
) -> None:
    """Run every phase on every cluster of a study, then build the report."""
    from kafkabench.planning.confirmation import study_to_run

    overrides = pairs(sets, "--set")
    loaded = study_to_run(study, overrides)

    from kafkabench.planning import estimate, rehearsal
    from kafkabench.running import doctor, runs
    from kafkabench.running.reporting import require_fitting_notebooks

    if not no_report:
        require_fitting_notebooks()
    if rehearse:
        whole, loaded = loaded, rehearsal.shrunk(loaded)
        say(
            f"Rehearsing {len(loaded.candidates)} of {len(whole.candidates)} "
            "candidates on this machine."
        )
    loaded, dropped = runs.without_missing_volumes(loaded)
    if dropped:
        say(f"Leaving out optional volumes that this machine lacks: {', '.join(dropped)}")
    billed = estimate.bills(loaded)
    expected = estimate.estimate(loaded, billed)
    estimate.require_affordable(loaded, expected)
    floods = any(each.unthrottled for each in expected.existing) and sys.stdin.isatty()
    if (expected.paid or floods) and not yes:
        _agree_to(describe(expected))
    elif expected.existing or expected.replays:
        say("\n".join([*expected.replays, *footprint_lines(expected)]))
    say("Checking the set-up. The first use of a Kafka version downloads it.")
    blocked = doctor.blocked_candidates(loaded)
    name = runs.folder_name(loaded) + ("-rehearsal" if rehearse else "")
    out = out or Path("data/runs", f"{name}-{datetime.now(UTC):%Y%m%d-%H%M%S}")
    folder = runs.create_run(out, loaded, study, overrides, billed, rehearsal=rehearse)
    _carry_on(folder, out, parallel, blocked, report=not no_report)


def resume(
    run: Run,
    parallel: Parallel = 1,
    max_cost_usd: Annotated[
        float | None, Option(min=0, metavar="USD", help="A new cap for the whole run.")
    ] = None,
    no_report: NoReport = False,
) -> None:
    """Clean up after an interrupted run, and measure what it still lacks."""
    from kafkabench.store.folders import RunFolder

    folder = RunFolder(run)
    if max_cost_usd is not None and folder.record.study:
        if math.isnan(max_cost_usd):  # it would be stored as no cap
            raise InputError("--max-cost-usd needs an amount, such as 50.")
        with folder.held():
            folder.update(study=folder.record.study | {"max_cost_usd": max_cost_usd})
    _carry_on(folder, run, parallel, {}, report=not no_report)


def status(run: Run) -> None:
    """Show a run's clusters, and how many trials are done."""
    from kafkabench.cli.printing import print_table
    from kafkabench.running.racing import race_status
    from kafkabench.running.status import cluster_table, tally
    from kafkabench.store.folders import RunFolder

    folder = RunFolder(run)
    counts, clusters = tally(folder), cluster_table(folder)
    print_table(clusters, "table")
    if counts.planned:
        print(
            f"{counts.planned} trials planned: {counts.ok} ok, {counts.suspect} suspect, "
            f"{counts.failed} failed, {counts.left} to go"
        )
    race = race_status(folder) if folder.record.race else None
    if race:
        print(race.text)
    if folder.has_runner():
        print("A runner is at work.")
        return
    if (clusters["state"] != "removed").any():
        print(
            "No runner is at work, but a cluster is not torn down. Remove it with: "
            f"{command('teardown', run)}"
        )
    if counts.left or (race and race.goes_on):
        print(f"Carry on with: {command('resume', run)}")


def teardown(run: Run) -> None:
    """Remove everything that a run made, except its results."""
    from kafkabench.running.runner import signals_go_to, tear_down_run
    from kafkabench.store.folders import RunFolder

    folder = RunFolder(run)
    with folder.held(), signals_go_to(lambda *_: say("Finishing the teardown first.")):
        if problems := tear_down_run(folder, say):
            raise KafkabenchError("\n".join(problems))
    say("Nothing of this run is left up.")


def leftovers(
    delete: Annotated[bool, Option("--delete", help="Remove those that have expired.")] = False,
    unexpired: Annotated[
        bool, Option("--unexpired", help="With --delete: those that may be in use, too.")
    ] = False,
    region: Annotated[
        list[str] | None, Option(metavar="NAME", help="Default: every AWS region.")
    ] = None,
    profile: Annotated[str | None, Option(metavar="NAME", help="An AWS profile.")] = None,
) -> None:
    """Find what any run left behind: here, on SSH hosts, and in AWS by its tags."""
    from kafkabench.hosts.leftovers import LeftoverSearch
    from kafkabench.hosts.registry import find_leftovers

    search = LeftoverSearch(region or [], profile, say)
    found, problems = find_leftovers(search), search.problems
    for item in found:
        expiry = "expiry unknown"
        if item.expires_at:
            expiry = (
                f"{'expired' if item.expired else 'expires'} {item.expires_at:%Y-%m-%d %H:%M} UTC"
            )
        outcome = ""
        if delete and (item.expired or unexpired):
            try:
                item.remove()
                outcome = ": removed"
            except KafkabenchError as error:
                problems.append(str(error))
        elif delete:
            outcome = ": spared, as it may be in use (see --unexpired)"
        print(f"{item.cluster} at {item.where} ({item.what}), {expiry}{outcome}")
    if problems:
        raise KafkabenchError("\n".join(dict.fromkeys(problems)))
    if not found:
        say("Nothing was found.")
