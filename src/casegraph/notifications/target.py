"""Sends through Apprise. A route's URL is a secret, and does not leave this file."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from casegraph.errors import InvalidInputError, MissingExtraError
from casegraph.notifications.messages import Message
from casegraph.notify_settings import Route
from casegraph.settings import Settings

if TYPE_CHECKING:
    from apprise import NotifyBase

_LIBRARIES = ("apprise", "urllib3", "requests", "oauthlib")
"""Their logs quote URLs, messages and replies."""
_HTTP_STATUS = re.compile(r"\berror=(\d{3})\b")
"""As Apprise's services log it."""

_withheld: ContextVar[list[str] | None] = ContextVar("withheld", default=None)


class Target:
    """Making one checks the route, and contacts nobody."""

    def __init__(self, route: Route, settings: Settings) -> None:
        if settings.console_url is None:
            raise InvalidInputError(
                "Notifications link to the console. Set console_url (CASEGRAPH_CONSOLE_URL) "
                "to the address at which people reach `casegraph serve`."
            )
        self.route = route
        self.console = settings.console_url
        self.service = str(self._plugin().service_name)

    def send(self, message: Message) -> str | None:
        """Returns what went wrong, if anything did, in words that are safe to store and show."""
        try:
            plugin = self._plugin()
        except InvalidInputError as error:
            return str(error)
        with _logs_withheld() as logged:
            try:
                return None if _notify(plugin, message) else _reason(logged)
            except Exception as error:
                return f"Apprise raised {type(error).__name__}."

    def _plugin(self) -> "NotifyBase":
        """Made anew each time, so that a new secret in the file needs no restart."""
        try:
            from apprise import Apprise, AppriseAsset
        except ImportError:
            raise MissingExtraError.naming("notify", "Sending notifications") from None
        asset = AppriseAsset(
            app_id="casegraph",
            app_desc="casegraph",
            app_url=self.console,
            # Or every reader's program would fetch Apprise's icons from another host.
            image_url_mask="",
            image_url_logo="",
            # Only the address in the settings is contacted.
            http_redirects=False,
            interpret_emojis=False,
        )
        url = self._url()
        with _logs_withheld():
            try:
                plugin = Apprise.instantiate(url, asset=asset)
            except Exception:
                plugin = None  # The error may quote the URL.
        if plugin is None:
            raise InvalidInputError(
                f"Apprise cannot use the URL of the route {self.route.name!r}. "
                "Give one such as slack://TOKEN_A/TOKEN_B/TOKEN_C or jsons://HOST/PATH."
            )
        if len(plugin) > 1:
            raise InvalidInputError(
                f"The URL of the route {self.route.name!r} names {len(plugin)} recipients, so a "
                "retry for one would repeat the message to the others. Give each its own table."
            )
        return plugin

    def _url(self) -> str:
        route = self.route
        if route.url_file is None:
            return route.url.get_secret_value().strip() if route.url else ""
        try:
            return route.url_file.read_text(encoding="utf-8-sig", errors="replace").strip()
        except OSError as error:
            # Without the path, in case the URL was given in its place.
            raise InvalidInputError(
                f"The url_file of the route {route.name!r} cannot be read: {error.strerror}."
            ) from None


def _notify(plugin: "NotifyBase", message: Message) -> bool:
    """Plain text wherever the service takes it. Apprise escapes that for those that take HTML."""
    from apprise import NotifyFormat

    if plugin.resolve_format(NotifyFormat.TEXT) == NotifyFormat.MARKDOWN:
        body, body_format = message.as_markdown(), NotifyFormat.MARKDOWN
    else:
        body, body_format = message.as_text(), NotifyFormat.TEXT
    return plugin.notify(
        body=body, title=message.title, notify_type=message.tone, body_format=body_format
    )


def _reason(logged: list[str]) -> str:
    said = " ".join(logged)
    status = _HTTP_STATUS.search(said)
    if status:
        return f"The service answered with HTTP status {status.group(1)}."
    if "connection error" in said.lower():
        return "The connection failed or timed out, or the login was refused."
    return "The service did not take the message."


@contextmanager
def _logs_withheld() -> Iterator[list[str]]:
    """Gives the warnings that the libraries would have logged. Other threads log as ever."""
    for name in list(logging.root.manager.loggerDict):
        if name.startswith(_LIBRARIES):
            logging.getLogger(name).addFilter(_withhold)
    warnings: list[str] = []
    token = _withheld.set(warnings)
    try:
        yield warnings
    finally:
        _withheld.reset(token)


def _withhold(record: logging.LogRecord) -> bool:
    warnings = _withheld.get()
    if warnings is not None and record.levelno >= logging.WARNING:
        warnings.append(record.getMessage())
    return warnings is None
