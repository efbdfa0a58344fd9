"""Find which machines and settings run Apache Kafka cheapest, and how sure you can be.

These names are the whole public interface. They are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kafkabench.bench import Cluster
    from kafkabench.errors import KafkabenchError
    from kafkabench.results import Results
    from kafkabench.whitepaper import Whitepaper

__all__ = ["Cluster", "KafkabenchError", "Results", "Whitepaper"]
_HOMES = {"Cluster": "bench", "KafkabenchError": "errors", "Results": "results", "Whitepaper": "whitepaper"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kafkabench' has no attribute {name!r}")
    return getattr(import_module(f"kafkabench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
