"""Signatures, as the Standard Webhooks specification defines them, so that a receiver can use its libraries."""

import base64
import hmac
import secrets

_PREFIX = "whsec_"


def new_secret(seed: bytes | None = None) -> str:
    return _PREFIX + base64.b64encode(seed or secrets.token_bytes(32)).decode()


def signed_headers(secret: str, message_id: str, timestamp: int, body: bytes) -> dict[str, str]:
    key = base64.b64decode(secret.removeprefix(_PREFIX))
    digest = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(timestamp),
        "webhook-signature": f"v1,{base64.b64encode(digest).decode()}",
    }
