"""What can be taught: each program of each tool that has a `tightening` check."""

from msgspec import Struct
from msgspec.structs import replace

from lineside.config import Config
from lineside.config.taught_checks import teachable_check
from lineside.config.taught_file import Taught
from lineside.core.errors import UserError
from lineside.core.records import program_key
from lineside.core.settings import unknown
from lineside.journal.search import Search
from lineside.journal.selection import Period, Selection
from lineside.station.setup import CheckConfig

_IN_USE_S = 30 * 86_400
_NO_STRAY = 5  # bolts at a position; fewer may be mistakes, such as one bolt too many on a part
NO_CHECK = 'no station has a check of `kind = "tightening"`; add one, which needs no `model`, and reload'


class Subject(Struct, frozen=True):
    """One program of one tool."""

    station: str
    source: str
    program: str  # without leading zeros; empty for a tool that names no programs

    def words(self) -> str:
        return f"program {self.program}" if self.program else self.source

    def selection(self) -> Selection:
        """Return what selects its tightenings in the journal."""
        return Selection(source=self.source, program=self.program)


def tools(config: Config) -> list[tuple[str, str]]:
    """Return the station and the source of each tool that can be taught."""
    return [
        (name, source)
        for name, station in config.stations.items()
        for source in station.sources
        if teachable_check(station.checks, source)
    ]


def check_of(config: Config, subject: Subject) -> CheckConfig:
    check = teachable_check(config.stations[subject.station].checks, subject.source)
    assert check
    return check


def subjects_of(search: Search, taught: Taught, station: str, source: str) -> list[Subject]:
    """Return the tool's programs that have a tightening in the journal, or a taught model."""
    seen = [
        program for (program,) in search.journal.query("SELECT DISTINCT program FROM work WHERE source = ?", [source])
    ]
    programs = {own.program for own in taught.programs if own.source == source and (own.activated or own.candidates())}
    for program in seen:
        tightenings = Selection(source=source, program=program, measurements_only=True)
        with search.journal.snapshot():
            if search.finder(tightenings, ["curve"]).seqs(1, newest_first=True):
                programs.add(program)
    # A model for "no program" judges every program, so it is only for a tool that names none.
    if programs - {""} and not taught.of(source, "").activated and not taught.of(source, "").on_trial:
        programs.discard("")
    return [Subject(station, source, program) for program in sorted(programs, key=lambda name: (len(name), name))]


def positions_in_use(search: Search, subject: Subject, time_s: float) -> list[str]:
    """Return the positions at which the program has been run, from a while before this time until now."""
    query = "SELECT DISTINCT position FROM work WHERE source = ? AND program = ? AND position != ''"
    lately = replace(subject.selection(), periods=(Period(time_s - _IN_USE_S),), measurements_only=True)
    with search.journal.snapshot():
        names = [name for (name,) in search.journal.query(query, [subject.source, subject.program])]
        counts = {name: search.finder(replace(lately, position=name), ["curve"]).total() for name in names}
    return sorted((name for name in names if counts[name] >= _NO_STRAY), key=lambda name: (len(name), name))


def chosen_tools(config: Config, station: str | None, source: str | None) -> list[tuple[str, str]]:
    """Return the tools of this station and name, or all. Raises UserError if there is none."""
    if not (found := tools(config)):
        raise UserError(NO_CHECK)
    for place, (what, wanted) in enumerate((("station", station), ("source", source))):
        known = dict.fromkeys(tool[place] for tool in found)
        if wanted and wanted not in known:
            raise unknown(what, wanted, known, f"{what} with a tightening check")
        found = [tool for tool in found if not wanted or tool[place] == wanted]
    return found


def choose_subject(
    config: Config, search: Search, taught: Taught, station: str | None, source: str | None, program: str | None
) -> Subject:
    """Return the one subject that these names mean. What is left out must leave no doubt. Raises UserError."""
    every = [one for tool in chosen_tools(config, station, source) for one in subjects_of(search, taught, *tool)]
    if not every:
        raise UserError("no tightening has been recorded yet; run some good parts first")
    fitting = [one for one in every if program is None or one.program == program_key(program.strip())]
    if not fitting:
        raise UserError(f"there is no curve of program {program!r}, only of {_listed(every, 'program')}")
    for what in ("station", "source", "program"):
        if len({getattr(one, what) for one in fitting}) > 1:
            raise UserError(f"choose with --{what} from {_listed(fitting, what)}")
    return fitting[0]


def _listed(subjects: list[Subject], what: str) -> str:
    return ", ".join(dict.fromkeys(getattr(one, what) or '""' for one in subjects))
