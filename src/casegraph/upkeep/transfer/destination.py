"""From what a user gives as `--to` to the destination's settings."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from pydantic import SecretStr

from casegraph.errors import InvalidInputError, NotFoundError, did_you_mean
from casegraph.settings import Settings, load_settings, read_settings_file, without_password
from casegraph.upkeep.transfer.holding import StoreName

Destination = str | os.PathLike[str] | Mapping[str, Any] | Settings

_VARIABLE_PREFIX = "CASEGRAPH_TO_"
_OF_THE_GRAPH = ("graph_url", "graph_user", "graph_password", "graph_database")
_OF_THE_COLD = ("cold_url", "cold_endpoint", "cold_region", "cold_access_key", "cold_secret_key")
_OF_STORES = (*_OF_THE_GRAPH, "facts_url", "working_url", *_OF_THE_COLD)
_PLACES = ("home", *_OF_STORES)
_HIDDEN = "***"


def destination_settings(source: Settings, to: Destination) -> Settings:
    """The source's settings, with other stores."""
    given = _given(source, to) | _from_the_environment()
    if given.get("tenant", source.tenant) != source.tenant:
        raise InvalidInputError(
            f"The destination names the tenant {given['tenant']!r}, but a move keeps the name "
            f"{source.tenant!r}. Leave `tenant` out, or choose the source's with --tenant."
        )
    unset = {name: Settings.model_fields[name].default for name in given if name in _OF_STORES}
    settings = load_settings(source.model_copy(update=unset), **given)
    if settings.home.is_file():
        raise InvalidInputError(
            f"{settings.home} is a file. Give a folder, or a settings file that ends in .toml."
        )
    return settings


def addresses(settings: Settings) -> dict[StoreName, str]:
    """Without passwords. Equal ones are one store, but one store may have several."""
    home = str(settings.home.resolve())
    graph = shown(settings, "graph_url")
    cold = settings.cold_url or str(settings.home / "cold")
    return {
        "graph": f"{graph} {settings.graph_database}" if graph else home,
        "facts": shown(settings, "facts_url") or home,
        "working": shown(settings, "working_url") or home,
        "cold": f"{cold} {settings.cold_endpoint}" if "://" in cold else str(Path(cold).resolve()),
        "home": home,
    }


def changed_settings(source: Settings, destination: Settings) -> dict[str, str | None]:
    changed = [name for name in _PLACES if getattr(source, name) != getattr(destination, name)]
    return {name: shown(destination, name) for name in changed}


def _given(source: Settings, to: Destination) -> dict[str, Any]:
    """None stands for a setting's default."""
    embedded: dict[str, Any] = dict.fromkeys(_OF_STORES)
    if isinstance(to, Settings):
        return {**dict(to), "tenant": to.tenant if to.tenant != "default" else source.tenant}
    if isinstance(to, Mapping):
        return embedded | dict(to)
    if not isinstance(to, str | os.PathLike) or not str(to).strip():
        raise InvalidInputError("The destination is an address, a folder or a settings file.")
    if "://" in str(to):
        return _at_address(str(to))
    if re.search(r":.*@|password=", str(to)):
        raise InvalidInputError("An address begins with its kind and `://`, as postgresql:// does.")
    path = Path(to).expanduser()
    if path.suffix != ".toml":
        return embedded | {"home": path}
    if not path.is_file():
        raise NotFoundError(f"There is no settings file {path}.")
    return embedded | read_settings_file(path)


def _at_address(url: str) -> dict[str, Any]:
    """An address takes all that its kind of store can hold, and the rest stays where it is."""
    scheme, _, _ = url.partition("://")
    kind, _, _ = scheme.partition("+")
    no_graph = dict.fromkeys(_OF_THE_GRAPH)
    if kind in ("postgresql", "postgres", "oracle"):
        return no_graph | {"graph_url": url, "facts_url": url, "working_url": url}
    if kind in ("bolt", "neo4j"):
        return no_graph | _neo4j_at(url)
    if kind in ("redis", "rediss"):
        return {"working_url": url}
    if kind == "s3":
        return {"cold_url": url}
    raise InvalidInputError(
        "The destination's address must begin with postgresql://, oracle://, bolt://, neo4j://, "
        "redis:// or s3://. For SQLite, give a folder."
    )


def _neo4j_at(url: str) -> dict[str, Any]:
    """Neo4j's driver takes the login and the database apart from the address."""
    try:
        parts = urlsplit(url)
    except ValueError:
        raise InvalidInputError("A Neo4j address is like bolt://USER@HOST:7687/DATABASE.") from None
    _, _, host = parts.netloc.rpartition("@")
    return {
        "graph_url": parts._replace(netloc=host, path="").geturl(),
        "graph_user": unquote(parts.username or "") or None,
        "graph_password": unquote(parts.password or "") or None,
        "graph_database": parts.path.strip("/") or None,
    }


def _from_the_environment() -> dict[str, str]:
    known = {_VARIABLE_PREFIX + name.upper(): name for name in _PLACES}
    given = {}
    for variable, value in os.environ.items():
        if not variable.startswith(_VARIABLE_PREFIX) or not value:
            continue
        if variable not in known:
            hint = did_you_mean(variable, known)
            raise InvalidInputError(f"{variable} is no setting of a destination.{hint}")
        given[known[variable]] = value
    return given


def shown(settings: Settings, name: str) -> str | None:
    value = getattr(settings, name)
    if value is None:
        return None
    if not isinstance(value, SecretStr):
        return str(value)
    return without_password(value) if name.endswith("_url") else _HIDDEN
