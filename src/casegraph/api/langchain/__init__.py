"""For LangChain: a chat history over a task, and retrievers over facts and precedents."""

from casegraph.errors import MissingExtraError

try:
    import langchain_core  # noqa: F401
except ImportError as error:
    raise MissingExtraError.naming("langchain", "casegraph.api.langchain") from error

from casegraph.api.langchain.history import TaskMessageHistory
from casegraph.api.langchain.retrievers import FactRetriever, PrecedentRetriever

__all__ = ["FactRetriever", "PrecedentRetriever", "TaskMessageHistory"]
