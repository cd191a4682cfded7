"""Who has signed in. Sessions are only in memory, and each request holds its own against the file of accounts."""

import logging
import secrets
from pathlib import Path

from msgspec import Struct

from lineside.config.accounts import Account, Accounts, PinHash, read_accounts
from lineside.core.errors import UserError

log = logging.getLogger(__name__)

LOOKING_S = 16 * 3600  # after the last change; the longest shift with its handover
MAX_OF_ACCOUNT = 20  # sessions; the oldest ends


class AccountsFile:
    """The accounts as they are on the disk at this moment."""

    def __init__(self, path: Path) -> None:
        self._path, self._accounts = path, Accounts()
        self._read_at: tuple[int, ...] | None = None
        self.trouble = ""  # why nobody can sign in

    def current(self) -> Accounts:
        """Return the accounts. There are none while the file is missing or damaged."""
        try:
            status = self._path.stat()
            version: tuple[int, ...] = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        except OSError:
            version = ()
        if version != self._read_at:
            self._read_at = version
            try:
                self._accounts, self.trouble = read_accounts(self._path), ""
            except UserError as error:
                log.error("nobody can sign in: %s", error)
                self._accounts, self.trouble = Accounts(), "The box cannot read its accounts. Its log says why."
        return self._accounts


class SignedInSession(Struct):
    name: str
    pin: PinHash  # that it was opened with
    active_s: float  # when the person signed in, or last made a change


class Sessions:
    """Times are those of the monotonic clock."""

    def __init__(self) -> None:
        self._by_token: dict[str, SignedInSession] = {}  # oldest first

    def open(self, account: Account, now_s: float) -> str:
        """Begin a session, and return its token."""
        self._by_token = {token: own for token, own in self._by_token.items() if now_s < own.active_s + LOOKING_S}
        earlier = [token for token, own in self._by_token.items() if own.name == account.name]
        if len(earlier) >= MAX_OF_ACCOUNT:
            self.close(earlier[0])
        token = secrets.token_urlsafe()
        self._by_token[token] = SignedInSession(account.name, account.pin, now_s)
        return token

    def find(self, token: str, accounts: Accounts, now_s: float) -> tuple[SignedInSession, Account] | None:
        """Return a session with its account as it is now. It ends if that is gone or has another PIN."""
        if not (session := self._by_token.get(token)):
            return None
        account = next((account for account in accounts.accounts if account.name == session.name), None)
        if account and account.pin == session.pin and now_s < session.active_s + LOOKING_S:
            return session, account
        self.close(token)
        return None

    def close(self, token: str) -> None:
        self._by_token.pop(token, None)
