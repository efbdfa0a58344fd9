"""Find which machines and settings run Apache Kafka cheapest, and how sure you can be.

These names are the whole public interface. They are imported on first use, so that the command
line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kafkabench.api import steps
    from kafkabench.api.cluster import Cluster
    from kafkabench.api.draft import Draft
    from kafkabench.api.results import Results
    from kafkabench.api.scan import Scan
    from kafkabench.api.whitepaper import Whitepaper
    from kafkabench.errors import KafkabenchError

__all__ = ["Cluster", "Draft", "KafkabenchError", "Results", "Scan", "Whitepaper", "steps"]
_HOMES = {
    "Cluster": "api.cluster",
    "Draft": "api.draft",
    "KafkabenchError": "errors",
    "Results": "api.results",
    "Scan": "api.scan",
    "Whitepaper": "api.whitepaper",
}


def __getattr__(name: str) -> Any:
    if name == "steps":
        return import_module("kafkabench.api.steps")
    if name not in _HOMES:
        raise AttributeError(f"module 'kafkabench' has no attribute {name!r}")
    return getattr(import_module(f"kafkabench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
