"""Progress bars for notebook cells, whose elapsed time keeps updating during a long step."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from kafkabench.errors import Stopped


@contextmanager
def ticking(**options: Any) -> Iterator[Any]:
    over = threading.Event()

    def tick() -> None:
        # Redraw less and less often, since an executed notebook stores every redraw.
        while not over.wait(max(1, bar.format_dict["elapsed"] / 60)):
            bar.refresh()

    with tqdm(file=sys.stdout, **options) as bar:  # Jupyter paints stderr as a warning
        clock = threading.Thread(target=tick, daemon=True)
        clock.start()
        try:
            yield bar
        finally:
            over.set()
            clock.join()


@contextmanager
def working(what: str) -> Iterator[None]:
    """Show the elapsed time of a step whose progress cannot be measured."""
    try:
        with ticking(desc=what, bar_format="{desc}: {elapsed}"):
            yield
    except KeyboardInterrupt:
        raise Stopped(
            "Stopped. Run this cell again, or 06_teardown to remove the cluster."
        ) from None
