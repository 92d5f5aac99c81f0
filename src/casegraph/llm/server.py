"""The client of an OpenAI-compatible server. All that it uses comes from the settings."""

import json
import time
from http import HTTPStatus
from typing import Any

from casegraph.errors import MissingExtraError
from casegraph.llm.guard import MAX_REPLY, LlmDownError, LlmError, Messages, too_slow
from casegraph.settings import Settings

_MAX_BODY = 10 * MAX_REPLY
"""Bytes. Room for the longest reply with every character escaped."""
_HEADERS_SENT = frozenset(
    {"host", "accept", "content-type", "content-length", "user-agent", "x-stainless-raw-response"}
)
"""By the last, the client remembers to leave the body unread."""
_ABOUT_THE_SOURCE = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.UNPROCESSABLE_ENTITY,
    HTTPStatus.INTERNAL_SERVER_ERROR,
    HTTPStatus.GATEWAY_TIMEOUT,
)
"""Statuses that another source might not get. Any other says that the server is of no use now."""


class ChatServer:
    """An `LlmFunction`."""

    def __init__(self, url: str, settings: Settings) -> None:
        self._url = url
        self._settings = settings

    def __call__(self, messages: Messages, schema: dict[str, Any]) -> Any:
        try:
            import openai
        except ImportError:
            raise LlmDownError(str(MissingExtraError.naming("llm", "llm_url"))) from None
        try:
            body = self._post(messages, schema)
        except openai.APITimeoutError as error:
            if "Connect" in type(error.__cause__).__name__:
                raise _unreachable() from None
            raise too_slow(self._settings.llm_timeout) from None
        except openai.APIConnectionError:
            raise _unreachable() from None
        except openai.APIStatusError as error:
            # The server's own message may quote the source.
            kind = LlmError if error.status_code in _ABOUT_THE_SOURCE else LlmDownError
            raise kind(
                f"The model's server answered with status {error.status_code}. Check llm_url, "
                "llm_model, llm_key and llm_json_schema, and the server's log."
            ) from None
        try:
            choice = json.loads(body)["choices"][0]
            content = choice["message"]["content"]
        except (ValueError, LookupError, TypeError):
            raise LlmDownError("What answers at llm_url sent no chat completion.") from None
        if choice.get("finish_reason") == "length":
            raise LlmError("The model's reply was cut short. See the setting llm_output_tokens.")
        return content

    def _post(self, messages: Any, schema: dict[str, Any]) -> bytes:
        import openai

        settings = self._settings
        deadline = time.monotonic() + settings.llm_timeout
        response_format: Any = openai.omit
        if settings.llm_json_schema:
            named = {"name": schema["title"], "schema": schema}
            response_format = {"type": "json_schema", "json_schema": named}
        # A proxy from the environment, or a redirect, would be an address that nobody set.
        connection = openai.DefaultHttpxClient(
            trust_env=False, follow_redirects=False, event_hooks={"request": [self._set_headers]}
        )
        client = openai.OpenAI(
            base_url=self._url,
            api_key="unused",
            timeout=settings.llm_timeout,
            max_retries=0,
            http_client=connection,
        )
        request = client.chat.completions.with_streaming_response.create(
            model=settings.llm_model,
            messages=messages,
            response_format=response_format,
            max_tokens=settings.llm_output_tokens,
            temperature=0,
        )
        body = b""
        with client, request as response:
            for piece in response.iter_bytes():
                body += piece
                if len(body) > _MAX_BODY:
                    raise LlmError(f"The model's reply is longer than {_MAX_BODY:,} bytes.")
                if time.monotonic() > deadline:
                    raise too_slow(settings.llm_timeout)
        return body

    def _set_headers(self, request: Any) -> None:
        """The client adds headers from `OPENAI_` variables, which are meant for another server."""
        for name in set(request.headers) - _HEADERS_SENT:
            del request.headers[name]
        if self._settings.llm_key:
            request.headers["authorization"] = f"Bearer {self._settings.llm_key.get_secret_value()}"


def _unreachable() -> LlmDownError:
    return LlmDownError("The model's server cannot be reached. Check llm_url.")
