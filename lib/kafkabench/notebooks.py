"""Executing notebooks with papermill, in a kernel that can be ended at any moment."""

import json
import logging
import os
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager
from nbclient.exceptions import DeadKernelError

from kafkabench.errors import CredentialsError, InputError, KafkabenchError
from kafkabench.places import bundled, in_workspace


def find_notebook(name: str) -> Path:
    """The user's own copy in the workspace, or else the one that ships."""
    relative = f"notebooks/{name}.ipynb"
    return in_workspace(relative) if in_workspace(relative).is_file() else bundled(relative)


class _Manager(KernelManager):
    """papermill closes no channels to a kernel that it did not start, so this remembers them."""

    def __init__(self) -> None:
        # With no folders to search, "python3" is this very interpreter, whatever kernels the user has registered.
        specs = KernelSpecManager(kernel_dirs=[])
        super().__init__(kernel_spec_manager=specs, client_class="jupyter_client.asynchronous.AsyncKernelClient")
        self.clients: list[Any] = []

    def client(self, **options: Any) -> Any:
        self.clients.append(super().client(**options))
        return self.clients[-1]


class Kernel:
    """Serves several notebooks in turn, which saves their imports. Variables are cleared between them."""

    def __init__(self) -> None:
        self._manager = _Manager()
        self._used = False

    def __enter__(self) -> Self:
        for name in ("papermill", "traitlets"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self._manager.start_kernel(
            extra_arguments=["--HistoryManager.enabled=False"],
            env=os.environ | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self._manager.shutdown_kernel(now=True)

    def kill(self) -> None:
        """Safe in a signal handler or another thread. The notebook being executed then fails."""
        with suppress(OSError, AttributeError, TypeError):
            os.killpg(self._manager.provisioner.pgid, signal.SIGKILL)  # type: ignore[union-attr]

    def _clear(self) -> None:
        client = self._manager.blocking_client()
        client.start_channels()
        try:
            client.execute("get_ipython().reset(new_session=True)", silent=True, reply=True, timeout=60)
        finally:
            client.stop_channels()

    def execute(self, name: str, output: Path, parameters: Mapping[str, Any]) -> None:
        source = find_notebook(name)
        output.parent.mkdir(parents=True, exist_ok=True)
        try:
            json.loads(source.read_bytes())
        except ValueError:
            raise InputError(f"{source} is not a notebook that can be read.") from None
        try:
            if not self._manager.is_alive():
                raise DeadKernelError("")
            if self._used:
                self._clear()
            self._used = True
            # papermill reads braces in a path as placeholders.
            paths = (str(path).replace("{", "{{").replace("}", "}}") for path in (source, output))
            options = {"kernel_name": "python3", "progress_bar": False, "km": self._manager}
            papermill.execute_notebook(*paths, dict(parameters), **options)
        except papermill.PapermillExecutionError as error:
            if not any("Traceback" in line for line in error.traceback) and error.ename != "SyntaxError":
                kinds = {kind.__name__: kind for kind in (InputError, CredentialsError)}
                raise kinds.get(error.ename, KafkabenchError)(error.evalue) from None
            place = f"Cell {error.exec_count} of {source.name}"
            raise KafkabenchError(f"{place} failed with {error.ename}: {error.evalue}\nSee {output}") from None
        except (DeadKernelError, RuntimeError, TimeoutError):
            raise KafkabenchError(f"The kernel died while running {source.name}.") from None
        finally:
            while self._manager.clients:
                self._manager.clients.pop().stop_channels()
