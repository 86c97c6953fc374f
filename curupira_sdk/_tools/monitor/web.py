"""The monitor's addresses, and who may ask for them."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from urllib.parse import urlsplit

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import (
    HTMLResponse,
    JSONResponse,
    PlainTextResponse,
    RedirectResponse,
    Response,
)
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from ..._base.faults import LedgerError
from ..._display.text import printable
from ..._ledger import reports
from ..operating.output import utc
from . import links, metrics, pages, tasks
from .login import COOKIE_SECONDS, Login
from .watching import Watch

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_REFRESH_SECONDS = 5
_OPEN_PATHS = ("/health", "/metrics")
_LOG_IN = """\
You are not logged in to this monitor.

Run `curupira-sdk monitor --address` as the monitor's user, and open the address that it prints.
If you come through a tunnel or a proxy, add its `?token=...` to the address that you use.
"""


def application(watch: Watch, names: Collection[str], login: Login) -> Starlette:
    views = _Views(watch)
    routes = [
        Route("/", views.home),
        Route("/task", views.task),
        Route("/output", views.output),
        Route("/search", views.search),
        Route("/health", views.health),
        Route("/metrics", views.metrics),
        Mount("/static", StaticFiles(packages=[(__package__, "static")])),
    ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(_OwnNames, names), Middleware(_LoginGate, login)],
        exception_handlers={LedgerError: views.away},
    )


class _OwnNames:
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


class _LoginGate:
    """The one place where the login is checked. Every path but `_OPEN_PATHS` needs it, and their
    views find the verdict in `request.state.is_logged_in`."""

    def __init__(self, app: ASGIApp, login: Login) -> None:
        self._app, self._login = app, login

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, app = Request(scope), self._app
        request.state.is_logged_in = is_logged_in = self._is_logged_in(request)
        if scope["path"] == "/" and "token" in request.query_params:
            app = self._log_in(request)
        elif not is_logged_in and scope["path"] not in _OPEN_PATHS:
            app = PlainTextResponse(_LOG_IN, 401, _HEADERS | {"WWW-Authenticate": "Bearer"})
        await app(scope, receive, send)

    def _is_logged_in(self, request: Request) -> bool:
        """The cookie only reads: a page on another port of this host can have it sent too."""
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and self._login.is_token(token.strip()):
            return True
        cookie = request.cookies.get(self._login.cookie_name, "")
        return request.method in ("GET", "HEAD") and self._login.is_cookie(cookie)

    def _log_in(self, request: Request) -> Response:
        """Right or wrong, the token leaves the address bar before any page is shown."""
        reply = RedirectResponse("./", 303, _HEADERS)  # relative, for a proxy's prefix
        if self._login.is_token(request.query_params["token"]):
            reply.set_cookie(
                self._login.cookie_name,
                self._login.new_cookie(),
                max_age=COOKIE_SECONDS,
                path=None,  # the browser takes this address's, with that prefix
                secure=request.scope["scheme"] == "https",
                httponly=True,
                samesite="lax",
            )
        return reply


class _Views:
    """Those that read the ledger are not `async`, so that each waits in a thread of its own."""

    def __init__(self, watch: Watch) -> None:
        self._watch = watch

    def _page(self, name: str, status: int = 200, query: str = "", **values: object) -> Response:
        watch = self._watch
        refresh = max(min(watch.every, _REFRESH_SECONDS), 1)
        text = pages.render(name, overview=watch.latest, refresh=refresh, query=query, **values)
        return HTMLResponse(text, status, _HEADERS)

    def _failing(self) -> list[str]:
        return [channel.name for channel in self._watch.channels if channel.is_failing]

    async def home(self, _: Request) -> Response:
        return self._page("home", 200 if self._watch.latest.is_read else 503, mute=self._failing())

    def task(self, request: Request) -> Response:
        scope, key = request.query_params.get("scope", ""), links.key_in(request.query_params)
        surveyed = (one.health for one in self._watch.latest.scopes)
        with self._watch.open() as store:
            found = tasks.in_full(store, surveyed, scope, key)
        if not found:
            text = "The ledger has no such task. It may have been forgotten."
            return self._page("message", 404, heading="No such task", text=text)
        task, claims = found
        last = next((claim for claim in claims if claim.outcome != "vetoed"), None)
        lines = tasks.printed(last, tasks.LAST_LINES) if last else None
        return self._page("task", task=task, claims=claims, last=last, lines=lines)

    def output(self, request: Request) -> Response:
        scope, started = (request.query_params.get(x, "") for x in ("scope", "started"))
        key = links.key_in(request.query_params)
        with self._watch.open() as store:
            claims = reports.last_of_key(store, scope, key, tasks.MOST_ATTEMPTS)
        claim = next((one for one in claims if str(one.started) == started), None)
        if not claim or (lines := tasks.printed(claim)) is None:
            text = "Output is kept for 7 days, on the agent's own machine."
            return self._page("message", 404, heading="That output is not here", text=text)
        return PlainTextResponse("".join(f"{line}\n" for line in lines), headers=_HEADERS)

    def search(self, request: Request) -> Response:
        text, everywhere = request.query_params.get("q", "").strip(), "all" in request.query_params
        with self._watch.open() as store:
            found = tasks.search(store, text, everywhere=everywhere) if text else []
        return self._page("search", query=text, found=found, everywhere=everywhere)

    async def health(self, request: Request) -> Response:
        found = self._watch.latest
        problems = [
            {
                "kind": one.kind,
                "scope": one.scope or None,
                "key": one.key and printable(one.key),
                "since": utc(one.since),
                "text": printable(one.text),
                "command": one.command and printable(one.command),
            }
            for one in found.troubles
        ]
        if not request.state.is_logged_in:
            problems = [{"kind": one["kind"], "since": one["since"]} for one in problems]
        body = {"healthy": not problems, "read_at": utc(found.taken), "problems": problems}
        return JSONResponse(body, 503 if problems else 200, _HEADERS)

    async def metrics(self, _: Request) -> Response:
        text = metrics.exposition(self._watch.latest, len(self._failing()))
        return Response(text, headers=_HEADERS, media_type=CONTENT_TYPE_LATEST)

    async def away(self, _: Request, error: Exception) -> Response:
        return self._page("message", 503, heading="The ledger cannot be read", text=str(error))
