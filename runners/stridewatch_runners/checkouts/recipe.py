"""How a repository says that it is set up: `stridewatch.toml`, or `[tool.stridewatch]` in `pyproject.toml`."""

import tomllib
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from stridewatch.errors import InputError, describe_invalid


class Recipe(BaseModel):
    """`setup` fills a virtual environment, which commits with the same `inputs` share. `build` runs for each commit."""

    model_config = ConfigDict(extra="forbid")

    setup: str | None = None
    inputs: list[str] = Field(default_factory=list)
    build: str | None = None
    pythonpath: list[str] = Field(default_factory=list)


def read_recipe(checkout: Path) -> Recipe:
    name = "stridewatch.toml" if (checkout / "stridewatch.toml").exists() else "pyproject.toml"
    if not (checkout / name).exists():
        return Recipe()
    try:
        table = tomllib.loads(within(checkout, name).read_text(encoding="utf-8-sig"))
        return Recipe.model_validate(
            table if name == "stridewatch.toml" else table.get("tool", {}).get("stridewatch", {})
        )
    except ValidationError as error:
        raise InputError(f"{name}: {describe_invalid(error)}") from None
    except (ValueError, AttributeError, IsADirectoryError) as error:
        raise InputError(f"cannot read {name}: {error}") from None


def within(checkout: Path, name: str) -> Path:
    """A path that the repository names. Neither `..` nor a link may lead out of the checkout."""
    path = checkout / name
    if "\x00" in name or ".." in Path(name).parts or not path.resolve().is_relative_to(checkout.resolve()):
        raise InputError(f"{name!r} leads out of the repository")
    return path
