"""How a checkout says that it is set up."""

from pathlib import Path

from stridewatch.errors import InputError
from stridewatch.repository_settings import OWN_FILE, SHARED_FILE, RepositorySettings, read_settings, settings_file


def read_recipe(checkout: Path) -> RepositorySettings:
    within(checkout, OWN_FILE if (checkout / OWN_FILE).exists() else SHARED_FILE)
    return read_settings(settings_file(checkout))


def within(checkout: Path, name: str) -> Path:
    """A path that the repository names. Neither `..` nor a link may lead out of the checkout."""
    path = checkout / name
    if "\x00" in name or ".." in Path(name).parts or not path.resolve().is_relative_to(checkout.resolve()):
        raise InputError(f"{name!r} leads out of the repository")
    return path
