"""`lineside run`, and what systemd runs after it."""

import logging
import os
import signal
from pathlib import Path

import click

from lineside.cli.arguments import config_argument


@click.command()
@config_argument
def run(path: Path) -> None:
    """Run the daemon. SIGHUP reloads the configuration and its models."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until the daemon is up, it would end the process
    from lineside import config
    from lineside.daemon import main

    if "JOURNAL_STREAM" not in os.environ:  # systemd adds the time itself
        logging.basicConfig(format="%(asctime)s %(message)s", force=True)
    main.run(config.load_to_run(path))


@click.command()
@config_argument
def clear_lights(path: Path) -> None:
    """Show "not judging" on the lights and to the PLCs, after the daemon has died."""
    import asyncio

    from lineside import config
    from lineside.daemon.stopping import clear_without_daemon
    from lineside.daemon.systemd import running_copy

    copy = running_copy()
    # The file may have been edited since, so the copy that the daemon ran with comes first.
    last_run = config.parse(copy.read_bytes(), path) if copy and copy.exists() else config.load(path)
    asyncio.run(clear_without_daemon(last_run))
