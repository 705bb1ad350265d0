"""Reading JSON that holds cases.

Each run of a suite, and each verdict on it, repeats the same cases. Checking one and working out its id costs more
than all the rest of a result, so the cases that were seen last are kept, and shared.
"""

from functools import lru_cache
from typing import Any

import msgspec

from stridewatch.schema.case import Case
from stridewatch.schema.run import Result

_LONGEST_KEPT = 400
_parse_kept = lru_cache(maxsize=20_000)(Case.model_validate_json)  # about 30 MB
_OBJECT = msgspec.json.Decoder(dict[str, Any])


def shared_case(fields: object) -> Case:
    """The case with these fields, which must not be changed."""
    spelled = msgspec.json.encode(fields)
    return _parse_kept(spelled) if len(spelled) <= _LONGEST_KEPT else Case.model_validate_json(spelled)


def case_hook(_: type, fields: object) -> Case:
    """For a msgspec decoder whose only foreign type is `Case`."""
    return shared_case(fields)


def parse_result(spelled: msgspec.Raw) -> Result:
    """Does what `Result.model_validate_json` does, which has the last word on anything that looks wrong."""
    try:
        fields = _OBJECT.decode(spelled)
        fields["case"] = shared_case(fields["case"])
        return Result.model_validate(fields)
    except (msgspec.DecodeError, ValueError, KeyError, RecursionError):
        return Result.model_validate_json(bytes(spelled))
