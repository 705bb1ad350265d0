"""Reading a form into the schema that the API takes, though it be sent twice or from a stale page."""

import hmac
import json
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from stridewatch.errors import InputError, describe_invalid
from stridewatch_service.errors import Conflict
from stridewatch_service.tokens.models import Token

ModelT = TypeVar("ModelT", bound=BaseModel)


class Stale(Conflict):
    """The form would undo a change that its page did not show."""


def from_form(model: type[ModelT], form: dict[str, str], **given: object) -> ModelT:
    """A blank field is one that was left out. `given` stands in for fields that need more than that."""
    filled = {name: text for name in model.model_fields if (text := form.get(name, "").strip())}
    try:
        return model.model_validate(filled | given)
    except ValidationError as error:
        raise InputError(describe_invalid(error)) from None


def edited(form: dict[str, str], name: str, typed: str, stored: str, words: str = "") -> bool:
    """Whether a field is to be changed. The form's `was_NAME` is what its page showed."""
    shown = form.get(f"was_{name}", stored)
    if typed in (shown, stored):
        return False
    if shown != stored:
        subject = words or f"the {name.replace('_', ' ')}"
        raise Stale(f"{subject} became {stored!r} after this page was loaded; send the form again to overrule that")
    return True


def without_stale(form: dict[str, str]) -> dict[str, str]:
    """What was typed, less the fields that must be shown as they are now."""
    return {name: text for name, text in form.items() if not name.startswith("was_") and f"was_{name}" not in form}


def secret_seed(sender: Token | None, form: dict[str, str]) -> bytes | None:
    """Random bytes that are the same each time that one page's form is sent with the same fields.

    A browser shows only the answer to a second click, so that must hold the first one's secret. The nonce is not kept.
    """
    if sender is None or not form.get("nonce"):
        return None
    return hmac.digest(sender.digest, json.dumps(form, sort_keys=True).encode(), "sha256")
