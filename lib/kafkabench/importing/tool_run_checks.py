"""Checks of a tool's reported totals against the rest of the tool's output."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from kafkabench.store.records import HELD_SHARE, Client, RatioBasis
from kafkabench.study.values import MIB
from kafkabench.tool_output import consumer
from kafkabench.tool_output.tool_run import ToolRun

MAX_PLAUSIBLE_COMPRESSION = 20


def _batch_compression(run: ToolRun) -> float | None:
    """Return the mean compression ratio of a batch, from a metric printed to three decimals."""
    rate = run.metrics.get("compression-rate-avg")
    return None if rate is None else round(1 / max(rate, 0.0005), 3)


def compression(runs: Sequence[ToolRun]) -> dict[str, float | str]:
    """Return the `compression_ratio` of producers that printed their metrics, with its basis."""
    sent = [run.metrics.get("outgoing-byte-total", 0) for run in runs]
    values = [
        run.metrics.get("record-send-total", 0) * fmean(run.record_bytes or [0]) for run in runs
    ]
    if all(sent) and all(values):
        ratio, basis = sum(values) / sum(sent), RatioBasis.NETWORK
    elif ratios := list(filter(None, map(_batch_compression, runs))):
        ratio, basis = fmean(ratios), RatioBasis.PRODUCER_METRIC
    else:
        return {}
    return {"compression_ratio": round(ratio, 4), "ratio_basis": basis.value}


def throttle_ms(run: ToolRun) -> float | None:
    return run.metrics.get("produce-throttle-time-avg")


def offered_per_s(run: ToolRun) -> int | None:
    return run.command.offered_per_s if run.command else None


def is_held(run: ToolRun) -> bool:
    """Return whether the tool sustained its target rate. This is true if it had no target."""
    rate = run.totals.records_per_s if run.totals else None
    return (rate or 0) >= HELD_SHARE * (offered_per_s(run) or 0)


def _summed_windows(run: ToolRun) -> Client | None:
    """Return a consumer's totals, summed from its detailed rows."""
    records, seconds = sum(w.records for w in run.windows), sum(w.length_s for w in run.windows)
    if run.tool != consumer.NAME or not seconds or not run.record_bytes:
        return None
    rate = records / seconds
    mib_per_s = rate * sum(run.record_bytes) / 2 / MIB
    return Client(
        name="", records=records, records_per_s=round(rate, 4), mib_per_s=round(mib_per_s, 4)
    )


def _failures(run: ToolRun) -> Iterator[str]:
    if errors := run.metrics.get("record-error-total"):
        yield f"the producer's metrics count {errors:,.0f} records that failed"
    elif run.metrics.get("record-error-rate"):
        yield "the producer's metrics count records that failed"
    wanted = run.command.records if run.command else None
    if wanted and run.totals and run.totals is not run.steady:
        counted = run.totals.records or 0
        if counted < wanted:
            yield f"the tool counted {counted:,} of the {wanted:,} records in its command"


def _warnings(run: ToolRun) -> Iterator[str]:
    if run.totals is None or not run.totals.records_per_s:
        return
    rate, records = run.totals.records_per_s, run.totals.records or 0
    if not is_held(run):
        yield f"the tool sustained {rate:,.0f} of its target of {offered_per_s(run):,} records/s"
    if throttle_ms(run):
        yield f"a quota limited the rate: each request was throttled by {throttle_ms(run):g} ms"
    if (_batch_compression(run) or 1) > MAX_PLAUSIBLE_COMPRESSION:
        yield f"the records compressed {_batch_compression(run):.0f}-fold, like a repeated payload"
    if run.warms_up and not run.steady:
        yield "the steady-state line is missing, so the results include the warm-up"
    seconds = records / rate
    if run.join_s > seconds / 2:
        fetch_rate = records / max(seconds - run.join_s, 0.001)
        yield (
            f"joining the group took {run.join_s:.3g} of the {seconds:.3g} s, "
            f"and the consumer then fetched {fetch_rate:,.0f} records/s"
        )
    idle_s = sum(window.length_s for window in run.windows if not window.records)
    whole_s = sum(window.length_s for window in run.windows)
    if run.role == "consumer" and records and idle_s > whole_s / 2:
        yield f"the consumer was idle for {idle_s:.0f} of its {whole_s:.0f} s"


def checked_run(run: ToolRun) -> ToolRun:
    """Return the run with the totals to use, and with any error or warnings about them."""
    error = run.error or next(_failures(run), None)
    warnings = [run.warning] if run.warning else []
    totals = run.steady or run.totals
    if totals is None and (totals := _summed_windows(run)):
        warnings.append("the tool printed no total, so this sum of its rows may be incomplete")
    run = replace(run, totals=totals, error=error)
    return replace(run, warning="; ".join([*warnings, *_warnings(run)]) or None)
