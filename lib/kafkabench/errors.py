"""Errors that are shown to the user as a message, with no traceback."""

import errno
from collections.abc import Collection, Iterable
from difflib import get_close_matches


class KafkabenchError(Exception):
    """An operation failed. The message says what happened, where, and what to do."""

    exit_status = 1

    def _render_traceback_(self) -> list[str]:
        """Return the lines that Jupyter shows in place of a traceback."""
        return str(self).splitlines()


class InputError(KafkabenchError):
    """The user's file or arguments are wrong."""

    exit_status = 2


class DamagedRecordError(InputError):
    """A JSON file of a run folder does not hold a valid record."""


class CredentialsError(KafkabenchError):
    """The cloud credentials are missing or have expired, so no more clusters can be created."""


class CostCapError(KafkabenchError):
    """The next trial would take the run's cost above max_cost_usd, so it was not started."""


class ForeignClusterError(KafkabenchError):
    """A run folder describes a cluster that this user did not create, so it is not touched."""


class RunFolderError(KafkabenchError):
    """A cluster's folder could not be read or written when the cluster was to be torn down."""


class HostError(KafkabenchError):
    """A machine could not be reached, or a command on it failed."""


class DiskFullError(OSError):
    """A file could not be saved because the disk is full.

    This is not a KafkabenchError, which would be recorded as a failed trial and never rerun.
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
    """A file in a run folder is missing or unreadable, so the data that needs it is omitted."""


class Stopped(KeyboardInterrupt):
    """The user interrupted a notebook cell. The message says what was saved."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


def suggest(wrong: str, valid: Iterable[str]) -> str:
    """Return a sentence that suggests the closest valid name, or else lists the valid names."""
    names = {name.lower(): name for name in valid}
    if close := get_close_matches(wrong.lower(), names, n=1):
        return f'Did you mean "{names[close[0]]}"?'
    return f"Choose from: {', '.join(names.values())}." if names else "There are none."


def one_of(what: str, name: str, valid: Collection[str]) -> str:
    """Return `name` if it is valid, and otherwise raise an InputError with a suggestion."""
    if name not in valid:
        raise InputError(f'There is no {what} "{name}". {suggest(str(name), valid)}')
    return name
