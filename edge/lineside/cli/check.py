"""`lineside check`: validates a configuration, and says in words what it will do."""

from collections.abc import Iterator
from pathlib import Path

import click

from lineside import config as configuration
from lineside.cli.arguments import config_argument
from lineside.cli.part_rules import describe_parts
from lineside.config import Config
from lineside.config.line import Line
from lineside.core.text import printable
from lineside.devices.base import device_address
from lineside.station import Models, Station, model_name
from lineside.station.checking import StationCheck


@click.command()
@config_argument
def check(path: Path) -> None:
    """Validate a configuration and load its models. No device is opened."""
    line = Line(configuration.load_to_run(path))
    config = line.config
    lines = [f"{path}: valid (SHA-256 {config.sha256[:12]}) for box {config.box}", f"journal in {config.data_dir}"]
    lines += [f"{name}: {service.describe(config.box)}" for name, service in config.services.items()]
    for name, settings in config.devices().items():
        where = device_address(settings)
        text = f"{name}: {settings.kind} at {where}" if where else f"{name}: {settings.kind}"
        if not config.station_of(name):
            text += "; in no station, so only recorded" if name in config.sources else "; in no station"
        lines.append(text)
    for name in config.stations:
        lines += [
            "",
            f"station {name}",
            *(f"  {text}" for text in _describe_station(line.stations[name], config, line.models)),
        ]
    click.echo("\n".join(map(printable, lines)))


def _describe_station(station: Station, config: Config, models: Models) -> Iterator[str]:
    """Describe a station: its checks, their false alarms together, what a part needs, and its light."""
    for running in station.checks.all:
        yield from _describe_check(running, models)
    budgets = [
        budget for running in station.checks.all if not running.config.is_in_shadow() and (budget := running.budget())
    ]
    if budgets:
        yield f"false alarms in all: 1 in {1 / sum(1 / budget for budget in budgets):,.0f} records"
    yield from describe_parts(station)
    if not (light := station.config.light):
        yield "no light"
    elif config.lights[light].has_timer():
        yield f"light {light} has its own timer: green goes out even if the box dies or the cable is cut"
    else:
        yield f"light {light} has no timer: a stopped daemon clears it, but a dead box or cut cable can leave it green"


def _describe_check(running: StationCheck, models: Models) -> Iterator[str]:
    """Describe one check, and below it each of its models."""
    facts = ["shadow"] if running.config.is_in_shadow() else []
    if budget := running.budget():
        facts.append(f"1 false alarm in {budget:,.0f} records")
    if not any(settings.complete() for settings in running.config.variants()):
        facts.append("no model yet, so it only records")
    if running.config.programs:
        facts.append(f"own settings for program {', '.join(running.config.programs)}")
    if positions := dict.fromkeys(position for _, position in running.config.positions):
        facts.append(f"own settings for position {', '.join(positions)}")
    yield ": ".join(filter(None, [running.name, "; ".join(facts)]))
    for name in dict.fromkeys(filter(None, map(model_name, running.config.variants()))):
        card = models[name].card
        programs = f"program {', '.join(card.programs)}" if any(card.programs) else "any program"
        data = f"{card.data} (simulated)" if card.simulated and "simulat" not in card.data else card.data
        yield f"  model {name} ({models[name].sha256[:12]}) for {programs}, trained on {data}"
        for program, own in card.programs.items():
            if own.fitness and not own.fitness.fit_to_use:
                which = f"program {program}" if program else "it"
                yield f"  training found {which} not fit to use: {own.fitness.why}"
