"""Reading a form into the schema that the API takes."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from stridewatch.errors import InputError, describe_invalid

ModelT = TypeVar("ModelT", bound=BaseModel)


def from_form(model: type[ModelT], form: dict[str, str], **given: object) -> ModelT:
    """A blank field is one that was left out. `given` stands in for fields that need more than that."""
    filled = {name: text for name in model.model_fields if (text := form.get(name, "").strip())}
    try:
        return model.model_validate(filled | given)
    except ValidationError as error:
        raise InputError(describe_invalid(error)) from None
