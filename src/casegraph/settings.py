"""Settings come from arguments, then the environment, then `./casegraph.toml`."""

import hashlib
import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import urlsplit
from urllib.request import url2pathname

from platformdirs import user_data_path
from pydantic import AfterValidator, BaseModel, Field, PrivateAttr, SecretStr, ValidationError
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from casegraph.errors import InvalidInputError, did_you_mean
from casegraph.notify_settings import ConsoleAddress, Route, with_distinct_names
from casegraph.prometheus_settings import PrometheusSettings, with_tenants_apart

FORMER_DATABASE = "neo4j"
"""Where format 1 kept a graph whose database was not named."""
_FILE = Path("casegraph.toml")
_BACKSLASH_ADVICE = "In TOML, put a path with backslashes in single quotes"
_SQLITE_URL = re.compile(r"sqlite(\+pysqlite)?:///(?!:memory:)[^?]+")
"""One that names a file. The facts database judges the others."""
_SQL_KINDS = {"postgresql": "PostgreSQL", "postgres": "PostgreSQL", "oracle": "Oracle"}
"""By the scheme of an address, less any driver's name."""
_PASSWORD_OPTION = re.compile(r"(?<=[?&])(\w*password)=[^&]*", re.IGNORECASE)
_PASSWORD_AFTER_USER = re.compile(r"(://[^:/]*):.*@")

Place = TypeVar("Place", str, Path)


def sql_kind(url: SecretStr | None) -> str | None:
    """The SQL server that an address names, if any: "PostgreSQL" or "Oracle"."""
    if url is None:
        return None
    scheme, *_ = re.split("[+:]", url.get_secret_value())
    return _SQL_KINDS.get(scheme)


def without_password(url: SecretStr) -> str:
    """What tells one database from another. It stays the same when a password is changed."""
    bare = _PASSWORD_OPTION.sub(r"\1=", url.get_secret_value())
    return _PASSWORD_AFTER_USER.sub(r"\1@", bare)


def _without_escapes(place: Place) -> Place:
    r"""TOML reads "C:\temp\new" as a tab and a line break, which would name another folder."""
    if re.search(r"[\x00-\x1f]", str(place)):
        raise ValueError(f"it holds a control character. {_BACKSLASH_ADVICE}")
    return place


def _absolute(path: Path) -> Path:
    """Once, so that every tenant and helper means the same place, wherever the program goes."""
    return path.expanduser().absolute()


def _absolute_location(location: str) -> str:
    if location.startswith("file://"):
        folder = Path(url2pathname(urlsplit(location).path))
        return location if folder.is_absolute() else str(_absolute(folder))
    if "://" in location or not location:
        return location
    return str(_absolute(Path(location)))


def _absolute_database(url: SecretStr) -> SecretStr:
    if not _SQLITE_URL.fullmatch(url.get_secret_value()):
        return url
    from sqlalchemy import make_url

    given = make_url(url.get_secret_value())
    file = _absolute(Path(given.database or ""))
    return SecretStr(given.set(database=str(file)).render_as_string())


def _absolute_model(model: str) -> str:
    """What is not a folder here is the name of a model."""
    return str(_absolute(Path(model))) if model and Path(model).is_dir() else model


def _http_address(url: str) -> str:
    address = urlsplit(url)
    if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
        raise ValueError("give an address such as http://127.0.0.1:8080/v1")
    if address.username or address.password or address.query:
        raise ValueError("give the address alone, and any key as llm_key")
    return url


def _working_folder() -> Path | None:
    with suppress(OSError):  # It may have been deleted.
        return Path.cwd()
    return None


Folder = Annotated[Path, AfterValidator(_without_escapes), AfterValidator(_absolute)]
Location = Annotated[str, AfterValidator(_without_escapes), AfterValidator(_absolute_location)]
_DatabaseUrl = Annotated[SecretStr, AfterValidator(_absolute_database)]
_ModelOrFolder = Annotated[str, AfterValidator(_absolute_model)]
_HttpAddress = Annotated[str, AfterValidator(_http_address)]
Seconds = Annotated[float, Field(gt=0, le=1e8)]
_Share = Annotated[float, Field(ge=0, le=1000)]
Shares = tuple[_Share, _Share, _Share]
_PrometheusTables = Annotated[tuple[PrometheusSettings, ...], AfterValidator(with_tenants_apart)]
_Routes = Annotated[tuple[Route, ...], AfterValidator(with_distinct_names)]
_TABLES: dict[str, type[BaseModel]] = {"prometheus": PrometheusSettings, "notify": Route}
"""The settings that are lists of tables, and what each table holds."""
Days = Annotated[float, Field(ge=0, le=365_000)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="CASEGRAPH_", env_ignore_empty=True, extra="forbid", frozen=True
    )

    home: Folder = Field(
        default_factory=lambda: user_data_path("casegraph"),
        description="The folder of embedded stores and caches. "
        "Unset: `casegraph` in your user data folder.",
    )
    tenant: str = Field(
        default="default",
        max_length=200,
        pattern=r"^[^\x00-\x1f\x7f]+$",
        description="Whose memory to open. Names are compared exactly.",
    )
    actor: str | None = Field(
        default=None,
        max_length=200,
        pattern=r"^[^\x00-\x1f\x7f]+$",
        description="Who asks and confirms. Unset: the login name.",
    )
    embedder: str = Field(
        default="all-MiniLM-L6-v2-int8",
        description="The default model, a sentence-transformers model or folder, "
        "or `none` for keywords alone.",
    )
    scrub_secrets: bool = Field(
        default=True, description="Replace obvious secrets before anything is stored."
    )
    background: bool = Field(
        default=True,
        description="Fit and index in a helper process. Off: the call that needs it waits for it.",
    )
    graph_url: SecretStr | None = Field(
        default=None,
        description="A `bolt://`, `neo4j://`, `oracle://` or `postgresql://` address. "
        "Unset: SQLite.",
    )
    graph_user: str = Field(default="neo4j", description="The Neo4j user.")
    graph_password: SecretStr | None = Field(default=None, description="The Neo4j password.")
    graph_database: str | None = Field(
        default=None, description="The Neo4j database. Unset: the user's home database."
    )
    working_url: SecretStr | None = Field(
        default=None,
        description="A `redis://`, `oracle://` or `postgresql://` address. Unset: SQLite.",
    )
    read_timeout: Seconds = Field(
        default=2, description="Seconds that a read from a server may take."
    )
    write_timeout: Seconds = Field(
        default=5, description="Seconds that a transaction on a server may take."
    )
    bulk_timeout: Seconds = Field(
        default=60, description="Likewise for a batch, a cold file, or SQLite's lock."
    )
    breaker_failures: float = Field(
        default=0.5, gt=0, le=1, description="The share of failures that opens a breaker."
    )
    breaker_seconds: Seconds = Field(
        default=60, description="The longest pause between a breaker's probes."
    )
    fallback_advice: str = Field(
        default="Memory is incomplete. Prefer reversible steps, check live data, "
        "and ask a person before risky ones.",
        description="What a degraded answer advises.",
    )
    value_seconds: Seconds = Field(default=120, description="How long a task's hypothesis lasts.")
    task_idle_seconds: Seconds = Field(
        default=3600, description="How long a task lasts after its last write."
    )
    conversation_turns: int = Field(
        default=6, ge=1, le=1000, description="How many turns a task keeps in view."
    )
    conversation_tokens: int = Field(
        default=2000, ge=1, description="How many tokens those may take."
    )
    diagnosing_shares: Shares = Field(
        default=(0.6, 0.3, 0.1), description="A context's working, episodic and semantic."
    )
    fixing_shares: Shares = Field(
        default=(0.2, 0.7, 0.1), description="Likewise for the phase `fixing`."
    )
    max_body_bytes: int = Field(
        default=32_000_000, ge=1, description="The largest request that `serve` takes."
    )
    mcp_origins: str = Field(
        default="",
        description="Origins besides loopback whose pages may call /mcp, separated by commas.",
    )
    requests_per_second: float = Field(
        default=1000, gt=0, description="For each token and replica; twice in a burst."
    )
    cold_url: Location | None = Field(
        default=None, description="A folder, or `s3://BUCKET/PREFIX`. Unset: `cold` in the home."
    )
    cold_endpoint: str | None = Field(
        default=None, description="The address of an S3 that is not Amazon's."
    )
    cold_region: str | None = Field(
        default=None, description="The S3 region. Unset: `AWS_REGION`, or us-east-1."
    )
    cold_access_key: str | None = Field(
        default=None, description="The S3 key. Unset: the AWS SDK's usual sources."
    )
    cold_secret_key: SecretStr | None = Field(default=None, description="The S3 secret.")
    facts_url: _DatabaseUrl | None = Field(
        default=None,
        description="An `oracle+oracledb://` or `postgresql://` address. Unset: SQLite.",
    )
    facts_thick_mode: bool = Field(
        default=False, description="Use Oracle's client libraries, for native encryption."
    )
    facts_pool_size: int = Field(
        default=10, ge=1, le=1000, description="The most connections of each memory in SQL."
    )
    prometheus: _PrometheusTables = Field(
        default_factory=tuple,
        description="Each scene's [Prometheus and its queries](prometheus.md#settings).",
    )
    notify: _Routes = Field(
        default_factory=tuple,
        description="Where each scene's [notifications](notifications.md#routes) go.",
    )
    console_url: ConsoleAddress | None = Field(
        default=None, description="The address at which people reach the console, for links."
    )
    scene_priorities: dict[str, Annotated[float, Field(ge=0, le=1000)]] = Field(
        default={
            "safety_compliance": 1.0,
            "industrial_power_grid": 0.95,
            "equipment_maintenance": 0.85,
        },
        description="Each scene's vote on a fact. Other scenes have 0.5, and `all` has 0.",
    )
    escalation_words: dict[str, list[Annotated[str, Field(pattern=r"\S")]]] = Field(
        default={"safety_compliance": ["emergency", "shutdown", "shut down"]},
        description="Words in a task that make a scene win outright.",
    )
    half_life_days: dict[
        Literal["fact", "preference", "skill", "document"], Annotated[float, Field(gt=0)]
    ] = Field(
        default={"fact": 365, "preference": 90, "document": 365},
        description="How fast each kind fades in fact search. A kind left out never fades.",
    )
    reranker: _ModelOrFolder | None = Field(
        default=None, description="A cross-encoder that reorders fact search."
    )
    llm_url: _HttpAddress | None = Field(
        default=None,
        description="An OpenAI-compatible address, such as `http://127.0.0.1:8080/v1`. "
        "Unset: no [LLM](llm.md).",
    )
    llm_model: str = Field(default="default", description="The model's name on that server.")
    llm_key: SecretStr | None = Field(default=None, description="That server's API key.")
    llm_json_schema: bool = Field(
        default=True, description="Ask that server to hold its replies to the schema."
    )
    llm_timeout: Seconds = Field(default=60, description="Seconds that a reply may take.")
    llm_input_characters: int = Field(
        default=8000, ge=500, le=1_000_000, description="The most of a source in one question."
    )
    llm_output_tokens: int = Field(
        default=1500, ge=1, le=100_000, description="The most tokens in one reply."
    )
    access_log_days: Days = Field(
        default=90, description="How long the access log is kept. 0 turns it off."
    )
    hot_days: Days = Field(default=30, description="An episode younger than this stays hot.")
    hot_references: int = Field(
        default=5, ge=1, le=1000, description="So does one that is used this often."
    )
    reference_days: Days = Field(
        default=30, gt=0, description="The window in which uses are counted."
    )
    sweep_hours: Days = Field(
        default=1, description="How long replaced or abandoned cold files are left in place."
    )
    retention_days: Days | None = Field(
        default=None, gt=0, description="Erase resolved episodes older than this."
    )
    retention_count: int | None = Field(
        default=None, ge=1, description="Erase the oldest resolved ones beyond this."
    )
    telemetry_days: Days | None = Field(
        default=None, gt=0, description="Delete the raw telemetry of resolved ones older than this."
    )
    retention_cron: str = Field(
        default="0 1 * * *", description="When the retention job runs, in UTC; or `off`."
    )
    rebalance_cron: str = Field(default="0 2 * * *", description="Likewise for rebalancing.")
    compact_cron: str = Field(default="0 3 * * *", description="Likewise for compaction.")
    verify_cron: str = Field(default="0 5 * * *", description="Likewise for verification.")
    sweep_cron: str = Field(default="30 * * * *", description="Likewise for the sweep.")
    skills_cron: str = Field(default="0 4 * * *", description="Likewise for proposing skills.")
    facts_cron: str = Field(default="* * * * *", description="Likewise for queued facts.")
    reread_cron: str = Field(default="30 1 * * *", description="Likewise for rereading telemetry.")
    refit_cron: str = Field(default="*/10 * * * *", description="Likewise for refitting.")
    llm_cron: str = Field(default="*/5 * * * *", description="Likewise for the LLM's reading.")

    _given_in: Path | None = PrivateAttr(default_factory=_working_folder)

    @property
    def given_in(self) -> Path | None:
        """The working folder in which these settings were first read.

        An embedder's folder is relative to it. That alone stays as it was given, because it is
        the name that is stored with the vectors.
        """
        return self._given_in

    @property
    def working_kind(self) -> str:
        return sql_kind(self.working_url) or ("Redis" if self.working_url else "SQLite")

    @property
    def graph_kind(self) -> str:
        """What holds the hot episodes: "SQLite", "Neo4j", "PostgreSQL" or "Oracle"."""
        return "SQLite" if self.graph_url is None else sql_kind(self.graph_url) or "Neo4j"

    @property
    def graph_address(self) -> str | None:
        """`graph_url` without its password."""
        return None if self.graph_url is None else without_password(self.graph_url)

    @property
    def cache(self) -> Path:
        """This tenant's derived files. They may be deleted at any time."""
        # An unnamed database keeps the folder that it has always had, so that erasure reaches it.
        memory = (self.tenant, self.graph_address, self.graph_database or FORMER_DATABASE)
        return self.home / "cache" / hashlib.sha256(repr(memory).encode()).hexdigest()[:24]

    def scratch(self, folder: str | Path) -> "Settings":
        """The same on embedded stores in `folder`, with no server, and no helper to outlive it."""
        servers = {name: None for name in type(self).model_fields if name.endswith("_url")}
        local = {"home": Path(folder), "background": False, "prometheus": (), "notify": ()}
        return self.model_copy(update={**servers, **local})

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return (
            init_settings,
            env_settings,
            InitSettingsSource(settings_cls, read_settings_file(_FILE)),
        )


def read_settings_file(file: Path) -> dict[str, Any]:
    try:
        # Windows editors may begin UTF-8 with a byte order mark.
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise InvalidInputError(f"{file} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InvalidInputError(
            f"{file} is not UTF-8, as TOML must be. Save it as UTF-8."
        ) from None
    except tomllib.TOMLDecodeError as error:
        raise InvalidInputError(
            f"{file} is not valid TOML: {error}. {_BACKSLASH_ADVICE}."
        ) from None


def _in_table(name: str, location: tuple[int | str, ...], kind: str, reason: str) -> str:
    """Says which of a setting's tables is at fault, and which of its keys."""
    match location:
        case (_, int(index), *keys):
            return ", ".join([f"table {index + 1}", *map(str, keys)]) + f": {reason}"
    if kind == "tuple_type":
        return f"give a list of tables, which in TOML are each headed [[{name}]]"
    return reason


def load_settings(base: Settings | None = None, /, **given: Any) -> Settings:
    """Read the settings. An argument that is None counts as not given."""
    chosen = {name: value for name, value in given.items() if value is not None}
    try:
        settings = Settings(**(dict(base or {}) | chosen))
    except SettingsError as error:
        raise InvalidInputError(f"A setting that holds a table must be JSON: {error}.") from None
    except ValidationError as error:
        # Only names and reasons are shown: a rejected value may be a password.
        fault = error.errors()[0]
        name, *inside = map(str, fault["loc"])
        if fault["type"] == "extra_forbidden":
            known = _TABLES.get(name, Settings).model_fields
            *_, key = name, *inside
            where = f" under {name}" if inside else ""
            hint = did_you_mean(key, known)
            raise InvalidInputError(f"There is no setting {key!r}{where}.{hint}") from None
        reason = fault["msg"].removeprefix("Value error, ")
        if name in _TABLES:
            reason = _in_table(name, fault["loc"], fault["type"], reason)
        raise InvalidInputError(f"Setting {name} (CASEGRAPH_{name.upper()}): {reason}.") from None
    if base is not None and base.embedder == settings.embedder:
        settings._given_in = base.given_in  # noqa: SLF001
    return settings
