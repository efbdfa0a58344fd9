"""Progress in a notebook's cell, with a clock that runs on during one long step."""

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
        # Less and less often, since an executed notebook keeps every redraw.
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
    """For a step that cannot tell how far it has got."""
    try:
        with ticking(desc=what, bar_format="{desc}: {elapsed}"):
            yield
    except KeyboardInterrupt:
        raise Stopped("Stopped. Run this cell again, or 06_teardown to remove it all.") from None
