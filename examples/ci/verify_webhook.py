"""Check that a request came from Stridewatch, with the standard library alone."""

import base64
import hmac
import time

TOLERANCE = 300  # seconds


def is_genuine(secret, headers, body):
    """`secret` is what `stridewatch webhook add` printed, and `body` is the request's bytes as they came."""
    timestamp = headers.get("webhook-timestamp", "")
    if not timestamp.isdecimal() or abs(time.time() - float(timestamp)) > TOLERANCE:
        return False
    signed = f"{headers.get('webhook-id', '')}.{timestamp}.".encode() + body
    digest = hmac.digest(base64.b64decode(secret.removeprefix("whsec_")), signed, "sha256")
    expected = b"v1," + base64.b64encode(digest)
    return any(hmac.compare_digest(expected, one.encode()) for one in headers.get("webhook-signature", "").split())
