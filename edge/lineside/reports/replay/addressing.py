"""Makes a file's records into what a configuration's sources would have sent."""

import math
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import asdict, replace

from lineside.config import Config
from lineside.config.line import Line
from lineside.core.errors import UserError
from lineside.core.events import Cancelled
from lineside.core.records import (
    ABOUT_CURVE_CHANNELS,
    CONTROLLER_REJECTED,
    LOOSENING,
    VALUE,
    Curve,
    Outcome,
    Reading,
    Record,
    channel_key,
)
from lineside.devices.channel_units import wrong_unit
from lineside.files import left_out
from lineside.files.batch import Batch
from lineside.files.left_out import LeftOut

_FIRST_RECORDS = 100  # of a batch, in which a column must hold a number to count as numeric
_STAND_INS = {"peak_torque_nm": "torque_nm", "total_angle_deg": "angle_deg"}  # where there are only final values


def wanted_columns(line: Line, source: str | None) -> list[str]:
    """Return every name under which a file may hold a channel that the line reads."""
    names = [
        channel for model in line.models.values() if len(model.card.channels) > 1 for channel in model.card.channels
    ]
    for name, settings in line.config.sources.items():
        if settings.gives == "readings" and source in (None, name):
            channels = settings.channel_names()
            names += [spelling for channel in channels for spelling in _spellings(name, channel, len(channels) == 1)]
    return names


def _spellings(source: str, channel: str, is_only_channel: bool) -> list[str]:
    """Return the names that a channel's column may have, the most exact first."""
    if is_only_channel:
        return [f"{source}.{channel}", source, channel, VALUE]
    return [f"{source}.{channel}", channel]


class _Route(Struct, frozen=True):
    """How one source's reading is made from a row."""

    source: str
    columns: dict[str, str]  # by channel
    program: str  # for a row that names none
    gives_curves: bool


class Addresser:
    """Gives each record its source, and its columns the names of that source's channels."""

    def __init__(self, config: Config, source: str | None, tally: LeftOut) -> None:
        self._config, self._source, self._tally = config, source, tally
        self._routes: dict[tuple[str | None, tuple[str, ...] | None], list[_Route]] = {}
        self._unit_faults: dict[tuple[str, str, str], str] = {}
        self._rows_name_sources = False
        self._numeric: set[str] = set()  # the columns that hold a number in the batch in hand

    def events(self, batches: Iterable[Batch]) -> Iterator[Record | Cancelled]:
        """Yield what the stations are to be told."""
        for batch in batches:
            sources = self._sources_of(batch.records)
            self._numeric = _numeric_columns(batch.records)
            if sources is None:
                for index, record in enumerate(batch.records):
                    for route in self._routes_for(record, self._source):
                        sent = self._sent(record, route)
                        yield _with_rejection(sent, batch.rejected[index]) if index in batch.rejected else sent
                continue
            for index, (record, source) in enumerate(zip(batch.records, sources, strict=True)):
                if source not in self._config.sources or self._source not in (None, source):
                    self._tally.add(left_out.OTHER_SOURCE)
                    continue
                for route in self._routes_for(record, source):
                    sent = self._sent(record, route)
                    yield from _as_it_came(sent, batch.set_aside.get(index), batch.rejected.get(index, ""))

    def _sources_of(self, records: list[Record]) -> list[str] | None:
        """Return each row's source, or None if the rows do not name the configuration's sources.

        A column `source` may as well name a supplier, and an export's only source may have been renamed since.
        """
        if not records:
            return None
        if is_export := bool(records[0].source):
            names = [record.source for record in records]
        elif column := next((name for name in records[0].values if channel_key(name) == "source"), None):
            names = [str(record.values.get(column, "")) for record in records]
        else:
            return None
        if self._config.sources.keys() & set(names) or (is_export and len(set(names)) > 1):
            self._rows_name_sources = True
        return names if self._rows_name_sources else None

    def _routes_for(self, record: Record, source: str | None) -> list[_Route]:
        """Return a route for each source that the record speaks for."""
        columns = None if type(record) is Curve else tuple(record.values)
        key = source, columns
        if key not in self._routes:
            self._routes[key] = self._find_routes(columns, source, must_be_whole=not record.source)
        return self._routes[key]

    def _sent(self, record: Record, route: _Route) -> Record:
        """Return the record as the route's source would have sent it."""
        program = record.program or route.program
        if type(record) is Curve:
            return replace(record, source=route.source, program=program)
        values = {channel: record.values[column] for channel, column in route.columns.items()}
        if self._rows_name_sources:  # the cells of the other sources' channels are empty
            values = {channel: value for channel, value in values.items() if not _is_nan(value)} or values
        units, fault = record.units, record.fault
        if units:
            units = {channel: units[column] for channel, column in route.columns.items() if column in units}
            for channel, unit in units.items():
                if channel in values and (why := self._unit_fault(route.source, channel, unit)):
                    values[channel], fault = math.nan, fault or why
        reading = replace(record, source=route.source, program=program, values=values, units=units, fault=fault)
        return Curve(**asdict(reading)) if route.gives_curves else reading  # final values, without samples

    def _unit_fault(self, source: str, channel: str, unit: str) -> str:
        """Return why a value in this unit would not be judged live, or "" if it would."""
        key = source, channel, unit
        if key not in self._unit_faults:
            settings = self._config.sources[source]
            if channel not in settings.channel_names():
                self._unit_faults[key] = ""
            elif settings.gives == "curves":
                self._unit_faults[key] = wrong_unit(channel, unit, [ABOUT_CURVE_CHANNELS[channel].unit])
            else:
                self._unit_faults[key] = settings.unit_fault(channel, unit)
        return self._unit_faults[key]

    def _find_routes(self, columns: tuple[str, ...] | None, source: str | None, must_be_whole: bool) -> list[_Route]:
        """Return a route for each source that rows with these columns speak for. Curves have no columns."""
        config = self._config
        gives = "curves" if columns is None else "readings"
        names = self._sources_giving(gives, source)
        if not names and columns is not None and (not must_be_whole or ABOUT_CURVE_CHANNELS.keys() & set(columns)):
            names = self._sources_giving("curves", source)  # a table of a controller's results
        if not names:
            raise UserError(f"the file holds {gives}, which {source or 'any source'} in {config.path} does not give")
        routes = [
            _Route(
                name,
                self._columns_of(name, columns or (), alone=len(names) == 1),
                config.sources[name].fixed_program(),
                config.sources[name].gives == "curves",
            )
            for name in names
        ]
        if len(names) > 1:
            routes = [route for route in routes if route.columns]
            used = [column for route in routes for column in route.columns.values()]
            stations = {config.station_of(route.source) for route in routes}
            if not routes or len(set(used)) < len(used) or len(stations) > 1:
                raise UserError(f"several sources give {gives}: choose with --source from {', '.join(names)}")
        if columns is not None and must_be_whole:
            self._refuse_missing_columns(routes, columns)
        return routes

    def _sources_giving(self, gives: str, source: str | None) -> list[str]:
        """Return the sources of curves or of readings: those in a station, or all if none is in one."""
        sources = self._config.sources
        names = [name for name, settings in sources.items() if settings.gives == gives and source in (None, name)]
        return [name for name in names if self._config.station_of(name)] or names

    def _columns_of(self, source: str, columns: Sequence[str], alone: bool) -> dict[str, str]:
        """Return the column of each of the source's channels that the file has."""
        by_key = {channel_key(column): column for column in columns}
        channels = self._config.sources[source].channel_names()
        found = {}
        for channel in channels:
            spellings = _spellings(source, channel, len(channels) == 1)
            if len(channels) == 1 and not alone:
                spellings.pop()  # `value` could be any source's
            elif len(channels) == 1:
                numeric = columns if len(columns) == 1 else [column for column in columns if column in self._numeric]
                spellings += numeric if len(numeric) == 1 else ()
            present = [by_key[key] for key in map(channel_key, spellings) if key in by_key]
            if present:
                found[channel] = next((column for column in present if column in self._numeric), present[0])
        if alone:  # a model may read columns that the source is not yet set up for
            found = {column: column for column in columns if column not in found.values()} | found
        return found

    def _refuse_missing_columns(self, routes: list[_Route], columns: Sequence[str]) -> None:
        """Raise UserError if a check reads a channel that the file has no column for."""
        of_source = {route.source: route.columns for route in routes}
        for station in self._config.stations.values():
            for check in station.checks:
                source, channel = check.default.source, check.default.channel
                if source not in of_source or not channel:
                    continue
                if not of_source[source].keys() & {channel, _STAND_INS.get(channel)}:
                    raise UserError(
                        f"{check.name} needs a column {channel!r}, and the file has {', '.join(columns)}; "
                        "map it with --column"
                    )


def _numeric_columns(records: list[Record]) -> set[str]:
    """Return the columns that hold a number in the first records."""
    return {
        name for record in records[:_FIRST_RECORDS] for name in record.values if not math.isnan(record.number(name))
    }


def _is_nan(value: float | str) -> bool:
    return isinstance(value, float) and math.isnan(value)


def _as_it_came(record: Record, set_aside: str | None, rejection: str) -> Iterator[Record | Cancelled]:
    """Yield an exported record with what the export says of it: a loosening, the controller's NOK, a cancel."""
    if isinstance(record, Reading):
        yield record
        if set_aside == left_out.CANCELLED:
            yield from (Cancelled(source=record.source, channel=channel) for channel in record.values)
    elif set_aside == left_out.NO_TIGHTENING:
        yield replace(record, operation=LOOSENING, fault="")
    else:
        yield _with_rejection(record, rejection)


def _with_rejection(record: Record, rejection: str) -> Record:
    """Return a tightening with the controller's NOK, if the file says that it gave one."""
    return (
        replace(record, controller=Outcome.NOK)
        if isinstance(record, Curve) and CONTROLLER_REJECTED in rejection
        else record
    )
