"""Signing in with a token, and out."""

from fastapi import APIRouter, Request, Response

from stridewatch_dashboards.web import cookies
from stridewatch_dashboards.web.responses import own_path, see_other, sign_in_form
from stridewatch_dashboards.web.visits import Anyone, Fields
from stridewatch_service.errors import Unauthenticated
from stridewatch_service.tokens.access import authenticate
from stridewatch_service.web.dependencies import SessionDep

router = APIRouter()


@router.get("/login")
def show_form(request: Request, next: str = "/") -> Response:
    """With `#token=TOKEN` the page's script sends the form. A fragment reaches no log and no Referer."""
    return sign_in_form(request, next)


@router.post("/login")
def sign_in(form: Fields, session: SessionDep, request: Request) -> Response:
    cookies.check_csrf(request, cookies.visitor_key(request), form.get("csrf", ""))
    secret, back = form.get("token", "").strip(), own_path(form.get("next", "/"))
    try:
        authenticate(session, request, secret)
    except Unauthenticated as refusal:
        return sign_in_form(request, back, refusal.status, str(refusal))
    response = see_other(back)
    cookies.sign_in(request, response, secret)
    return response


@router.post("/logout")
def sign_out(viewer: Anyone) -> Response:
    response = see_other("/login")
    if viewer.csrf:  # another site's form comes with no cookie, and must not end the sign-in
        cookies.sign_out(viewer.request, response)
    return response
