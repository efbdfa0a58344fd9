"""The command line: arguments and printing only. Commands import late, so that --help is quick."""

import io
import sys
import warnings
from typing import Annotated

import typer

from kafkabench.cli import billing, deciding, importing, preparing, reading, running, scanning
from kafkabench.cli.common import say
from kafkabench.errors import DamageWarning, DiskFullError, KafkabenchError

app = typer.Typer(
    help="Find which machines and settings run Apache Kafka cheapest, and how sure you can be.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 120},
)
for _command in (
    *(scanning.scan, billing.bill, billing.savings),
    *(preparing.init, preparing.plan, preparing.doctor),
    *(running.run, running.status, running.resume, running.teardown, running.leftovers),
    *(importing.import_, reading.results, reading.compare, deciding.rank),
    *(deciding.gate, reading.report),
):
    app.command(_command.__name__.rstrip("_"))(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("kafkabench"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Show the version and exit."
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    # nbformat's jsonschema takes two seconds to import this, for a check that no notebook needs.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        with warnings.catch_warnings(action="always", category=DamageWarning):
            warnings.showwarning = lambda message, *_: say(str(message))
            app()
    except KafkabenchError as error:
        say(str(error))
        sys.exit(error.exit_status)
    except OSError as error:
        if error.errno in DiskFullError.ERRNOS:  # met by a library, such as papermill
            error = DiskFullError(error.filename)
        say(f"{error.filename}: {error.strerror}." if error.filename else str(error))
        sys.exit(1)
