"""Runs a station's checks on its records, and holds back those that must know the program first."""

from collections.abc import Sequence

from msgspec.structs import replace

from lineside.core.records import RECORDED, WAITING, Finding, Record
from lineside.station.checking import Models, StationCheck
from lineside.station.release import doubt
from lineside.station.setup import StationConfig

WAITS_FOR_PROGRAM = doubt(WAITING, "it is judged once its program is known", "program")
WAITS_FOR_PART = doubt(WAITING, "it is judged with the rest of its part", "record")
ONLY_RECORDED = doubt(RECORDED, "recorded only: no active check reads it", "record")


class Checks:
    """All the checks of one station."""

    def __init__(self, config: StationConfig, models: Models) -> None:
        self.all = [StationCheck(check, models) for check in config.checks]
        self.by_name = {check.name: check for check in self.all}
        self.joined = [check for check in self.all if check.config.default.sources]
        self.joined_sources = {source for check in self.joined for source in check.config.sources}
        self._readers = {
            source: [check for check in self.all if check.config.default.source == source] for source in config.sources
        }

    def of(self, source: str) -> Sequence[StationCheck]:
        """Return the checks that read this source by itself."""
        return self._readers.get(source, ())

    def depend_on_program(self, source: str) -> bool:
        """Whether the limits or the model for this source's records go by their program."""
        return any(check.depends_on_program for check in self.of(source))

    def that_wait(self, source: str) -> list[StationCheck]:
        """Return the checks that cannot judge a record of this source before its program is known."""
        return [
            check
            for check in self.of(source)
            if check.depends_on_program or check.keeps_baselines or check.depends_on_position()
        ]

    def nobody_judges(self, record: Record) -> Finding:
        """Return the finding for a record that no active check has said anything of."""
        for check in self.joined:
            if record.source in check.config.sources and check.config.is_active(record.program):
                return WAITS_FOR_PART
        return ONLY_RECORDED


def run_checks(checks: Sequence[StationCheck], record: Record, learn: bool) -> list[Finding]:
    """Return what these checks find in one record."""
    findings = []
    for check in checks:
        if finding := check.judge_one(record, learn):
            findings.append(finding)
    return findings


def run_checks_together(checks: Sequence[StationCheck], group: list[tuple[Record, list[Finding]]]) -> None:
    """Add to each record's findings what these checks find. The records are of one program and position."""
    records = [record for record, _ in group]
    for check in checks:
        for (_, findings), finding in zip(group, check.judge(records), strict=True):
            if finding:
                findings.append(finding)


def run_with_borrowed_program(
    checks: Sequence[StationCheck], record: Record, program: str, learn: bool
) -> list[Finding]:
    """Return what these checks find in a record that names no program, given its part's or the station's.

    If that is empty, a check whose verdict would depend on it does not judge.
    """
    findings = []
    borrowed = replace(record, program=program)
    for check in checks:
        if program:
            check.hand_baseline_to(program)
        if program or not check.depends_on_program:
            findings += run_checks([check], borrowed, learn)
        elif refusal := check.refuse_unknown_program(record):
            findings.append(refusal)
    return findings
