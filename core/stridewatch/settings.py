"""The `STRIDEWATCH_*` variables that every client of the service reads."""

from pydantic import SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

DEFAULT_PORT = 8470


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="STRIDEWATCH_", env_ignore_empty=True)

    url: str = f"http://127.0.0.1:{DEFAULT_PORT}"
    token: SecretStr | None = None
    project: str | None = None
