"""All the stations of one configuration, with their models."""

import functools
from collections.abc import Callable

import msgspec

from lineside.checks.model import Model
from lineside.config import Config, with_taught
from lineside.config.model_files import read_model
from lineside.config.taught_file import model_path
from lineside.core.errors import UserError
from lineside.core.packing import pack_numpy, unpack_samples
from lineside.core.shipped import shipped
from lineside.station import format_1
from lineside.station.checking import SHIPPED, model_name
from lineside.station.setup import StationConfig
from lineside.station.state import StationState
from lineside.station.station import Station

STATE_VERSION = 2
States = dict[str, StationState]  # by station


def _decode(state: bytes) -> States:
    """Read a checkpoint's state. Journal format 1 has a bare table of stations, and later ones a version before it."""
    try:
        found = msgspec.msgpack.decode(
            state, type=tuple[int, States] | dict[str, format_1.StationState1], dec_hook=unpack_samples
        )
    except msgspec.DecodeError as error:
        raise UserError(f"a checkpoint in the journal is damaged: {error}") from error
    if isinstance(found, dict):
        return {name: format_1.upgraded(old) for name, old in found.items()}
    return found[1]


def configured_model(config: Config, name: str) -> Model:
    """Read the model that a configuration names: a taught or a shipped one, or a file beside the configuration."""
    for taught in config.taught:
        if taught.name() == name:
            return read_model(model_path(config.data_dir, taught.sha256))
    if name.startswith(SHIPPED):
        return read_model(shipped("exported_models") / name.removeprefix(SHIPPED))
    return read_model(config.path.parent / name)


class Line:
    """Builds a configuration's stations, and saves and restores their state.

    The sources that are in no station go to a station named "", which only records them.
    """

    def __init__(self, config: Config, find_model: Callable[[str], Model] | None = None) -> None:
        """Load the models and build the stations. `find_model`, if given, is asked in place of the model files."""
        self.config = config
        self.models: dict[str, Model] = {}
        find_model = find_model or functools.partial(configured_model, config)
        try:
            for station in config.stations.values():
                for check in station.checks:
                    for name in filter(None, map(model_name, check.variants())):
                        self.models[name] = self.models.get(name) or find_model(name)
                        if (kind := self.models[name].card.kind) != check.default.kind:
                            raise UserError(f"{check.name}: {name} is a {kind} model, not a {check.default.kind} model")
            self.stations = {name: Station(own, self.models, config.sha256) for name, own in config.stations.items()}
        except UserError as error:
            raise UserError(f"{config.path}: {error}") from error
        loose = tuple(source for source in config.sources if not config.station_of(source))
        self.stations[""] = Station(StationConfig(sources=loose, latch=False), {}, config.sha256)

    def state(self) -> bytes:
        """Return the stations' state for a checkpoint, which every later lineside must be able to read."""
        states = {name: station.state() for name, station in self.stations.items()}
        return msgspec.msgpack.encode((STATE_VERSION, states), enc_hook=pack_numpy)

    def restore(self, state: bytes) -> None:
        """Carry on from a saved state, perhaps another configuration's.

        A station that was renamed is known by its devices, and a check by what it reads.
        """
        before = _decode(state)
        heirs = self._heirs(before)
        learned = {(heirs[name], check): own for name, old in before.items() for check, own in old.checks.items()}
        checks = {(name, check.name): check for name, new in self.stations.items() for check in new.checks.all}
        orphans = {own.subject: own for key, own in learned.items() if key not in checks}
        for key, check in checks.items():
            if own := learned.get(key) or orphans.get(check.subject):
                check.restore(own)
        for name, station in self.stations.items():
            ancestors = [old for old, heir in heirs.items() if heir == name]
            if ancestors:
                station.restore(before[ancestors[0]])
            for merged in ancestors[1:]:
                station.adopt_alarms(before[merged])
        # While a configuration had no station, its alarms were kept here. Now they have a lamp again.
        if first := next(iter(self.config.stations), None):
            self.stations[first].adopt_alarms(self.stations[""].give_up_latched_alarms())

    def heirs(self, state: bytes) -> dict[str, str]:
        """Return, for each station in that state, its name now."""
        return self._heirs(_decode(state))

    def _heirs(self, before: States) -> dict[str, str]:
        """Return the station that takes over from each earlier one, so that no alarm is lost when stations change.

        That is the one with the same name, or else one with one of its devices, or else a new one, or else the first.
        """
        heirs = {name: name for name in before if name in self.stations}
        for name, old in before.items():
            if heir := next(filter(None, map(self.config.station_of, old.devices)), ""):
                heirs.setdefault(name, heir)
        for name in before:
            without_past = [new for new in self.config.stations if new not in heirs.values()]
            heirs.setdefault(name, next(iter([*without_past, *self.config.stations]), ""))
        return heirs


def retaught(line: Line) -> Line:
    """Return new stations with what is taught now. The configuration and its own models stay as `line` has them."""
    config = with_taught(line.config)
    changed = {model.name() for model in config.taught if model not in line.config.taught}

    def find_model(name: str) -> Model:
        return line.models[name] if name in line.models and name not in changed else configured_model(config, name)

    return Line(config, find_model)
