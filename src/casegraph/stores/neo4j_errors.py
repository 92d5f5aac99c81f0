"""The Neo4j driver's errors as ours, each with its cause and what to do about it."""

import errno
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

from neo4j import exceptions
from neo4j.exceptions import DriverError, Neo4jError

from casegraph.errors import OutcomeUnknownError, StoreError, StoreUnavailableError
from casegraph.stores.store import OutOfMemoryError


class NoDatabaseError(StoreError):
    """The database does not exist, or this user may not use it as casegraph must."""


_CHECK_LOGIN = "Check CASEGRAPH_GRAPH_USER and CASEGRAPH_GRAPH_PASSWORD."
_OUT_OF_MEMORY = (
    OutOfMemoryError,
    "ran out of memory. Give it more heap (server.memory.heap.max_size), or less to do at once.",
)
_TIMED_OUT = (StoreUnavailableError, "ended a slow transaction. Nothing was written. Try again.")
_BY_CODE: dict[str, tuple[type[StoreError], str]] = {
    "Unauthorized": (StoreError, f"refused the login. {_CHECK_LOGIN}"),
    "AuthenticationRateLimit": (StoreError, f"refused the login after wrong ones. {_CHECK_LOGIN}"),
    "CredentialsExpired": (StoreError, "wants a new password. Set one in Neo4j Browser."),
    "Forbidden": (NoDatabaseError, "denies this user a privilege. docs/neo4j.md lists them all."),
    "DatabaseNotFound": (NoDatabaseError, "has no such database. Check CASEGRAPH_GRAPH_DATABASE."),
    "DatabaseUnavailable": (StoreUnavailableError, "is up, but its database is not."),
    "ForbiddenOnReadOnlyDatabase": (StoreUnavailableError, "has its database read-only."),
    "WriteOnReadOnlyAccessDatabase": (StoreUnavailableError, "has its database read-only."),
    "NotALeader": (StoreUnavailableError, "is not the leader. For a cluster, use neo4j://."),
    "MemoryPoolOutOfMemoryError": _OUT_OF_MEMORY,
    "OutOfMemoryError": _OUT_OF_MEMORY,
    "TransactionMemoryLimit": _OUT_OF_MEMORY,
    "TransactionOutOfMemoryError": _OUT_OF_MEMORY,
    "LockClientStopped": _TIMED_OUT,
    "TransactionTimedOut": _TIMED_OUT,
    "TransactionTimedOutClientConfiguration": _TIMED_OUT,
}
"""By the last part of Neo4j's status code."""


@contextmanager
def connecting() -> Iterator[None]:
    """The driver lets the socket's own error through if a reset comes just after the handshake."""
    try:
        yield
    except OSError as error:
        if error.errno != errno.ENOTCONN:
            raise
        raise exceptions.ServiceUnavailable("it reset a new connection") from error


def explained(error: DriverError | Neo4jError, url: str) -> StoreError:
    kind, what = _refusal(error) if isinstance(error, Neo4jError) else _no_answer(error)
    return kind(f"Neo4j at {url} {what}")


def may_pass(error: DriverError | Neo4jError) -> bool:
    """Whether the same transaction, which was not applied, is worth trying again at once."""
    if isinstance(error, Neo4jError) and _BY_CODE.get(_code(error)) == _OUT_OF_MEMORY:
        return False
    return error.is_retryable() or refuses_bookmark(error)


def refuses_bookmark(error: DriverError | Neo4jError) -> bool:
    """The database lacks a transaction that we have seen, as after a restore from backup."""
    return isinstance(error, Neo4jError) and "Bookmark" in _code(error)


def _code(error: Neo4jError) -> str:
    return str(error.code).rpartition(".")[2]


def _refusal(error: Neo4jError) -> tuple[type[StoreError], str]:
    fallback = StoreUnavailableError if error.is_retryable() else StoreError
    kind, what = _BY_CODE.get(_code(error), (fallback, "failed."))
    return kind, f"{what} It said: {error.message}"


def _no_answer(error: DriverError) -> tuple[type[StoreError], str]:
    if isinstance(error, exceptions.IncompleteCommit):
        return OutcomeUnknownError, "did not answer a commit. Repeat the write with the same id."
    for cause in _causes(error):
        what = _connection_fault(cause)
        if what:
            return StoreUnavailableError, what
    return StoreUnavailableError, f"is not answering: {error}. Check the server and its log."


def _connection_fault(cause: BaseException) -> str | None:
    if isinstance(cause, ssl.SSLCertVerificationError):
        return (
            f"has a TLS certificate that is not trusted: {cause.verify_message}. Name its "
            "authority in SSL_CERT_FILE, or accept a self-signed one with the scheme bolt+ssc."
        )
    if isinstance(cause, ssl.SSLError) or "encrypted connection" in str(cause):
        return "failed the TLS handshake. If it has no TLS, use the scheme bolt or neo4j."
    if "looks like HTTP" in str(cause):
        return "speaks HTTP. Give CASEGRAPH_GRAPH_URL its Bolt port, which is usually 7687."
    if "handshake" in str(cause):
        return "hung up on our greeting. If it requires TLS, use the scheme bolt+s or neo4j+s."
    if isinstance(cause, socket.gaierror):
        return "has a host name that cannot be resolved. Check CASEGRAPH_GRAPH_URL."
    if isinstance(cause, ConnectionRefusedError):
        return "is not answering. Start it (`casegraph neo4j up`) or check CASEGRAPH_GRAPH_URL."
    return None


def _causes(error: BaseException) -> Iterator[BaseException]:
    """The deepest first. The driver groups the failures of the addresses that it tried."""
    if isinstance(error, BaseExceptionGroup):
        for member in error.exceptions:
            yield from _causes(member)
    if error.__cause__:
        yield from _causes(error.__cause__)
    yield error
