"""Settings. Each is read from an environment variable: `data_dir` from `PLURISK_DATA_DIR`."""

from pathlib import Path
from typing import Literal

from pydantic import PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from plurisk.core.limits import Limits


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="PLURISK_", env_ignore_empty=True, hide_input_in_errors=True)

    data_dir: Path = Path("plurisk-data")
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    api_key: SecretStr | None = None
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"

    lease_seconds: PositiveFloat = 60
    heartbeat_seconds: PositiveFloat = 10
    max_attempts: PositiveInt = 4
    max_unfinished_jobs: PositiveInt = 100

    concurrency: PositiveInt | None = None
    step_seconds: PositiveFloat = 6 * 3600
    step_memory_bytes: PositiveInt | None = None
    shutdown_seconds: PositiveFloat = 5
    cache_bytes: PositiveInt = 2**29

    @property
    def heartbeat(self) -> float:
        """Seconds between renewals. A short lease shortens it, so that a few may be missed."""
        return min(self.heartbeat_seconds, self.lease_seconds / 4)

    @property
    def database(self) -> str:
        if self.database_url:
            return self.database_url.get_secret_value()
        return f"sqlite:///{self.data_file('plurisk.db')}"

    @property
    def broker(self) -> str:
        if self.broker_url:
            return self.broker_url.get_secret_value()
        return f"sqla+sqlite:///{self.data_file('broker.db')}"

    def data_file(self, name: str) -> Path:
        """A file in the embedded service's folder, which only its owner may open."""
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.data_dir.resolve() / name
