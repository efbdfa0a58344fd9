"""The `scan` command."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kafkabench.cli.common import say
from kafkabench.scanning import MOST_READ, READ_MIB_PER_S, WATCH

MOST_TOPICS_SHOWN = 20
_HEADINGS = {
    "topic": "topic",
    "bytes_in_mib_per_s": "peak_mib_s",
    "average_mib_per_s": "mean_mib_s",
    "disk_gib": "disk_gib",
    "retention": "retention",
    "consumer_groups": "groups",
    "compression": "codec",
    "compression_ratio": "ratio",
    "keyed_pct": "keyed_pct",
}


def scan(
    bootstrap: Annotated[
        str, Argument(metavar="HOST:PORT", help="A broker, or several with commas between them.")
    ],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The new study file. By default it is printed.")
    ] = None,
    properties: Annotated[
        Path | None, Option(metavar="FILE", help="Client properties, for TLS and SASL.")
    ] = None,
    jar: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A jar that the login needs.")
    ] = None,
    watch: Annotated[
        str, Option(metavar="TIME", help="How long to measure the present rates, or 0.")
    ] = WATCH,
    most_read: Annotated[
        str, Option(metavar="SIZE", help="The most records to read, or 0 for none.")
    ] = MOST_READ,
    read_mib_per_s: Annotated[
        float, Option(metavar="RATE", help="The highest rate at which to read them.")
    ] = READ_MIB_PER_S,
    save_samples: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the sampled records in this new folder.")
    ] = None,
) -> None:
    """Read a running cluster into a study file. It changes nothing in the cluster."""
    from kafkabench.cli.printing import print_table
    from kafkabench.scanning import scan as scanning
    from kafkabench.scanning.findings import findings
    from kafkabench.scanning.study_file import require_new, save_study, study_text
    from kafkabench.scanning.tables import topic_table
    from kafkabench.study.values import MIB

    request = scanning.scan_request(
        bootstrap, properties, jar or [], watch, most_read, read_mib_per_s, save_samples
    )
    if out:
        require_new(out)
    try:
        result = scanning.scan(request, say)
    except KeyboardInterrupt:
        say("The scan was stopped. Nothing was saved.")
        raise
    say(f"It read {result.read_bytes / MIB:,.1f} MiB of records.\n")
    if out is None:
        print(study_text(result, Path.cwd()), end="")
        return
    save_study(result, out)
    table = topic_table(result).head(MOST_TOPICS_SHOWN).rename(columns=_HEADINGS)
    print_table(table, "table", list(_HEADINGS.values()), [])
    if len(result.topics) > len(table):
        say(f"These are the largest {len(table)} of {len(result.topics):,} topics.")
    say("\n" + "\n".join(findings(result)))
    say(f"\nSaved {out}. Complete its lines that say FILL IN, such as instance_type. Then run:")
    say(f"  kafkabench bill {shlex.quote(str(out))} --by topic")
    say(f"  kafkabench savings {shlex.quote(str(out))}")
    say(f"  kafkabench run {shlex.quote(str(out))}   # measures that plan on new clusters")
