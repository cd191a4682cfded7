"""Who did what, and what they typed lately."""

from collections.abc import Iterable

from msgspec import Struct

from lineside.core.events import (
    Ack,
    AlarmsSeen,
    Bypass,
    BypassEnded,
    ChallengeCancelled,
    ChallengeEnded,
    ChallengeStarted,
    Decision,
    Entry,
    Label,
    PartOpened,
    Relearn,
)
from lineside.core.records import Outcome
from lineside.daemon.web.views.context import Query, ViewContext
from lineside.daemon.web.views.filters import Option, chosen
from lineside.daemon.web.views.part import challenge_said
from lineside.daemon.web.views.rows import decision_words
from lineside.daemon.web.views.words import (
    OUTCOME_WORDS,
    Said,
    ViewLink,
    joined,
    moment,
    part_link,
    program_words,
    record_link,
    with_detail,
)
from lineside.journal import timeline
from lineside.journal.found import logged
from lineside.journal.selection import Selection
from lineside.reports.printing.words import counted, duration

_PAGE_ROWS = 50
_SUGGESTED = 6  # of each sort
_LOOKED_AT = 100  # entries of each kind, for suggestions
# These say what became of a part, which an acknowledgement cannot. Earlier versions offered them as its cause.
_NO_CAUSE = ("scrapped", "reworked", "false alarm", "released")

_KINDS = {
    "Acknowledgements": ("ack",),
    "Decisions about parts": ("decision",),
    "Bypasses": ("bypass", "bypass-ended"),
    "Challenges": ("challenge", "challenge-cancelled", "challenge-ended"),
    "Labels": ("label",),
    "Relearning": ("relearn",),
}
_BY_FIRST_KIND = {kinds[0]: kinds for kinds in _KINDS.values()}


class Action(Struct, frozen=True):
    time: str
    station: str
    who: str
    said: Said
    links: list[ViewLink]


class Activity(Struct, frozen=True, kw_only=True):
    words: str  # of the selection
    heading: str
    kinds: list[Option]
    actions: list[Action]
    older: int | None


def activity(context: ViewContext, query: Query) -> Activity:
    choice, kind = chosen(context, query), query.one_of("kind", _BY_FIRST_KIND)
    kinds = _BY_FIRST_KIND[kind] if kind else [one for group in _KINDS.values() for one in group]
    selection = Selection(periods=choice.selection.periods, station=choice.selection.station)
    with context.journal.snapshot():
        page = timeline.entries(context.search, kinds, selection, query.number("before"), _PAGE_ROWS)
        return Activity(
            words=choice.words,
            heading=counted(page.total, "action"),
            kinds=[Option("", "Everything"), *(Option(group[0], words) for words, group in _KINDS.items())],
            actions=[_action(context, entry) for entry in page.items],
            older=page.older,
        )


def _action(context: ViewContext, entry: Entry) -> Action:
    who, links = getattr(entry.event, "by", ""), []
    match event := entry.event:
        case Ack():
            said = Said(with_detail(f"Acknowledged {_covered(context, entry)}", event.cause))
        case Decision():
            said = Said(with_detail(decision_words(event), event.reason))
            links = [part_link(event.part, event.visit)]
        case Label():
            said = Said(with_detail(f"Labelled {event.label}", event.reason) if event.label else "Removed the label")
            links = [record_link(event.record_seq)]
        case Relearn():
            what = context.titles.check(entry.station, event.check) if event.check else "all checks"
            said = Said(with_detail(joined(f"Relearn of {what}", program_words(event.program or "")), event.reason))
        case Bypass():
            said = Said(with_detail(f"Bypass for {duration(event.duration_s)}", event.reason), "bypass")
            links = _parts_of_bypass(context, entry, event)
        case BypassEnded():
            said = Said("Ended the bypass" if event.by else "The bypass ran out")
        case ChallengeStarted():
            expected = f"expecting {OUTCOME_WORDS[Outcome(event.expected)]}"
            said = Said(joined("Started a challenge", event.master, expected), "challenge")
        case ChallengeCancelled():
            said = Said("Called off the challenge")
        case ChallengeEnded():
            who, said, links = event.started.by, challenge_said(event), [part_link(event.part, event.visit)]
        case _:
            said = Said("")
    return Action(moment(entry.time_s, entry.clock_set), context.titles.station(entry.station), who, said, links)


def _covered(context: ViewContext, ack: Entry) -> str:
    """Return how many alarms an acknowledgement covered. The entry after it says so, but not in old journals."""
    for row in context.journal.stored_rows([ack.seq + 1]):
        if isinstance(seen := row.entry.event, AlarmsSeen):
            count = len(seen.alarms) + seen.unlisted
            return counted(count, "alarm") if count else "when no alarm stood"
    return "the alarms"


def _parts_of_bypass(context: ViewContext, entry: Entry, bypass: Bypass) -> list[ViewLink]:
    """Return links to the parts that a bypass may have let out, up to the moment at which it really ended."""
    journal, station = context.journal, entry.station
    following = journal.rows(kinds=_KINDS["Bypasses"], station=station, after=entry.seq, limit=1)
    period = timeline.BypassSpell(logged(entry, bypass), next((one for one, _ in following), None)).period()
    links = []
    if period.since_s < period.until_s:
        query = {"station": station, "since": f"@{period.since_s!r}", "until": f"@{period.until_s!r}"}
        links.append(ViewLink("Parts meanwhile", "parts", query))
    # The part that stood at the station may have had its verdict earlier, and is often what the bypass was for.
    before = journal.rows(kinds=["part-opened"], station=station, through=entry.seq, newest_first=True, limit=1)
    for opened, _ in before:
        if isinstance(opened.event, PartOpened) and opened.event.counter is not None:
            link = part_link(opened.event.part, opened.seq)
            links.append(ViewLink(f"At the station then: {link.words}", link.view, link.query))
    return links


def suggestions(context: ViewContext, query: Query) -> dict[str, list[str]]:
    """Return what people typed lately, by the field that it was for. The page offers it as buttons, for gloves."""

    def recent(kind: str) -> list[object]:
        rows = context.journal.rows(kinds=[kind], newest_first=True, limit=_LOOKED_AT)
        return [entry.event for entry, _ in rows]

    def texts(events: Iterable[object], field: str, but: Iterable[str] = ()) -> list[str]:
        typed = dict.fromkeys(getattr(event, field) for event in events)
        return [text for text in typed if text and text.casefold() not in but][:_SUGGESTED]

    acks, labels, decisions = recent("ack"), recent("label"), recent("decision")
    return {
        "by": texts([*acks[:20], *decisions[:20], *labels[:20]], "by"),
        "cause": texts(acks, "cause", but=_NO_CAUSE),
        "label": texts(labels, "label"),
        "decision": texts(decisions, "reason"),
        "bypass": texts(recent("bypass"), "reason"),
        "relearn": texts(recent("relearn"), "reason"),
        "master": texts(recent("challenge"), "master"),
    }
