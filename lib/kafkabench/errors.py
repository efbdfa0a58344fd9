"""Errors that are shown to the user as a message, with no traceback."""

import errno
from collections.abc import Collection, Iterable
from difflib import get_close_matches


class KafkabenchError(Exception):
    """Something failed. The message says what, where, and what to do."""

    exit_status = 1

    def _render_traceback_(self) -> list[str]:
        """Jupyter shows these lines in place of a traceback."""
        return str(self).splitlines()


class InputError(KafkabenchError):
    """The user's file or arguments are wrong."""

    exit_status = 2


class CredentialsError(KafkabenchError):
    """The cloud's credentials are missing or have lapsed, so no further cluster can be made."""


class CostCapError(KafkabenchError):
    """The next trial would take the run past max_cost_usd, so it was not started."""


class ForeignClusterError(KafkabenchError):
    """A run folder describes a cluster that this user did not make, so nothing is done to it."""


class HostError(KafkabenchError):
    """A machine could not be reached, or a command on it failed."""


class DiskFullError(OSError):
    """A file could not be saved.

    It is no KafkabenchError, since that would be recorded as a failed trial and not run again.
    """

    ERRNOS = (errno.ENOSPC, errno.EDQUOT)

    def __init__(self, path: object = None) -> None:
        super().__init__(
            f"{path or 'A file'} could not be saved, because its disk is full. Finished trials "
            "are saved. Free some space, and then run the cell or the command again; for a run, "
            "use kafkabench resume. A cluster that is up stays up until 06_teardown, kafkabench "
            "teardown or its expiry."
        )

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


class DamageWarning(UserWarning):
    """A file of a run folder is missing or cannot be read, and what rests on it is left out."""


class Stopped(KeyboardInterrupt):
    """The stop button was pressed. The message says what was kept."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


def suggest(wrong: str, valid: Iterable[str]) -> str:
    """A sentence with the nearest valid name, or else with the choices."""
    names = {name.lower(): name for name in valid}
    if close := get_close_matches(wrong.lower(), names, n=1):
        return f'Did you mean "{names[close[0]]}"?'
    return f"Choose from: {', '.join(names.values())}." if names else "There are none."


def one_of(what: str, name: str, valid: Collection[str]) -> str:
    """`name`, if it is valid. A misspelt one must not pass for one with nothing to show."""
    if name not in valid:
        raise InputError(f'There is no {what} "{name}". {suggest(str(name), valid)}')
    return name
