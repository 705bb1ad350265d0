"""The sign-in cookie, and the CSRF tokens that go with it. Both are stateless, so any process can check them."""

import base64
import hashlib
import hmac
import secrets

from fastapi import Request, Response

from stridewatch_service.errors import Forbidden

_SIGN_IN, _VISITOR = "stridewatch", "stridewatch_visitor"
_LIFETIME = 14 * 86_400


def _secure(request: Request) -> bool:
    # Believing a forged header only makes the forger's own cookie stricter.
    return request.url.scheme == "https" or request.headers.get("x-forwarded-proto", "").startswith("https")


def _name(request: Request, name: str) -> str:
    """Browsers let no other host, not even a sibling, set a cookie with this prefix."""
    return f"__Host-{name}" if _secure(request) else name


def _set(request: Request, response: Response, name: str, value: str, lifetime: int | None) -> None:
    response.set_cookie(_name(request, name), value, lifetime, secure=_secure(request), httponly=True, samesite="lax")


def signed_in_secret(request: Request) -> str | None:
    stored = request.cookies.get(_name(request, _SIGN_IN), "")
    try:
        return base64.urlsafe_b64decode(stored + "==").decode() or None
    except ValueError:
        return None


def sign_in(request: Request, response: Response, secret: str) -> None:
    _set(request, response, _SIGN_IN, base64.urlsafe_b64encode(secret.encode()).decode().rstrip("="), _LIFETIME)


def sign_out(request: Request, response: Response) -> None:
    _set(request, response, _SIGN_IN, "", 0)


def visitor_key(request: Request) -> str:
    """What the sign-in form's CSRF token is made from, since there is no sign-in yet."""
    known = request.cookies.get(_name(request, _VISITOR), "")
    return known if known.isascii() and known.isalnum() else secrets.token_hex(16)


def remember_visitor(request: Request, response: Response, key: str) -> None:
    _set(request, response, _VISITOR, key, None)


def csrf_token(key: str) -> str:
    return hmac.new(key.encode(), b"stridewatch form", hashlib.sha256).hexdigest()


def check_csrf(request: Request, key: str, sent: str) -> None:
    own_page = request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
    if not own_page or not hmac.compare_digest(csrf_token(key).encode(), sent.encode(errors="replace")):
        raise Forbidden("this form is stale or came from another site; reload its page and send it again")
