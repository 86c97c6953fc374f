"""Who may ask the monitor for what.

A browser sends a host's cookies to each of its ports. So a browser's cookie is for one path, which
other servers cannot guess, and its pages lie below that. The cookie only reads. A change also needs
a proof that the login leaves in the browser's storage, which no other port shares.
"""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Collection
from contextlib import suppress
from hashlib import sha256
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from . import pages
from .login import COOKIE_SECONDS, Login

_POLICY = "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
HEADERS = {
    "Content-Security-Policy": f"default-src 'self'; {_POLICY}",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_OPEN_PATHS = ("/health", "/metrics")
_LOG_IN = (
    "You are not logged in to this monitor. Run `curupira-sdk monitor --address` as the "
    "monitor's user, and open the address that it prints. If you come through a tunnel or a "
    "proxy, add its `?token=...` to the address that you use."
)
# Takes a browser that has logged in from a plain address to the same page below its own path.
_GO_HOME = (
    "const home = localStorage.getItem('home'), here = location.pathname; "
    "if (home && !here.startsWith(home)) "
    "location.replace(home + here.split('/').pop() + location.search + location.hash);"
)


class OwnNames:
    """Any web page can point a name of its own at this address, and then read what it answers.
    Starlette's guard has a fixed list, which cannot hold the address of each interface."""

    def __init__(self, app: ASGIApp, names: Collection[str]) -> None:
        self._app, self._names = app, {*map(_host_in, names)} - {None}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        host = _host_in(Headers(scope=scope).get("host", ""))
        app = self._app
        if host not in self._names and host != scope["server"][0]:
            text = "The monitor does not answer to this name. Start it with --allow-host NAME.\n"
            app = PlainTextResponse(text, 421)
        await app(scope, receive, send)


def _host_in(address: str) -> str | None:
    with suppress(ValueError):
        return urlsplit(address if "://" in address else f"//{address}").hostname
    return None


class LoginGate:
    """The one place where the login is checked. Every path but `_OPEN_PATHS` needs it, and their
    views find the verdict in `request.state.is_logged_in`."""

    def __init__(self, app: ASGIApp, login: Login) -> None:
        self._app, self._login = app, login

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        home = f"/{self._login.home}"
        if is_at_home := scope["path"].startswith(f"{home}/"):
            scope = {**scope, "path": scope["path"].removeprefix(home)}
        request, app = Request(scope), self._app
        request.state.is_logged_in = is_logged_in = self._is_logged_in(request)
        if scope["path"] == "/" and "token" in request.query_params:
            app = self._log_in(request, is_at_home)
        elif not is_logged_in and scope["path"] not in _OPEN_PATHS:
            app = _refusal(request)
        elif not _only_reads(request) and not _is_from_own_page(request):
            app = PlainTextResponse("Only the monitor's own page may change tasks.", 403, HEADERS)
        await app(scope, receive, send)

    def _is_logged_in(self, request: Request) -> bool:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and self._login.is_token(token.strip()):
            return True
        cookie = request.cookies.get(self._login.cookie_name, "")
        is_proven = _only_reads(request) or self._login.is_proof(request.headers.get("x-proof", ""))
        return is_proven and self._login.is_cookie(cookie)

    def _log_in(self, request: Request, is_at_home: bool) -> Response:
        """Right or wrong, the token leaves the address bar before any page is shown. Addresses
        are relative, for a proxy's prefix. A script's cookie jar visits no other port by chance."""
        login = self._login
        if not login.is_token(request.query_params["token"]):
            return RedirectResponse("./", 303, HEADERS)
        if _is_a_browser(request) and not is_at_home:
            return RedirectResponse(f"./{login.home}/?token={login.token}", 303, HEADERS)
        reply = RedirectResponse(f"./#proof={login.proof}" if is_at_home else "./", 303, HEADERS)
        reply.set_cookie(
            login.cookie_name,
            login.new_cookie(),
            max_age=COOKIE_SECONDS,
            path=None,  # the client takes this address's, with that prefix
            secure=request.scope["scheme"] == "https",
            httponly=True,
            samesite="lax",
        )
        return reply


def _only_reads(request: Request) -> bool:
    return request.method in ("GET", "HEAD")


def _is_a_browser(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def _is_from_own_page(request: Request) -> bool:
    """Over HTTPS and on localhost a browser says so itself, whatever a proxy does to `Host`."""
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    return request.headers.get("origin", "").partition("://")[2] == request.headers.get("host")


def _refusal(request: Request) -> Response:
    headers = HEADERS | {"WWW-Authenticate": "Bearer"}
    if not _is_a_browser(request):
        return PlainTextResponse(f"{_LOG_IN}\n", 401, headers)
    script = b64encode(sha256(_GO_HOME.encode()).digest()).decode()
    policy = f"default-src 'none'; script-src 'sha256-{script}'; style-src 'unsafe-inline'"
    text = pages.render("login", text=_LOG_IN, script=_GO_HOME)
    return HTMLResponse(text, 401, headers | {"Content-Security-Policy": f"{policy}; {_POLICY}"})
