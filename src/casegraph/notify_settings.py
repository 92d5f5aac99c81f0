"""The setting `notify`: where the news of each tenant's scenes goes."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr, model_validator

from casegraph.prometheus_settings import File, Name

_MOST_MESSAGES = 1000
"""By judgement: all that wait are one document in the hot store."""


def _console_address(url: str) -> str:
    parts = urlsplit(url)
    is_printable = url.isascii() and url.isprintable() and set(url).isdisjoint(" <>()")
    if parts.scheme not in ("http", "https") or not parts.hostname or not is_printable:
        raise ValueError("give an address such as https://casegraph.example.com")
    if parts.username is not None or parts.query or parts.fragment or parts.port == 0:
        raise ValueError("give the address alone, as every notification shows it")
    if parts.path.strip("/"):
        raise ValueError("give the console a host of its own, as it cannot be served under a path")
    return url.rstrip("/")


ConsoleAddress = Annotated[str, AfterValidator(_console_address)]


class Route(BaseModel):
    """One `[[notify]]` table."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$", max_length=80)]
    """It stands for the URL wherever the route is shown, and names the route's outbox."""
    url: SecretStr | None = None
    url_file: File | None = None
    tenant: Name = "default"
    """It does not follow the setting `tenant`, which any command may change."""
    scenes: tuple[Name, ...] = ()
    """With none, it gets all of the tenant's."""
    most_messages: int = Field(default=10, ge=1, le=_MOST_MESSAGES)
    """In five minutes. The default is by judgement: about what one person can read and act on."""

    @model_validator(mode="after")
    def _has_one_url(self) -> Self:
        if (self.url is None) == (self.url_file is None):
            raise ValueError("give exactly one of url and url_file")
        return self


def with_distinct_names(routes: Sequence[Route]) -> Sequence[Route]:
    uses = Counter((route.tenant, route.name) for route in routes)
    repeated = [name for (_, name), count in uses.items() if count > 1]
    if repeated:
        raise ValueError(f"two tables of one tenant are named {repeated[0]!r}. Rename one")
    return routes
