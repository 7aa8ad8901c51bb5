"""Settings. Each is read from an environment variable: `data_dir` from `PLURISK_DATA_DIR`."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self
from urllib.parse import quote

from pydantic import PositiveFloat, PositiveInt, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from plurisk.core.limits import Limits

WORKSPACE_NAME = r"\w[\w.-]{0,63}"


class GroupGrant(NamedTuple):
    """What the members of one of the provider's groups may do."""

    group: str
    workspace: str
    access: Literal["read", "read+rows", "write"]


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="PLURISK_", env_ignore_empty=True, hide_input_in_errors=True)

    data_dir: Path = Path("plurisk-data")
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    api_key: SecretStr | None = None
    metrics_key: SecretStr | None = None
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"

    lease_seconds: PositiveFloat = 60
    heartbeat_seconds: PositiveFloat = 10
    heartbeat_file: Path | None = None
    max_attempts: PositiveInt = 4
    max_unfinished_jobs: PositiveInt = 100
    give_way_seconds: PositiveFloat = 2
    max_workspace_bytes: PositiveInt | None = None
    audit_retention_days: PositiveFloat | None = None
    cors_origins: Annotated[tuple[str, ...], NoDecode] = ()

    smallest_count: PositiveInt = 5
    error_retention_days: PositiveFloat = 7
    log_retention_days: PositiveFloat = 1461
    session_hours: PositiveFloat = 8
    oidc_issuer: str | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_audience: str | None = None
    oidc_scopes: str = "openid profile email"
    oidc_groups_claim: str = "groups"
    oidc_groups: Annotated[tuple[GroupGrant, ...], NoDecode] = ()

    concurrency: PositiveInt | None = None
    step_seconds: PositiveFloat = 6 * 3600
    step_memory_bytes: PositiveInt | None = None
    shutdown_seconds: PositiveFloat = 5
    cache_bytes: PositiveInt = 2**29

    @field_validator(
        "database_url", "broker_url", "api_key", "metrics_key", "oidc_client_secret", mode="before"
    )
    @classmethod
    def _trimmed(cls, value: object) -> object:
        """A secret that was read from a file often ends in a newline."""
        return value.strip() or None if isinstance(value, str) else value

    @field_validator("log_level", mode="before")
    @classmethod
    def _in_capitals(cls, value: object) -> object:
        return value.upper() if isinstance(value, str) else value

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _listed(cls, value: object) -> object:
        """With commas or spaces between them, or as a JSON list. A browser sends no closing slash."""
        if not isinstance(value, str):
            return value
        origins = [one.rstrip("/").lower() for one in re.findall(r'(?:\*|\w)[^\s,"]*', value)]
        if not all(re.fullmatch(r"\*|https?://[^/]+", one) for one in origins):
            raise ValueError("each must look like https://app.example.org, with no path")
        return origins

    @field_validator("oidc_groups", mode="before")
    @classmethod
    def _grants(cls, value: object) -> object:
        """With semicolons between them, since a directory's names of groups hold commas and `=`."""
        if not isinstance(value, str):
            return value
        entries = filter(None, map(str.strip, re.split(r"[;\n]", value)))
        found = [re.fullmatch(rf"(.+)=({WORKSPACE_NAME}):(read|read\+rows|write)", one) for one in entries]
        if not all(found):
            raise ValueError("each must be GROUP=WORKSPACE:read, :read+rows or :write, with ; between them")
        return [one.groups() for one in found if one]

    @field_validator("oidc_issuer")
    @classmethod
    def _is_safe(cls, url: str | None) -> str | None:
        """Whoever could alter its keys on their way here could sign in as anyone."""
        if url and not re.match(r"https://|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/|$)", url):
            raise ValueError("it must start with https://, unless the provider is on this machine")
        return url

    @model_validator(mode="after")
    def _provider_is_whole(self) -> Self:
        given = [self.oidc_issuer, self.oidc_groups, self.oidc_client_id or self.oidc_audience]
        if any(given) and not all(given):
            raise ValueError(
                "OpenID Connect needs PLURISK_OIDC_ISSUER, PLURISK_OIDC_GROUPS, and PLURISK_OIDC_CLIENT_ID "
                "or PLURISK_OIDC_AUDIENCE"
            )
        return self

    @field_validator("broker_url")
    @classmethod
    def _is_redis(cls, url: SecretStr | None) -> SecretStr | None:
        """Celery takes any other text for the address of an AMQP server, and waits for it for ever."""
        if url and not url.get_secret_value().startswith(("redis://", "rediss://", "redis+socket://")):
            raise ValueError("it must look like redis://:password@host:6379/0")
        return url

    @property
    def heartbeat(self) -> float:
        """Seconds between renewals. A short lease shortens it, so that a few may be missed."""
        return min(self.heartbeat_seconds, self.lease_seconds / 4)

    @property
    def database(self) -> str:
        if self.database_url:
            return self.database_url.get_secret_value()
        return self._sqlite("plurisk.db")

    @property
    def broker(self) -> str:
        if self.broker_url:
            return self.broker_url.get_secret_value()
        return f"sqla+{self._sqlite('broker.db')}"

    def data_file(self, name: str) -> Path:
        """A file in the embedded service's folder, which only its owner may open."""
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.data_dir.resolve() / name

    def _sqlite(self, name: str) -> str:
        """The folder may have been there, and open to all. SQLite's side files take this file's mode."""
        path = self.data_file(name)
        with suppress(FileExistsError):
            path.touch(0o600, exist_ok=False)
        return f"sqlite:///{quote(str(path))}"
