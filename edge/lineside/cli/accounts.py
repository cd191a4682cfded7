"""`lineside accounts`: who may sign in to the page. The daemon takes up each change at once, with no reload."""

import contextlib
import fcntl
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import click
import msgspec
from msgspec.structs import replace

from lineside import config as configuration
from lineside.cli.arguments import by_option, config_argument, json_option
from lineside.config.accounts import (
    MAX_ACCOUNTS,
    MAX_NAME_CHARS,
    ROLES,
    Account,
    AccountChange,
    Accounts,
    PinHash,
    Role,
    hash_pin,
    name_key,
    read_accounts,
)
from lineside.config.loader import as_written
from lineside.config.web import WebSettings
from lineside.core.errors import UserError
from lineside.core.settings import convert, unknown
from lineside.core.text import printable
from lineside.files.private import write_private

MAX_HISTORY = 5000  # changes; older ones are dropped
# The journal has these names from devices and from systemd, and no person's must read the same.
_RESERVED_FIRST_WORDS = ("plc", "button", "systemctl")

name_argument = click.argument("name")


class _AccountsOnDisk:
    """The file of accounts that a configuration names."""

    def __init__(self, config_path: Path) -> None:
        # Only [web] is checked, so that an account can be removed even while the rest of the file is wrong.
        self._data_dir = configuration.data_dir(config_path)
        table = as_written(config_path.read_bytes()).get("web", {})
        web = convert(table, WebSettings, f"{config_path}: web", config_path.absolute().parent)
        if not web.accounts_file:
            raise UserError(f'{config_path}: first add `accounts_file = "accounts.json"` under [web]')
        self._path = web.accounts_file

    def read(self) -> Accounts:
        return read_accounts(self._path) if self._path.exists() else Accounts()

    def find(self, name: str) -> Account:
        """Return the account of this name. Raises UserError."""
        known = self.read()
        if account := known.find(name):
            return account
        raise unknown(str(self._path), name, [account.name for account in known.accounts], "account")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other commands away, or one that adds an account could bring back one that has just been removed."""
        folder = os.open(self._path.resolve().parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)

    def put(self, name: str, account: Account | None, by: str, what: str) -> None:
        """Store the account of this name, or with None remove it, and say what was done. Call it while `locked`."""
        before = self.read()
        others = [other for other in before.accounts if other.name != name]
        accounts = sorted([*others, account] if account else others, key=lambda one: name_key(one.name))
        if len(accounts) > MAX_ACCOUNTS:
            raise UserError(f"there may be at most {MAX_ACCOUNTS} accounts")
        change = AccountChange(time_s=time.time(), by=printable(by)[:MAX_NAME_CHARS], name=name, what=what)
        after = Accounts(accounts=tuple(accounts), history=(*before.history, change)[-MAX_HISTORY:])
        write_private(self._path, after.encode(), self._data_dir)
        click.echo(f"{printable(name)}: {what}")


def _ask_for_pin() -> PinHash:
    """Take a PIN from the terminal or from standard input. As an argument, other users could read it."""
    if sys.stdin.isatty():
        return hash_pin(click.prompt("PIN", hide_input=True, confirmation_prompt="The same again", err=True))
    return hash_pin(sys.stdin.readline(1000).removeprefix("\ufeff"))


def _checked_name(typed: str) -> str:
    name = " ".join(typed.split())
    if not (name_key(name) and name.isprintable() and len(name) <= MAX_NAME_CHARS):
        raise UserError(f"a name has 1 to {MAX_NAME_CHARS} printable characters")
    if name_key(name).split()[0] in _RESERVED_FIRST_WORDS:
        raise UserError(f"the journal uses names like {name!r} for what is no person; choose another")
    return name


@click.group()
def accounts() -> None:
    """Add, change, list and remove the page's accounts. A PIN is asked for, or read from standard input."""


@accounts.command()
@config_argument
@name_argument
@click.option("--role", type=click.Choice(ROLES), default="operator", show_default=True)
@by_option
def add(path: Path, name: str, role: Role, by: str) -> None:
    """Add an account. NAME is what the journal will call this person."""
    file, name = _AccountsOnDisk(path), _checked_name(name)

    def refuse_if_taken() -> None:
        if taken := file.read().find(name):
            raise UserError(f"there is an account {taken.name!r} already; `lineside accounts change` changes it")

    refuse_if_taken()
    pin = _ask_for_pin()
    with file.locked():
        refuse_if_taken()
        file.put(name, Account(name=name, role=role, pin=pin), by, f"added as an {role}")
        if len(file.read().history) == 1:
            click.echo(f"If the daemon ran before `accounts_file` was set, it needs: lineside reload {path}", err=True)


@accounts.command()
@config_argument
@name_argument
@click.option("--role", type=click.Choice(ROLES))
@click.option("--new-pin", is_flag=True, help="Ask for another PIN. This signs the person out everywhere.")
@by_option
def change(path: Path, name: str, role: Role | None, new_pin: bool, by: str) -> None:
    """Give an account another role or another PIN."""
    if not (role or new_pin):
        raise UserError("say what to change: --role, --new-pin or both")
    file = _AccountsOnDisk(path)
    file.find(name)  # before the PIN is typed in vain
    pin = _ask_for_pin() if new_pin else None
    with file.locked():
        old = file.find(name)
        new = replace(old, role=role or old.role, pin=pin or old.pin)
        what = [f"{old.role} → {new.role}"] if new.role != old.role else []
        if pin:
            what.append("new PIN")
        if what:
            file.put(old.name, new, by, ", ".join(what))
        else:
            click.echo(f"{printable(old.name)} is an {old.role} already")


@accounts.command()
@config_argument
@name_argument
@by_option
def remove(path: Path, name: str, by: str) -> None:
    """Remove an account, which signs the person out everywhere. The journal keeps what they did."""
    file = _AccountsOnDisk(path)
    with file.locked():
        file.put(file.find(name).name, None, by, "removed")


@accounts.command("list")
@config_argument
@click.option("--history", is_flag=True, help="Instead, who added, changed and removed which, and when.")
@json_option
def list_accounts(path: Path, history: bool, as_json: bool) -> None:
    """List the accounts with their roles."""
    known = _AccountsOnDisk(path).read()
    if history:
        for change in known.history:
            when = time.strftime("%Y-%m-%d %H:%M", time.localtime(change.time_s))
            line = f"{when}  {change.name}: {change.what}, by {change.by}"
            click.echo(msgspec.json.encode(change) if as_json else printable(line))
    else:
        for account in known.accounts:
            shown = {"name": account.name, "role": account.role}
            click.echo(msgspec.json.encode(shown) if as_json else printable(f"{account.role:9} {account.name}"))
