"""What several commands share."""

import shlex
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kafkabench.errors import InputError

StudyFile = Annotated[Path, Argument(metavar="STUDY", help="A study file.")]
Run = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
Sets = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a value, as in cluster.brokers=3."),
]


def say(text: str) -> None:
    with suppress(OSError):
        print(text, file=sys.stderr, flush=True)


def pairs(texts: Iterable[str] | None, option: str) -> dict[str, str]:
    parts = [text.partition("=") for text in texts or []]
    for key, equals, value in parts:
        if not (key and equals):
            raise InputError(
                f'{option} needs two parts with "=" between them, not "{key}{equals}{value}".'
            )
    return {key.strip(): value for key, _, value in parts}


def command(verb: str, run: Path) -> str:
    return f"kafkabench {verb} {shlex.quote(str(run))}"
