"""Serves the page, and routes its requests.

Data flows one way: `views` make plain data of the daemon's status and the journal, and `static` lays it out.
Commands come back through `telling`.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError

from lineside.config.web import WebSettings
from lineside.core.errors import DeviceError, UserError
from lineside.daemon.box import Box
from lineside.daemon.web import teaching, telling
from lineside.daemon.web.exports import FORMATS, Exports, asked_for
from lineside.daemon.web.guard import Guard, add_headers, report_response
from lineside.daemon.web.metrics import metrics
from lineside.daemon.web.reading import View, ViewThread
from lineside.daemon.web.searching import SearchProcess
from lineside.daemon.web.views import (
    activity,
    curves,
    filters,
    health,
    lists,
    live,
    part,
    rates,
    record,
    reports,
    teaching_curves,
    trends,
)
from lineside.daemon.web.views import teaching as teaching_views
from lineside.daemon.web.views.context import Query, ViewContext
from lineside.daemon.web.views.now import now
from lineside.daemon.web.views.standing import causes_of_older, standing_alarms
from lineside.devices.base import Link

log = logging.getLogger(__name__)

STATIC = Path(__file__).with_name("static")
MAX_REQUEST_BYTES = 16_384
LIVE_S = 0.5  # all pages share a station's panels for at least this long

# Each is served as /api/NAME. To add a view, write its function and list it here.
VIEWS: dict[str, View[object]] = {
    "selection": lambda context, query: {"words": filters.chosen(context, query).words, "formats": FORMATS},
    "record": record.record,
    "suggestions": activity.suggestions,
    "health": health.health,
    "shift": reports.shift_choice,
}
# The same for those whose work grows with the journal. They are made in the search process.
SEARCHES: dict[str, View[object]] = {
    "menus": filters.menus,
    "parts": lists.parts,
    "records": lists.records,
    "alarms": lists.alarms,
    "trends": trends.trends,
    "overlay": curves.overlay,
    "find": part.matches,
    "part": part.part,
    "rates": rates.rates,
    "activity": activity.activity,
    "changes": reports.changes_page,
    "teaching-curves": teaching_curves.stretch,
    "teaching": teaching_views.overview,
}
# Printable pages, each served as /api/report/NAME. They are made there too.
REPORTS: dict[str, View[str]] = {
    "shift": reports.shift_document,
    "part": reports.part_document,
    "changes": reports.changes_document,
    "teaching": teaching_views.report,
}


class _SharedPanels(NamedTuple):
    stored_seq: int
    made_s: float  # by the monotonic clock
    body: bytes


class Server:
    def __init__(self, settings: WebSettings, link: Link, box: Box) -> None:
        self._settings, self._link, self._box = settings, link, box
        self._exports = Exports(box.data_dir, box.name)
        self._searches = SearchProcess(box)
        self._panels: dict[str, _SharedPanels] = {}  # by station
        self._making_panels = asyncio.Lock()

    async def run(self) -> None:
        settings = self._settings
        try:
            self._guard, tls = Guard(settings, self._box), settings.tls()
        except UserError as error:
            raise DeviceError(str(error)) from error
        app = web.Application(middlewares=[self._guard.middleware], client_max_size=MAX_REQUEST_BYTES)
        app.on_response_prepare.extend([add_headers, _keep_browser_from_asking])
        app.add_routes([*self._guard.routes(), *self._routes()])
        logging.getLogger("aiohttp.server").addFilter(_is_ours)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
        self._thread = ViewThread(self._box)
        try:
            await runner.setup()
            await web.TCPSite(runner, settings.host, settings.port, ssl_context=tls).start()
            log.info("the page is at %s", settings.address(runner.addresses[0][1]))
            self._link.up()
            await self._searches.end_whenever_idle()
        finally:
            await runner.cleanup()
            await self._searches.close()
            self._thread.close()

    def _routes(self) -> list[web.AbstractRouteDef]:
        return [
            web.get("/", self._index),
            web.static("/static", STATIC),
            web.get("/metrics", self._metrics),
            web.get("/api/status", self._status),
            web.get("/api/now", self._now),
            web.get("/api/standing", self._standing),
            web.get("/api/live", self._live),
            web.post("/api/tell", self._tell),
            web.post("/api/teach", self._teach),
            web.get("/api/told", self._told),
            web.get("/api/export", self._export, allow_head=False),
            web.get("/api/export-progress", self._export_progress),
            web.get("/api/configuration/{sha256}", self._configuration),
            web.get("/api/report/{report}", self._report),
            web.get("/api/{view}", self._view, allow_head=False),
        ]

    async def _index(self, request: web.Request) -> web.StreamResponse:
        await self._searches.prepare()
        return web.FileResponse(STATIC / "index.html")

    async def _metrics(self, request: web.Request) -> web.Response:
        return web.Response(text=metrics(self._box.status()), headers={"Content-Type": "text/plain; version=0.0.4"})

    async def _status(self, request: web.Request) -> web.Response:
        return _json(self._box.status())

    async def _now(self, request: web.Request) -> web.Response:
        return _json({"line": now(self._box.config(), self._box.status()), "who": self._guard.who(request)})

    async def _standing(self, request: web.Request) -> web.Response:
        query = Query(request.query)
        shown = standing_alarms(self._box.config(), self._box.status(), query)
        if shown.older:
            with contextlib.suppress(UserError):  # a broken journal must not keep alarms from being acknowledged
                shown.causes_of_older = await self._thread.run(causes_of_older, query)
        return _json(shown)

    async def _live(self, request: web.Request) -> web.Response:
        """Answer with a station's panels, which are made once however many pages are open."""
        query = Query(request.query)
        station = query.text("station") or ""
        async with self._making_panels:
            shared, stored_seq = self._panels.get(station), self._box.stored_seq()
            if not shared or (shared.stored_seq != stored_seq and time.monotonic() >= shared.made_s + LIVE_S):
                body = await self._thread.run(_encoded(live.panels), query)
                shared = self._panels[station] = _SharedPanels(stored_seq, time.monotonic(), body)
        return _json({"stored_seq": shared.stored_seq, "panels": msgspec.Raw(shared.body)})

    async def _view(self, request: web.Request) -> web.StreamResponse:
        name = request.match_info["view"]
        if name in SEARCHES:
            return await _send_json(request, await self._searches.run(SEARCHES[name], Query(request.query)))
        if name not in VIEWS:
            raise web.HTTPNotFound
        body = await self._thread.run(_encoded(VIEWS[name]), Query(request.query))
        return web.Response(body=body, content_type="application/json")

    async def _report(self, request: web.Request) -> web.Response:
        if not (report := REPORTS.get(request.match_info["report"])):
            raise web.HTTPNotFound
        try:
            return report_response(b"".join(await self._searches.run(report, Query(request.query))).decode())
        except UserError as error:  # with a report's own headers, or the page's frame could not show the reason
            refusal = report_response(str(error))
            refusal.content_type = "text/plain"
            refusal.set_status(web.HTTPBadRequest.status_code)
            return refusal

    async def _configuration(self, request: web.Request) -> web.Response:
        return web.Response(text=await self._thread.run(_configuration_text, Query(request.match_info)))

    async def _tell(self, request: web.Request) -> web.Response:
        return _json(await telling.tell(request, self._box, self._guard))

    async def _teach(self, request: web.Request) -> web.Response:
        return _json(await teaching.teach(request, self._box, self._guard))

    async def _told(self, request: web.Request) -> web.Response:
        """Answer with what came of the command with this `id`, or with null if it has not been carried out."""
        return _json(await self._box.earlier_answer(request.query.get("id", "")))

    async def _export(self, request: web.Request) -> web.StreamResponse:
        progress = self._exports.begin(request.query.get("id", ""))
        try:
            choice, form = await self._thread.run(asked_for, Query(request.query))
        except UserError as error:
            progress.fail(str(error))
            raise
        return await self._exports.send(request, choice, form, progress)

    async def _export_progress(self, request: web.Request) -> web.Response:
        return _json(self._exports.progress.get(request.query.get("id", "")))


def _encoded(view: View[object]) -> Callable[[ViewContext, Query], bytes]:
    """Return the view with its encoding as JSON, which for a large one is also too slow for the daemon's loop."""
    return lambda context, query: msgspec.json.encode(view(context, query))


def _configuration_text(context: ViewContext, query: Query) -> str:
    try:
        return context.journal.file(query.text("sha256") or "").decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError("that is a model, not a configuration") from error


async def _keep_browser_from_asking(request: web.Request, response: web.StreamResponse) -> None:
    """Let the page's script see a refused password. The browser would hold the answer back, and ask for another."""
    if "WWW-Authenticate" in response.headers and request.headers.get("X-Requested-With") == "lineside":
        response.headers["WWW-Authenticate"] = "Reload"


async def _send_json(request: web.Request, pieces: list[bytes]) -> web.StreamResponse:
    response = web.StreamResponse()
    response.content_type, response.content_length = "application/json", sum(map(len, pieces))
    with contextlib.suppress(ConnectionError):  # the browser has gone on to another view
        await response.prepare(request)
        for piece in pieces:
            await response.write(piece)
    return response


def _json(view: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(view), content_type="application/json")


def _is_ours(entry: logging.LogRecord) -> bool:
    """Whether a log entry is the daemon's own error, and not a client's malformed request or lost connection."""
    return not (entry.exc_info and isinstance(entry.exc_info[1], (HttpProcessingError, ConnectionError)))
