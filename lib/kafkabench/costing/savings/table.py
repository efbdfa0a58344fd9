"""A finished savings plan, and its table."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from kafkabench.catalog.disks import disk_types
from kafkabench.costing.choices import CHOICE
from kafkabench.costing.lines import SUBTOTALS, TOTALS
from kafkabench.costing.savings.latency import Review
from kafkabench.costing.savings.planner import BilledCluster, Option, Setting
from kafkabench.costing.savings.registry import CHANGES

LEAST_USD = 0.5  # a saving that rounds to a dollar
_OF_THE_BILL = [*TOTALS, *SUBTOTALS, "brokers", "instance_type", "volume", "meets_target"]
FIGURES = ["alone_usd", "saves_usd", "usd_per_month"]
COLUMNS = ["change", *FIGURES, "basis", "settings", "needs", "title", *_OF_THE_BILL]
_LATENCIES = ["today_p99_ms", "planned_p99_ms", "planned_p99_ms_low", "planned_p99_ms_high"]
_OF_TRIALS = ["tried_topics", "measured_topics", "measured_pct", "removed"]
COLUMNS += ["today_usd", *CHOICE, *_OF_TRIALS, *_LATENCIES, "within_p99", "p99_why"]
COLUMNS += ["noun", "may_be_in_use", "notes"]


@dataclass(frozen=True)
class Outcome:
    """An option, and the cluster before and after it."""

    option: Option
    before: BilledCluster
    after: BilledCluster

    @property
    def usd(self) -> float:
        """The monthly saving."""
        return self.before.month.usd - self.after.month.usd


def _size(cluster: BilledCluster) -> str:
    """Describe the brokers and disks, as in "6 brokers, each with 500 GiB at 125 MiB/s"."""
    row = cluster.row
    text = f"{row['brokers']:,} brokers" if row["brokers"] != 1 else "1 broker"
    if not row.get("volume_gib"):
        return text
    volumes = f"{row['volume_count']} × " if row["volume_count"] > 1 else ""
    text += ", each" if row["brokers"] != 1 else ""
    text += f" with {volumes}{math.ceil(row['volume_gib'] - 1e-6):,} GiB"
    speeds = [f"{row['volume_mib_per_s']:,.0f} MiB/s"] if cluster.month.disk.mib_per_s else []
    kind, iops = disk_types().get(row["volume"]), row["volume_iops"] or 0
    speeds += [f"{iops:,.0f} IOPS"] if kind and iops > kind.included_iops else []
    return f"{text} at {' and '.join(speeds)}" if speeds else text


@dataclass(frozen=True)
class Step:
    """One row of a plan."""

    change: str
    alone: Outcome | None
    taken: Outcome | None  # None for an alternative that the plan does not take
    removed: str | None = None  # why trials took it out of the plan

    @property
    def outcome(self) -> Outcome:
        outcome = self.taken or self.alone
        assert outcome is not None
        return outcome

    @cached_property
    def settings(self) -> list[Setting]:
        """What to set, and then the new size of the cluster if it differs."""
        before, after = self.outcome.before, self.outcome.after
        is_resized = after.row["brokers"] and _size(before) != _size(after)
        resizing = [Setting("cluster size", _size(after))] if is_resized else []
        return [*self.outcome.option.settings, *resizing]

    def needs(self, today: BilledCluster) -> Iterator[str]:
        outcome = self.outcome
        before, after = outcome.before.row, outcome.after.row
        if outcome.usd < 0:
            yield (
                "This costs more: today's cluster has less capacity or free disk space than the "
                "target asks for. The later rows count from the larger cluster."
            )
        yield from outcome.option.needs
        is_smaller = (after.get("volume_gib") or 0) < (before.get("volume_gib") or 0) - 1
        is_smaller |= (after["brokers"] or 0) < (before["brokers"] or 0)
        if today.target.brokers and is_smaller and outcome.usd > 0:
            yield ("The saving includes the new cluster size, which means moving partitions.")


@dataclass(frozen=True)
class Plan:
    today: BilledCluster
    steps: Sequence[Step]
    notes: Sequence[str]  # why a change is missing, and what the plan assumes
    has_other_choices: bool  # from which it might have started
    review: Review | None = None  # of its latency, if it has trials of its own

    @property
    def planned(self) -> BilledCluster:
        """The cluster after the last change that is taken."""
        return [self.today, *(step.taken.after for step in self.steps if step.taken)][-1]

    def _of_trials(self, step: Step) -> dict[str, object]:
        trials, option = self.today.choice.plan_trials, step.outcome.option
        if not (trials and self.review):
            return {}
        texts = option.topic_settings
        tried = [
            topic.name
            for topic in trials.confirmation.topics
            if trials.of(step.change, topic.name, texts.get(topic.name, "")) is not None
        ]
        planned = self.review.planned
        latencies = [self.review.today.p99_ms.value, *planned.p99_ms[:3]]
        return dict(zip(_LATENCIES, latencies, strict=True)) | {
            "tried_topics": "\n".join(tried) or None,
            "measured_topics": "\n".join(option.measured_topics) or None,
            "measured_pct": option.measured_pct,
            "removed": step.removed,
            "within_p99": planned.within_limit and planned.within_limit.value,
            "p99_why": planned.why or None,
        }

    def _row(self, step: Step) -> dict[str, object]:
        row: dict[str, object] = {
            "change": step.change,
            "title": CHANGES[step.change].title,
            "noun": CHANGES[step.change].noun,
            "may_be_in_use": step.outcome.option.may_be_in_use,
            "alone_usd": step.alone and step.alone.usd,
            "basis": step.outcome.option.basis.value,
            "settings": "\n".join(setting.line() for setting in step.settings),
            "needs": " ".join(step.needs(self.today)),
            "today_usd": self.today.month.usd,
            **dict(zip(CHOICE, self.today.choice.key, strict=True)),
            **self._of_trials(step),
            "notes": "\n".join(self.notes),
        }
        if step.taken is None:
            return row
        of_bill = {name: step.taken.after.row[name] for name in ["usd_per_month", *_OF_THE_BILL]}
        return row | of_bill | {"saves_usd": step.taken.usd}

    @cached_property
    def table(self) -> pd.DataFrame:
        return table_of([self._row(step) for step in self.steps])


def table_of(rows: Sequence[dict[str, object]]) -> pd.DataFrame:
    types = dict.fromkeys(
        [*FIGURES, *TOTALS, *SUBTOTALS, "today_usd", "measured_pct", *_LATENCIES], "float"
    )
    return pd.DataFrame(rows, columns=COLUMNS, dtype=object).astype(types | {"brokers": "Int64"})
