"""Who may look at the page, and who may change what.

    guard = Guard(settings, box)                                  # raises UserError
    app = web.Application(middlewares=[guard.middleware])
    app.on_response_prepare.append(add_headers)
    app.add_routes(guard.routes())                                # before any route such as /api/{view}

    command = await guard.authorise(request, station, command)    # in every handler that carries out a command
    by = guard.require(request, "teach", typed_name)              # for a change that is no `Command`

    GET  /api/session                  gives `Who`
    POST /api/sign-in {name, pin}      gives `Who`, and sets a cookie
    POST /api/sign-out {}              gives `Who`

A refusal has its reason as plain text, for people. Its status says what the page should do:

    401 with WWW-Authenticate    the page's password is missing or wrong: loading the page again asks for it
    401 without                  ask for a name and a PIN, and send the request again
    403                          this role, site or host name may not
    429                          too many wrong tries: Retry-After has the seconds to wait
"""

import asyncio
import hashlib
import hmac
import logging
import math
import socket
import time
from typing import Annotated, TypeVar

import msgspec
from aiohttp import BasicAuth, web
from aiohttp.typedefs import Handler
from msgspec import Meta, Struct
from msgspec.structs import replace

from lineside.config.accounts import NO_PIN, Account, Role, name_key
from lineside.config.services import is_loopback
from lineside.config.web import WebSettings
from lineside.core.errors import UserError
from lineside.core.events import Command, Decision
from lineside.core.text import printable
from lineside.daemon.box import Box
from lineside.daemon.web.guessing import MAX_COUNTED, OWN_SCREEN, Guesses
from lineside.daemon.web.roles import LEAST_ROLE, action_of, actions_of
from lineside.daemon.web.scrapping import scrapped_by
from lineside.daemon.web.sessions import AccountsFile, Sessions, SignedInSession

log = logging.getLogger(__name__)

AnyCommand = TypeVar("AnyCommand", bound=Command)

MAX_STRANGERS_WAITING = 4  # for their PINs to be hashed, since the line's own people queue behind them
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_POLICY_OF_A_REPORT = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'self'; base-uri 'none'"
_NEEDED_TO_SIGN_IN = ("/", "/api/session", "/api/sign-in", "/api/sign-out")  # and the files in /static
_READING_METHODS = ("GET", "HEAD")


class Who(Struct, frozen=True, kw_only=True):
    """Who a request is from, and what the page should offer them."""

    has_accounts: bool  # if not, anybody may do anything, under a name that they type
    name: str = ""  # empty while nobody is signed in
    role: Role | None = None
    may: list[str] = []  # the actions of roles.py
    may_look: bool = True  # if not, the page can show nothing until somebody signs in
    signs_out_in_s: float | None = None  # unless a change is made before then
    names: list[str] = []  # of all accounts, as buttons; only for those who may look
    trouble: str = ""  # why nobody can sign in


class _SignIn(Struct):
    name: Annotated[str, Meta(max_length=500)]
    pin: Annotated[str, Meta(max_length=500)]


class Guard:
    def __init__(self, settings: WebSettings, box: Box) -> None:
        self._settings, self._box, self._password = settings, box, settings.password()
        own_name = socket.gethostname()
        self._host_names = {name.lower() for name in (settings.host, own_name, f"{own_name}.local", *settings.names)}
        self._file = AccountsFile(settings.accounts_file) if settings.accounts_file else None
        self._sessions, self._pin_guesses, self._password_guesses = Sessions(), Guesses(), Guesses()
        self._refused_passwords: dict[str, bytes] = {}  # the digest of each client's latest
        self._hashing, self._strangers_waiting = asyncio.Lock(), 0

    # Every request.

    @web.middleware
    async def middleware(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Refuse what nobody, or this person, may ask. A handler's UserError becomes a 400."""
        # Any other name may be a stranger's that has been pointed at this address.
        host = _host_name(request.host)
        if not (is_loopback(host) or host in self._host_names or host == request.get_extra_info("sockname", [""])[0]):
            raise web.HTTPForbidden(text="This host name is not known. Add it to `names` under [web].")
        is_change = request.method not in _READING_METHODS
        if (is_change or request.path.startswith("/api/")) and _is_cross_site(request):
            raise web.HTTPForbidden(text="Requests from other sites are refused.")
        if self._password:
            self._check_password(request, self._password)
        # A form cannot send JSON, and another site's script would need a permission that is never given.
        if is_change and request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType(text="Send application/json.")
        if self._file and request.path not in _NEEDED_TO_SIGN_IN:
            if is_change:
                self._signed_in(request)
            elif not (request.path.startswith("/static/") or self._may_look(request)):
                raise web.HTTPUnauthorized(text="Sign in to see this.")
        try:
            return await handler(request)
        except UserError as error:
            raise web.HTTPBadRequest(text=str(error)) from error

    def _check_password(self, request: web.Request, password: str) -> None:
        if given := _given_password(request):
            client, now_s, digest = _client(request), time.monotonic(), _digest(given)
            # A page that was open when the password changed keeps sending the old one, which is only one guess.
            if digest != self._refused_passwords.get(client):
                # All share the password, so each client is its own account here, and none can keep another out.
                _refuse_if_waiting(self._password_guesses.wait_s(client, client, now_s))
                if hmac.compare_digest(digest, _digest(password)):
                    return
                self._password_guesses.count_try(client, client, now_s)
                if len(self._refused_passwords) >= MAX_COUNTED:
                    self._refused_passwords.clear()
                self._refused_passwords[client] = digest
        raise web.HTTPUnauthorized(
            text="The page's password is missing or wrong.",
            headers={"WWW-Authenticate": 'Basic realm="lineside", charset="UTF-8"'},
        )

    def _may_look(self, request: web.Request) -> bool:
        """Whether a request that has passed the password, if there is one, may see the line's data."""
        return bool(self._password or _client(request) == OWN_SCREEN or self._session(_token(request)))

    # Changes.

    async def authorise(self, request: web.Request, station: str, command: AnyCommand) -> AnyCommand:
        """Return the command as it is to be journalled, under the account's name. Raises 401 or 403."""
        by = self.require(request, action_of(command), command.by)
        if self._file and isinstance(command, Decision) and "released" not in self.who(request).may:
            for other in await scrapped_by(self._box, station, command) - {by}:
                raise web.HTTPForbidden(text=f"{other} has scrapped this part. Only an engineer may change that.")
        return replace(command, by=by)

    def require(self, request: web.Request, action: str, typed_name: str) -> str:
        """Return the name to journal for one of the actions in roles.py. Raises 401 or 403."""
        if not self._file:
            return typed_name
        session, account = self._signed_in(request)
        if action not in LEAST_ROLE:
            raise web.HTTPForbidden(text=f"No role may do this: {action}.")
        if action not in actions_of(account.role):
            raise web.HTTPForbidden(text=f"Only an {LEAST_ROLE[action]} may do this. {account.name} is not one.")
        session.active_s = time.monotonic()
        return account.name

    def _signed_in(self, request: web.Request) -> tuple[SignedInSession, Account]:
        found = self._session(_token(request))
        if not found or self._seconds_left(found[0]) <= 0:
            raise web.HTTPUnauthorized(text="Sign in to do this.")
        return found

    def _session(self, token: str) -> tuple[SignedInSession, Account] | None:
        return self._sessions.find(token, self._file.current(), time.monotonic()) if self._file else None

    def _seconds_left(self, session: SignedInSession) -> float:
        """Return for how much longer a session may make changes. After that it may only look."""
        return session.active_s + self._settings.sign_out_after_s - time.monotonic()

    # Signing in and out.

    def who(self, request: web.Request) -> Who:
        """Return who this request is from."""
        return self._who(_token(request), self._may_look(request))

    def _who(self, token: str, may_look: bool) -> Who:
        if not self._file:
            return Who(has_accounts=False, may=list(LEAST_ROLE))
        accounts = self._file.current().accounts
        names = sorted((account.name for account in accounts), key=name_key) if may_look else []
        nobody = Who(has_accounts=True, may_look=may_look, names=names, trouble=self._file.trouble)
        found = self._session(token)
        if not found or (left_s := self._seconds_left(found[0])) <= 0:
            return nobody
        account = found[1]
        return replace(
            nobody, name=account.name, role=account.role, may=actions_of(account.role), signs_out_in_s=left_s
        )

    def routes(self) -> list[web.RouteDef]:
        """Return the routes for signing in and out."""
        return [
            web.get("/api/session", self._show_session),
            web.post("/api/sign-in", self._sign_in),
            web.post("/api/sign-out", self._sign_out),
        ]

    async def _show_session(self, request: web.Request) -> web.Response:
        return _as_json(self.who(request))

    async def _sign_in(self, request: web.Request) -> web.Response:
        if not self._file:
            raise UserError("This box has no accounts.")
        try:
            given = msgspec.json.decode(await request.read(), type=_SignIn)
        except (msgspec.DecodeError, UnicodeError, RecursionError):  # their messages may quote the PIN
            raise UserError("Send `name` and `pin`, both as text.") from None
        account = self._file.current().find(given.name)
        if self._file.trouble:
            raise web.HTTPServiceUnavailable(text=self._file.trouble)
        client = _client(request)
        is_right = await self._try_pin(client, given, account)
        if not (account and is_right):
            # A name that is no account's may be a PIN in the wrong field, and so stays out of the log.
            log.warning("a sign-in as %s from %s failed", printable(account.name) if account else "nobody", client)
            raise web.HTTPUnauthorized(text="The name or the PIN is wrong.")
        log.info("%s has signed in from %s", printable(account.name), client)
        self._sessions.close(_token(request))
        token = self._sessions.open(account, time.monotonic())
        response = _as_json(self._who(token, may_look=True))
        response.set_cookie(_cookie_name(request), token, httponly=True, samesite="Strict", secure=request.secure)
        return response

    async def _try_pin(self, client: str, given: _SignIn, account: Account | None) -> bool:
        """Return whether the PIN is the account's. Raises 429 if this client must wait."""
        guesses, name = self._pin_guesses, name_key(given.name)
        _refuse_if_waiting(guesses.wait_s(client, name, time.monotonic()))
        strangers = 0 if guesses.is_familiar(client) else 1
        if self._strangers_waiting + strangers > MAX_STRANGERS_WAITING:
            _refuse_if_waiting(1)
        guesses.count_try(client, name, time.monotonic())
        self._strangers_waiting += strangers
        try:
            async with self._hashing:  # one at a time, since each takes 8 MB
                is_right = await asyncio.to_thread((account.pin if account else NO_PIN).matches, given.pin)
        finally:
            self._strangers_waiting -= strangers
        if is_right:
            guesses.forgive(client, name)
        return is_right

    async def _sign_out(self, request: web.Request) -> web.Response:
        self._sessions.close(_token(request))
        response = _as_json(self.who(request))
        response.del_cookie(_cookie_name(request))
        return response


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    """Give a response the headers that keep other sites from using it."""
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)


def report_response(document: str) -> web.Response:
    """Return a printable page as a response. It brings its own styles, and may run no script."""
    headers = {"Content-Security-Policy": _POLICY_OF_A_REPORT}
    return web.Response(text=document, content_type="text/html", headers=headers)


def _as_json(who: Who) -> web.Response:
    return web.Response(body=msgspec.json.encode(who), content_type="application/json")


def _refuse_if_waiting(wait_s: float) -> None:
    if seconds := math.ceil(wait_s):
        text = f"Too many wrong tries. Try again in {seconds} s."
        raise web.HTTPTooManyRequests(text=text, headers={"Retry-After": str(seconds)})


def _client(request: web.Request) -> str:
    """Return OWN_SCREEN for a browser on the box, and otherwise the client's address.

    A proxy on the box connects from loopback too, but passes on its client's host name, or says that it forwards.
    """
    address = request.remote or ""
    is_forwarded = "Forwarded" in request.headers or "X-Forwarded-For" in request.headers
    return (
        OWN_SCREEN if is_loopback(address) and is_loopback(_host_name(request.host)) and not is_forwarded else address
    )


def _cookie_name(request: web.Request) -> str:
    """Return a name with the port in it, since a browser sends a host's cookies to all of its ports."""
    return f"lineside-{request.get_extra_info('sockname', ['', 0])[1]}"


def _token(request: web.Request) -> str:
    return request.cookies.get(_cookie_name(request), "")


def _host_name(header: str) -> str:
    return (header[1:].partition("]")[0] if header.startswith("[") else header.partition(":")[0]).lower()


def _given_password(request: web.Request) -> str:
    try:
        return str(BasicAuth.decode(request.headers.get("Authorization", ""), "utf-8").password)
    except ValueError:
        return ""


def _digest(password: str) -> bytes:
    return hashlib.sha256(password.encode()).digest()


def _is_cross_site(request: web.Request) -> bool:
    origin = request.headers.get("Origin")
    if origin is not None and origin.partition("://")[2].lower() != request.host.lower():
        return True
    return request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none")
