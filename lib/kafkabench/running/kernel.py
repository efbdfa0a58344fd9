"""Executing notebooks with papermill, in a kernel that can be ended at any moment."""

import logging
import math
import os
import re
import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Self

import nbformat
import papermill
from jupyter_client.asynchronous.client import AsyncKernelClient
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager
from nbclient.exceptions import DeadKernelError

from kafkabench.errors import CostCapError, CredentialsError, InputError, KafkabenchError
from kafkabench.places import bundled, in_workspace
from kafkabench.waiting import polls

# A reset collects garbage, which is quick once the imported modules are frozen.
_CLEAR = "get_ipython().reset(new_session=True); __import__('gc').freeze()"


class CellError(KafkabenchError):
    """A notebook's own code failed. The executed notebook has the traceback."""

    def __init__(self, what: str, executed: Path) -> None:
        super().__init__(f"{what}\nSee {executed}")
        self.what = what


def find_notebook(name: str) -> Path:
    """Return the user's copy of a notebook in the workspace, or else the bundled one."""
    relative = f"notebooks/{name}.ipynb"
    return in_workspace(relative) if in_workspace(relative).is_file() else bundled(relative)


def _read(notebook: Path) -> Any:
    try:
        return nbformat.read(notebook, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError):
        raise InputError(f"{notebook} is not a notebook that can be read.") from None


def parameters_of(notebook: Path) -> set[str]:
    """Return the names that a notebook's parameters cell sets."""
    cells = [c for c in _read(notebook).cells if "parameters" in c.metadata.get("tags", [])]
    return {name for cell in cells for name in re.findall(r"(?m)^(\w+) *[:=]", cell.source)}


class _Client(AsyncKernelClient):
    async def wait_for_ready(self, timeout: float | None = None) -> None:  # type: ignore[override]
        """Jupyter's own then waits 0.2 s for old output, which papermill ignores anyway."""
        for _ in polls(timeout or math.inf, 0):
            self.kernel_info()
            with suppress(Empty):
                await self.shell_channel.get_msg(timeout=1)
                await self.iopub_channel.get_msg(timeout=0.05)
                return
            if not await self.is_alive():
                break
        raise DeadKernelError("")


class _Manager(KernelManager):
    """A kernel manager that remembers its clients, whose channels papermill does not close."""

    def __init__(self) -> None:
        # With no folders to search, "python3" is this very interpreter, whatever kernels the user
        # has registered.
        specs = KernelSpecManager(kernel_dirs=[])
        super().__init__(kernel_spec_manager=specs, client_factory=_Client)
        self.clients: list[Any] = []

    def client(self, **options: Any) -> Any:
        self.clients.append(super().client(**options))
        return self.clients[-1]


class Kernel:
    """A kernel that runs several notebooks in turn, so that modules are imported only once.

    Variables are cleared between them.
    """

    def __init__(self) -> None:
        self._manager = _Manager()
        self._used = False
        for name in ("papermill", "traitlets"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self._manager.start_kernel(
            extra_arguments=["--HistoryManager.enabled=False"],
            env=os.environ | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    def close(self) -> None:
        self._manager.shutdown_kernel(now=True)

    def kill(self) -> None:
        """End the kernel, so that its notebook fails.

        It is safe in a signal handler or a thread.
        """
        with suppress(OSError, AttributeError, TypeError):
            os.killpg(self._manager.provisioner.pgid, signal.SIGKILL)  # type: ignore[union-attr]

    def _clear(self) -> None:
        client = self._manager.blocking_client()
        client.start_channels()
        try:
            client.execute(_CLEAR, silent=True, reply=True, timeout=60)
        finally:
            client.stop_channels()

    def execute(
        self, name: str, output: Path, parameters: Mapping[str, Any], *, watched: bool = True
    ) -> None:
        """Execute a notebook into `output`. With `watched`, it is saved after each cell."""
        source = find_notebook(name)
        output.parent.mkdir(parents=True, exist_ok=True)
        _read(source)
        try:
            if not self._manager.is_alive():
                raise DeadKernelError("")
            if self._used:
                self._clear()
            self._used = True
            # papermill reads braces in a path as placeholders.
            paths = (str(path).replace("{", "{{").replace("}", "}}") for path in (source, output))
            options = {"kernel_name": "python3", "progress_bar": False, "km": self._manager}
            papermill.execute_notebook(
                *paths, dict(parameters), request_save_on_cell_execute=watched, **options
            )
        except papermill.PapermillExecutionError as error:
            if (
                not any("Traceback" in line for line in error.traceback)
                and error.ename != "SyntaxError"
            ):
                kinds = {
                    kind.__name__: kind for kind in (InputError, CredentialsError, CostCapError)
                }
                raise kinds.get(error.ename, KafkabenchError)(error.evalue) from None
            place = f"Cell {error.exec_count} of {source.name}"
            raise CellError(f"{place} failed with {error.ename}: {error.evalue}", output) from None
        except (DeadKernelError, RuntimeError, TimeoutError):
            raise KafkabenchError(f"The kernel died while running {source.name}.") from None
        finally:
            while self._manager.clients:
                self._manager.clients.pop().stop_channels()


class Kernels:
    """A pool of kernels. One that is returned without an error is used again."""

    def __init__(self) -> None:
        self._idle = SimpleQueue[Kernel]()
        self._all: set[Kernel] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._all:
            self._all.pop().close()

    @contextmanager
    def lend(self) -> Iterator[Kernel]:
        try:
            kernel = self._idle.get_nowait()
        except Empty:
            kernel = Kernel()
            self._all.add(kernel)
        try:
            yield kernel
        except BaseException:
            self._all.discard(kernel)
            kernel.close()
            raise
        self._idle.put(kernel)

    def kill(self) -> None:
        """As `Kernel.kill`, for all of them."""
        for kernel in list(self._all):
            kernel.kill()
