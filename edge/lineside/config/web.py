"""The `[web]` table."""

import ssl
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from lineside.config.accounts import read_accounts
from lineside.config.services import ServiceSettings, is_loopback
from lineside.core.errors import UserError
from lineside.core.settings import Seconds

MIN_PASSWORD = 12  # characters


class WebSettings(ServiceSettings, frozen=True, kw_only=True):
    """Where the page is served, and who may use it.

    Secrets are in files of their own, since the journal keeps a copy of the configuration.
    """

    host: Annotated[str, Meta(min_length=1)] = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 8080  # 0 for any that is free
    names: tuple[str, ...] = ()  # by which browsers may call the box, besides its address and its host name
    password_file: Path | None = None
    accounts_file: Path | None = None
    sign_out_after_s: Seconds = 300  # without a change, so that the next person at the screen is not taken for this one
    cert_file: Path | None = None
    key_file: Path | None = None

    def __post_init__(self) -> None:
        if not is_loopback(self.host) and not (self.password_file or self.accounts_file):
            raise ValueError(
                f"to listen on {self.host} the page needs a credential: set `password_file` or `accounts_file`"
            )
        if self.key_file and not self.cert_file:
            raise ValueError("`key_file` needs `cert_file`")

    def password(self) -> str | None:
        """Read the page's password. Raises UserError."""
        if not self.password_file:
            return None
        try:
            password = self.password_file.read_text("utf-8-sig").strip()
        except OSError as error:
            raise UserError(f"web.password_file: cannot read {self.password_file}: {error.strerror}") from error
        except UnicodeError:  # its message would quote some of the password
            raise UserError(f"web.password_file: save {self.password_file} as UTF-8") from None
        if len(password) < MIN_PASSWORD:
            raise UserError(f"web.password_file: {self.password_file} must hold at least {MIN_PASSWORD} characters")
        return password

    def tls(self) -> ssl.SSLContext | None:
        """Read the certificate and its key. Raises UserError."""
        if not self.cert_file:
            return None
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(self.cert_file, self.key_file, password="")
        except OSError as error:
            raise UserError(
                f"web.cert_file: cannot use {self.cert_file} and its key: {error}. `lineside certificate` makes both"
            ) from error
        return context

    def credential_files(self) -> list[Path | None]:
        return [self.password_file, self.cert_file, self.key_file]  # the accounts are taken up without a reload

    def address(self, port: int) -> str:
        """Return the page's address, for a browser."""
        scheme = "https" if self.cert_file else "http"
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{scheme}://{host}:{port}/"

    def describe(self, box: str) -> str:
        facts = [
            f"listens on {self.address(self.port)}",
            "with a password" if self.password() else "without a password",
        ]
        if self.accounts_file:
            count = len(read_accounts(self.accounts_file).accounts)
            facts.append("with 1 account" if count == 1 else f"with {count} accounts")
        if not self.tls() and not is_loopback(self.host):
            if not self.secrets_in_the_clear:
                raise UserError(
                    f"web: on {self.host}, passwords and PINs would cross the network in the clear. Run `lineside"
                    " certificate` to serve HTTPS, or set `secrets_in_the_clear = true` under [web]"
                )
            facts.append("with secrets in the clear")
        return ", ".join(facts)
