"""The memory of a root-cause diagnosis agent."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from casegraph.api.alertmanager import from_alertmanager as from_alertmanager
    from casegraph.api.alertmanager import record_alert as record_alert
    from casegraph.api.asynchronous import AsyncMemory as AsyncMemory
    from casegraph.case_files import ReadOptions as ReadOptions
    from casegraph.diagnosis.results import Diagnosis as Diagnosis
    from casegraph.errors import CasegraphError as CasegraphError
    from casegraph.graph_model.models import Episode as Episode
    from casegraph.graph_model.models import Evidence as Evidence
    from casegraph.memory import Memory as Memory
    from casegraph.recall.precedents import Precedent as Precedent

# Loaded at first use, so that the command line starts without NumPy.
_HOMES = {
    "AsyncMemory": "api.asynchronous",
    "CasegraphError": "errors",
    "Diagnosis": "diagnosis.results",
    "Episode": "graph_model.models",
    "Evidence": "graph_model.models",
    "Memory": "memory",
    "Precedent": "recall.precedents",
    "ReadOptions": "case_files",
    "from_alertmanager": "api.alertmanager",
    "record_alert": "api.alertmanager",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'casegraph' has no attribute {name!r}")
    return getattr(import_module(f"casegraph.{_HOMES[name]}"), name)
