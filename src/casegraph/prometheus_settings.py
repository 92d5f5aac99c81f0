"""The setting `prometheus`: which server and queries each tenant's scenes have."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr, model_validator

MAX_POINTS = 11_000
"""Of one series. Prometheus refuses a range query that has more."""
_MAX_QUERIES = 100
"""Of each kind, in one table. By judgement: all the series are fetched for every alert."""
_MAX_AFTER_SECONDS = 3600
"""By judgement: an incident's first hour says what began it."""
_DEFAULT_PORTS = {"http": 80, "https": 443}


def _plain_address(url: str) -> str:
    parts = urlsplit(url)
    is_printable = url.isascii() and url.isprintable() and " " not in url
    if parts.scheme not in _DEFAULT_PORTS or not parts.hostname or not is_printable:
        raise ValueError("give an address such as http://127.0.0.1:9090")
    if parts.username is not None or parts.query or parts.fragment or parts.port == 0:
        raise ValueError("give the address alone, and any credentials as `user` and `password`")
    return url.rstrip("/")


File = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
_Identifier = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", max_length=80)]
Name = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f]+$", max_length=200)]
_Query = Annotated[str, Field(pattern=r"\S", max_length=10_000)]
_HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9-]+$")]


class PrometheusSettings(BaseModel):
    """One `[[prometheus]]` table."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    url: Annotated[str, AfterValidator(_plain_address)]
    tenant: Name = "default"
    """It does not follow the setting `tenant`, which any command may change."""
    scenes: tuple[Name, ...] = ()
    """With none, it serves the tenant's scenes that no other table names."""
    series: dict[_Identifier, _Query] = Field(default={}, max_length=_MAX_QUERIES)
    checks: dict[Name, _Query] = Field(default={}, max_length=_MAX_QUERIES)

    # By judgement: an hour shows what is normal, and 15 s is the usual interval of scrapes.
    before_seconds: float = Field(default=3600, gt=0, le=1e8)
    after_seconds: float = Field(default=300, ge=0, le=_MAX_AFTER_SECONDS)
    step_seconds: float = Field(default=15, ge=0.001, le=1e8)
    timeout_seconds: float = Field(default=20, gt=0, le=600)

    scope: dict[_Identifier, Name] = {}
    """Labels that every selector of every query must match."""
    isolated: bool = False
    """Whether the server itself shows these credentials and headers only this tenant's metrics."""

    token: SecretStr | None = None
    token_file: File | None = None
    user: str | None = None
    password: SecretStr | None = None
    password_file: File | None = None
    headers: dict[_HeaderName, SecretStr] = {}
    ca_file: File | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        passwords = [each for each in (self.password, self.password_file) if each is not None]
        tokens = [each for each in (self.token, self.token_file) if each is not None]
        if len(passwords) + len(tokens) > 1:
            raise ValueError("give only one of token, token_file, password and password_file")
        if bool(passwords) != (self.user is not None):
            raise ValueError("user goes together with password or password_file")
        if self.ca_file and urlsplit(self.url).scheme != "https":
            raise ValueError("ca_file needs an https:// address")
        if not self.series and not self.checks:
            raise ValueError("name some queries under `series` or `checks`")
        if (self.before_seconds + self.after_seconds) / self.step_seconds >= MAX_POINTS:
            raise ValueError(f"the window has {MAX_POINTS:,} steps or more. Raise step_seconds")
        return self

    @property
    def host_and_port(self) -> tuple[str, int]:
        parts = urlsplit(self.url)
        return parts.hostname or "", parts.port or _DEFAULT_PORTS[parts.scheme]


def with_tenants_apart(tables: Sequence[PrometheusSettings]) -> Sequence[PrometheusSettings]:
    """A tenant chooses its alerts' labels, so on a shared server it could name another's."""
    for one, other in combinations(tables, 2):
        is_shared = one.tenant != other.tenant and one.host_and_port == other.host_and_port
        if is_shared and not _are_apart(one, other):
            raise ValueError(
                f"tenants {one.tenant!r} and {other.tenant!r} share {one.url}. Give each a scope "
                'with its own value of one label, such as scope = {namespace = "shop"}; '
                "or set isolated = true on both, if the server keeps them apart"
            )
    return tables


def _are_apart(one: PrometheusSettings, other: PrometheusSettings) -> bool:
    labels = one.scope.keys() & other.scope.keys()
    scopes_differ = any(one.scope[label] != other.scope[label] for label in labels)
    return scopes_differ or (one.isolated and other.isolated)
