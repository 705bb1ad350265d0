"""The service's own `STRIDEWATCH_*` variables."""

from pydantic import SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class ServiceSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="STRIDEWATCH_", env_ignore_empty=True)

    database_url: SecretStr | None = None
    admin_token: SecretStr | None = None
