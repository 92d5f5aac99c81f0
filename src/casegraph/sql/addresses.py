"""From a setting's address to the kind of server that it names."""

from pydantic import SecretStr
from sqlalchemy import URL, exc, make_url

from casegraph.settings import Settings
from casegraph.sql.backend import Server
from casegraph.sql.oracle import Oracle
from casegraph.sql.postgresql import Postgresql
from casegraph.sql.schema import Schema


def url_of(schema: Schema, settings: Settings) -> URL:
    address: SecretStr = getattr(settings, schema.setting)
    try:
        return make_url(address.get_secret_value())
    except (exc.ArgumentError, ValueError):
        raise schema.bad_url("is not a URL") from None


def server_of(schema: Schema, settings: Settings) -> Server:
    url = url_of(schema, settings)
    # The rest of such a password would be read as the host, and shown in errors.
    if getattr(settings, schema.setting).get_secret_value().count("@") > 1:
        raise schema.bad_url("has more than one @; write one in a name or password as %40")
    if url.drivername in ("postgresql", "postgres", "postgresql+psycopg"):
        return Postgresql(url, schema, settings)
    if url.drivername in ("oracle", "oracle+oracledb"):
        return Oracle(url, schema, settings)
    raise schema.bad_url("names a database or driver that is not supported")
