"""Reads what a request's address and form hold."""

from typing import NamedTuple

from python_multipart.exceptions import FormParserError
from starlette.datastructures import ImmutableMultiDict
from starlette.exceptions import HTTPException
from starlette.requests import Request

from casegraph.api.console.sessions import Session
from casegraph.api.console.visit import Upload
from casegraph.api.http.limits import read_body, replaying
from casegraph.errors import ForbiddenError, InvalidInputError

_MOST_FIELDS = 20_000
"""By judgement: several for each column of the widest table that anyone would map by hand."""


class Form(NamedTuple):
    fields: ImmutableMultiDict[str, str]
    uploads: list[Upload]

    def check_csrf(self, session: Session) -> None:
        if not session.has_signed("csrf", self.fields.get("csrf", "")):
            raise ForbiddenError(
                "This form is not from your present session, so nothing was done. "
                "Go back, reload the page, and send it again."
            )


async def read_form(request: Request, most_bytes: int) -> Form:
    body = await read_body(request, most_bytes)
    whole = Request(request.scope, replaying(body, request.receive))
    fields = []
    uploads = []
    try:
        async with whole.form(max_fields=_MOST_FIELDS, max_part_size=most_bytes) as form:
            for name, value in form.multi_items():
                if isinstance(value, str):
                    fields.append((name, value))
                elif value.filename:
                    uploads.append(Upload(value.filename, await value.read()))
    except (HTTPException, FormParserError) as error:
        reason = error.detail if isinstance(error, HTTPException) else "It is malformed."
        raise InvalidInputError(f"The form could not be read. {reason}") from None
    return Form(with_plain_newlines(fields), uploads)


def with_plain_newlines(fields: list[tuple[str, str]]) -> ImmutableMultiDict[str, str]:
    """A browser sends every line break as CR LF, even in a name that was stored without."""
    return ImmutableMultiDict([(name, value.replace("\r\n", "\n")) for name, value in fields])
