"""The service's own `STRIDEWATCH_*` variables."""

from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Annotated

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from stridewatch.errors import InputError
from stridewatch.schema.project import WebUrl

Network = IPv4Network | IPv6Network


class ServiceSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="STRIDEWATCH_", env_ignore_empty=True)

    database_url: SecretStr | None = None
    admin_token: SecretStr | None = None
    public_url: WebUrl | None = None
    webhook_allowed_networks: Annotated[tuple[Network, ...], NoDecode] = ()
    webhook_timeout: Annotated[float, Field(gt=0, le=60)] = 10

    @field_validator("webhook_allowed_networks", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        return tuple(map(ip_network, value.replace(",", " ").split())) if isinstance(value, str) else value


def service_settings() -> ServiceSettings:
    try:
        return ServiceSettings()
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ")
        raise InputError(f"cannot use STRIDEWATCH_{str(first['loc'][0]).upper()}: {reason}") from None
