"""The monitor's addresses."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import date
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from ..._base.attempt import AttemptRecord
from ..._base.faults import LedgerError
from ..._display.text import UsageError, printable
from ..._ledger import browsing
from ..._ledger.schema import OUTCOMES
from ..._rules.row import QUEUED, STATES
from ..operating import changes
from ..operating.output import utc
from ..operating.scopes import directory
from . import buttons, links, metrics, pages, tasks, totals, work
from .gate import HEADERS, LoginGate, OwnNames
from .login import Login
from .watching import Watch

_REFRESH_SECONDS = 5
_SORTS: dict[str, tuple[str, browsing.Order, bool]] = {
    "started": ("Last started", "started", False),
    "oldest": ("First started", "started", True),
    "ended": ("Last ended", "ended", False),
    "cost": ("Highest cost", "cost", False),
}


def application(
    watch: Watch, names: Collection[str], login: Login, *, read_only: bool = False
) -> Starlette:
    views = _Views(watch, read_only)
    named = ("task", "output", "diff", "search", "tasks", "attempts", "cost", "health", "metrics")
    routes = [
        Route("/", views.home),
        *(Route(f"/{name}", getattr(views, name)) for name in named),
        Route("/do", views.do, methods=["POST"]),
        Mount("/static", StaticFiles(packages=[(__package__, "static")])),
    ]
    app = Starlette(
        routes=routes,
        middleware=[Middleware(OwnNames, names), Middleware(LoginGate, login)],
        exception_handlers={LedgerError: views.away, HTTPException: views.unknown},
    )
    app.router.redirect_slashes = False  # that would lead out of a browser's own path
    return app


def _one_of(query: Mapping[str, str], name: str, choices: Collection[str], default: str) -> str:
    if (value := query.get(name) or default) != default and value not in choices:
        raise HTTPException(404)
    return value


def _number(query: Mapping[str, str], name: str) -> float:
    try:
        if math.isfinite(value := float(query.get(name, ""))) and abs(value) < 2**62:
            return value
    except ValueError:
        pass
    raise HTTPException(404)


class _Views:
    """Those that read the ledger are not `async`, so that each waits in a thread of its own."""

    def __init__(self, watch: Watch, read_only: bool) -> None:
        self._watch, self._read_only = watch, read_only

    def _page(self, name: str, status: int = 200, **values: Any) -> Response:
        frame = {
            "page": name,
            "query": "",
            "root": "",
            "overview": self._watch.latest,
            "mute": self._failing(),
            "refresh": max(min(self._watch.every, _REFRESH_SECONDS), 1),
            "read_only": self._read_only,
        }
        return HTMLResponse(pages.render(name, **frame | values), status, HEADERS)

    def _failing(self) -> list[str]:
        return [channel.name for channel in self._watch.channels if channel.is_failing]

    async def home(self, _: Request) -> Response:
        return self._page("home", 200 if self._watch.latest.is_read else 503)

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
        printed = work.printed(last, work.LAST_LINES) if last else None
        changed = work.changed(last) if last else None
        return self._page(
            "task", task=task, claims=claims, last=last, printed=printed, changed=changed
        )

    def _attempt(self, request: Request) -> tuple[tasks.Task, AttemptRecord]:
        query, surveyed = request.query_params, (x.health for x in self._watch.latest.scopes)
        with self._watch.open() as store:
            found = tasks.in_full(store, surveyed, query.get("scope", ""), links.key_in(query))
        for claim in found[1] if found else ():
            if found and str(claim.serial) == query.get("attempt"):
                return found[0], claim
        raise HTTPException(404)

    def output(self, request: Request) -> Response:
        if not (printed := work.printed(self._attempt(request)[1])):
            text = "Output is kept for 7 days, on the agent's own machine."
            return self._page("message", 404, heading="That output is not here", text=text)
        return PlainTextResponse("".join(f"{line}\n" for line in printed.lines), headers=HEADERS)

    def diff(self, request: Request) -> Response:
        task, claim = self._attempt(request)
        return self._page("diff", task=task, claim=claim, changed=work.changed(claim))

    def search(self, request: Request) -> Response:
        text = request.query_params.get("q", "").strip()
        with self._watch.open() as store:
            found, has_more = tasks.search(store, directory(store)[1], text)
        return self._page("search", query=text, found=found, has_more=has_more)

    def tasks(self, request: Request) -> Response:
        query = request.query_params
        state = _one_of(query, "state", (QUEUED, *STATES), "failed")
        before = (_number(query, "before"), links.key_in(query)) if "before" in query else None
        with self._watch.open() as store:
            scopes = {scope.id: scope for scope in directory(store)[1]}
            scope = _one_of(query, "scope", scopes, "")
            found = tasks.in_state(
                store, [scopes[scope]] if scope else [*scopes.values()], state, before
            )
        chosen = {"state": state, "scope": scope}
        return self._page("tasks", found=found, scopes=scopes, chosen=chosen, is_first=not before)

    def attempts(self, request: Request) -> Response:
        query = request.query_params
        outcome = _one_of(query, "outcome", (*OUTCOMES, "running"), "")
        sort, day = _one_of(query, "sort", _SORTS, "started"), query.get("day", "")
        after = (_number(query, "after"), int(_number(query, "at"))) if "after" in query else None
        try:
            start, end = totals.bounds(date.fromisoformat(day)) if day else (None, None)
        except (ValueError, OverflowError, OSError):
            raise HTTPException(404) from None
        with self._watch.open() as store:
            scopes = {scope.id: scope for scope in directory(store)[1]}
            scope = _one_of(query, "scope", scopes, "")
            _, order, rising = _SORTS[sort]
            wanted = browsing.Attempts([scope] if scope else [*scopes], start=start, end=end)
            wanted = replace(wanted, order=order, rising=rising)
            if outcome:
                wanted = replace(wanted, outcomes=[None if outcome == "running" else outcome])
            found = tasks.attempts(store, [*scopes.values()], wanted, after)
        return self._page(
            "attempts",
            found=found,
            scopes=scopes,
            chosen={"scope": scope, "outcome": outcome, "day": day, "sort": sort},
            sorts={name: words for name, (words, _, _) in _SORTS.items()},
            wanted=wanted,
            is_first=not after,
        )

    def cost(self, request: Request) -> Response:
        period = _one_of(request.query_params, "period", totals.PERIODS, "week")
        if not (latest := self._watch.latest).is_read:
            raise LedgerError(latest.troubles[0].text)
        with self._watch.open() as store:
            scopes = [one.health.scope for one in latest.scopes]
            found = tasks.dearest(store, scopes, totals.PERIODS[period].seconds)
        return self._page("cost", found=found, period=period)

    def do(self, request: Request) -> Response:
        if self._read_only:
            return PlainTextResponse("This monitor was started with --read-only.", 403, HEADERS)
        try:
            create = changes.needs_a_ledger(*buttons.wanted_by(request.query_params))
            with self._watch.open(to_change=True, create=create) as store:
                said, status = buttons.press(store, request.query_params), 200
        except (UsageError, LedgerError) as error:
            said, status = [str(error)], 409 if isinstance(error, UsageError) else 503
        self._watch.read()
        return PlainTextResponse(printable(" ".join(said)), status, HEADERS)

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
        return JSONResponse(body, 503 if problems else 200, HEADERS)

    async def metrics(self, _: Request) -> Response:
        text = metrics.exposition(self._watch.latest, len(self._failing()))
        return Response(text, headers=HEADERS, media_type=CONTENT_TYPE_LATEST)

    async def away(self, _: Request, error: Exception) -> Response:
        return self._page("message", 503, heading="The ledger cannot be read", text=str(error))

    async def unknown(self, request: Request, error: Exception) -> Response:
        status = error.status_code if isinstance(error, HTTPException) else 404
        text = "The monitor has nothing at this address. It may be mistyped, or out of date."
        root = "../" * (request.scope["path"].count("/") - 1)
        return self._page("message", status, heading="No such page", text=text, root=root)
