"""`lineside install`: sets the box up to run the daemon under systemd."""

import os
import re
import subprocess
import sys
from pathlib import Path

import click

from lineside.core.errors import UserError
from lineside.core.shipped import shipped
from lineside.files.atomic import write_atomically

_PROGRAM_IN_UNIT = "/opt/lineside/bin/lineside"
_CONFIG = "etc/lineside/lineside.toml"
_PLAIN = re.compile(r"[\w.:-]+", re.ASCII)  # safe inside a udev rule


@click.command()
@click.option("--name", "names", metavar="NAME=PORT", multiple=True, help="Keep this USB port as /dev/lineside/NAME.")
@click.option(
    "--root", type=click.Path(file_okay=False, path_type=Path), help="Only write the files, below this folder."
)
def install(names: tuple[str, ...], root: Path | None) -> None:
    """Install the systemd unit, its user, the udev rules and, if there is none, an example configuration."""
    program = Path(sys.executable).with_name("lineside")
    if root is None:
        if os.geteuid() != 0:
            raise UserError("this writes to /etc: run it with sudo")
        if any(path.is_relative_to(home) for path in (program, Path(sys.base_prefix)) for home in ("/home", "/root")):
            raise UserError(f"the service cannot see home folders, so not {program}: install lineside in /opt/lineside")
    base, folder = root or Path("/"), shipped("systemd")
    quoted = '"' + str(program).replace("%", "%%") + '"'
    unit = (folder / "lineside.service").read_text().replace(_PROGRAM_IN_UNIT, quoted)
    files = {
        "etc/systemd/system/lineside.service": unit,
        "etc/sysusers.d/lineside.conf": (folder / "lineside.sysusers").read_text(),
        "etc/udev/rules.d/90-lineside.rules": (folder / "90-lineside.rules").read_text(),
        **dict(_port_rule(name, base) for name in names),
    }
    if not (base / _CONFIG).exists():
        files[_CONFIG] = (folder / "example.toml").read_text()
    for name, text in files.items():
        (base / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(base / name, text.encode())
        click.echo(f"wrote {base / name}")
    if root is None:
        for command in (
            "systemd-sysusers",
            "udevadm control --reload",
            "udevadm trigger --subsystem-match=tty --subsystem-match=gpio",
            "systemctl daemon-reload",
            "systemctl enable lineside",
        ):
            if subprocess.run(command.split()).returncode:
                raise UserError(f"the files are written, but `{command}` failed")
        click.echo(f"Edit /{_CONFIG}, then: sudo systemctl restart lineside")


def _port_rule(given: str, base: Path) -> tuple[str, str]:
    """Return the path and text of the udev rule for one `--name NAME=PORT`.

    The rule knows the adapter by its serial number. One that has none, such as a CH340, is known by its USB socket.
    """
    name, _, port = given.partition("=")
    if not _PLAIN.fullmatch(name) or not port:
        raise UserError(f"--name {given}: write a name of letters and digits, then the port, as in bore=/dev/ttyUSB0")
    device = (base / "sys/class/tty" / Path(port).resolve().name / "device").resolve()
    interface = next((path for path in (device, *device.parents) if (path / "bInterfaceNumber").exists()), None)
    if not interface:
        raise UserError(f"--name {given}: no USB serial adapter is plugged in as {port}")

    facts = {key: _usb_attribute(interface.parent / key) for key in ("idVendor", "idProduct", "serial")}
    if all(facts.values()):
        tests = [f'ATTRS{{{key}}}=="{value}"' for key, value in facts.items()]
        tests.append(f'ENV{{ID_USB_INTERFACE_NUM}}=="{_usb_attribute(interface / "bInterfaceNumber")}"')
    else:
        tests = [f'KERNELS=="{interface.name}"']
        click.echo(f"{port} has no serial number: keep it in the same USB socket", err=True)
    rule = ", ".join(['SUBSYSTEM=="tty"', *tests, f'SYMLINK+="lineside/{name}"'])
    return f"etc/udev/rules.d/91-lineside-{name}.rules", rule + "\n"


def _usb_attribute(path: Path) -> str:
    """Return what a sysfs file holds, or "" if it is missing or not safe inside a udev rule."""
    text = path.read_text().strip() if path.exists() else ""
    return text if _PLAIN.fullmatch(text) else ""
