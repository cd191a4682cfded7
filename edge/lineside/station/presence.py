"""Which parts are at the station, which have left, and which records are still on their way to them."""

from msgspec import Struct, field

from lineside.core.events import Entry
from lineside.core.records import Record
from lineside.station.batches import RunAheads, note_next_part
from lineside.station.part import NAMES_DIFFER, UNHEARD, Part, Ticket
from lineside.station.returning import Departed, was_held
from lineside.station.setup import StationConfig

MAX_TICKETS = 2000  # as many records as a source can have on their way
MAX_LEAVING = 8


class TrackerState(Struct, omit_defaults=True):
    """All that the part tracker knows. Checkpoints hold it."""

    current: Part | None = None
    upcoming: Part | None = None  # scanned while the PLC's counter still stands at the current one
    leaving: list[Part] = []  # gone, with a record still on its way
    departed: Departed = field(default_factory=Departed)
    counter: int | None = None  # the PLC's latest
    previous_name: str = ""  # of the part that left last
    previous_visit: int = 0
    run_aheads: RunAheads = {}
    next_is_challenge: bool = False
    challenge_visit: int = 0  # of the latest challenge part; an earlier one may still be leaving
    unheard: list[str] = []  # devices whose messages are being lost
    worked_without_plc: bool = False  # since the PLC was last heard
    begun_between_parts: list[Ticket] = []
    orphans: list[Ticket] = []  # begun before the current part came, and no part's


class Presence:
    """Moves parts onto the station and off it. It lists each part that changes, for the station to look at."""

    def __init__(self, config: StationConfig, state: TrackerState) -> None:
        self.config, self.state = config, state
        self._changed: dict[int, Part] = {}  # by visit, in order, since the station last looked
        # After a change of configuration, nothing would ever end what a removed device began.
        state.unheard = [device for device in state.unheard if device in (*config.sources, config.plc)]
        state.orphans = [ticket for ticket in state.orphans if ticket[0] in config.sources]
        state.begun_between_parts = [ticket for ticket in state.begun_between_parts if ticket[0] in config.sources]
        for part in state.leaving:  # a checkpoint holds such a part twice, and the two must be one again
            if (copy := state.departed.find(part.name)) and copy.visit == part.visit:
                state.departed.remember(part, held=True)
        if not config.plc and (counted := state.current) and counted.counter is not None:
            counted.counter = state.counter = None
            self.leave(counted)

    def present(self) -> list[Part]:
        """Return the parts that can still time out."""
        state = self.state
        return [*state.leaving, *(part for part in (state.current, state.upcoming) if part)]

    def mark_changed(self, part: Part) -> None:
        self._changed[part.visit] = part

    def take_changed(self, but: Part | None = None) -> Part | None:
        """Return a part that has changed, other than `but`, and strike it off the list."""
        for visit, part in self._changed.items():
            if part is not but:
                return self._changed.pop(visit)
        return None

    def arrive(self, part: Part, entry: Entry, announced: bool) -> Part:
        """Put a part on the station, in place of the one that was there."""
        state = self.state
        if state.current:
            self.leave(state.current)
        if announced:
            state.orphans = [*state.orphans, *state.begun_between_parts][-MAX_TICKETS:]
        else:
            part.begun = state.begun_between_parts
        state.begun_between_parts = []
        note_next_part(state.run_aheads, is_certain=announced)
        part.announced, part.since_s, state.current = announced, entry.time_s, part
        self._take_challenge(part)
        self.mark_changed(part)
        return part

    def leave(self, part: Part) -> None:
        """Take a part off the station. One with a record on its way is kept until that has come."""
        state = self.state
        part.left = True
        part.left_unheard = any(self.config.source(device).gives == "curves" for device in state.unheard)
        if part.counter_unconfirmed:
            part.counter_unconfirmed = False
            part.add_doubt(UNHEARD, "it was worked on while the PLC was not being heard, and the counter has moved")
        if part is state.current:
            state.current, state.previous_name, state.previous_visit = None, part.name, part.visit
        elif part is state.upcoming:
            state.upcoming = None
        if part.begun:
            state.leaving.append(part)
            if len(state.leaving) > MAX_LEAVING:
                self.stop_waiting_for(state.leaving[0])
        self.remember(part)
        self.mark_changed(part)

    def time_out(self, visit: int | None) -> None:
        """Stop waiting for one part's work, or for all. Only a PLC's part stays, until its counter moves."""
        for part in self.present():
            if visit not in (None, part.visit):
                continue
            part.timed_out = not part.complete or (bool(part.begun) and part.counter is not None)
            if part.counter is None and not part.left:
                self.leave(part)
                note_next_part(self.state.run_aheads, is_certain=True)
            if part.left and part.begun:
                self.stop_waiting_for(part)
            self.mark_changed(part)

    def can_come_back(self, part: Part) -> bool:
        """Whether the part's work is kept for a later visit."""
        return bool(part.name and not part.challenge and (self.config.plans or part.counter is not None))

    def remember(self, part: Part) -> None:
        """Keep a part that has left, if its work could matter on a later visit."""
        if not self.can_come_back(part):
            return
        departed = self.state.departed
        earlier = departed.find(part.name)
        if earlier is part:
            earlier = None
        if earlier and part.has_doubt(NAMES_DIFFER):
            if part.record_seqs:  # this may have been that part or another, so its bad bolts must not be forgotten
                earlier.add_doubt(NAMES_DIFFER, "a part of doubtful name was worked on under its name")
        elif earlier and not (part.record_seqs or part.begun or part.decided_here):
            earlier.left_unheard |= part.left_unheard  # nothing is known to have been done on this visit
        else:
            held = was_held(part, self.config)
            if held or any(self.config.source(source).gives == "curves" for source in part.work):
                departed.remember(part, held)
            else:
                departed.forget(part.name)

    def start_challenge(self) -> None:
        """Make the next part a challenge part, or the one that is here if nothing has been done to it yet."""
        self.state.next_is_challenge = True
        if (part := self.state.current) and not part.record_seqs and not part.timed_out and not part.plc_verdict:
            self._take_challenge(part)
            self.mark_changed(part)
        elif part and part.complete and part.counter is None:
            self.leave(part)

    def _take_challenge(self, part: Part) -> None:
        if self.state.next_is_challenge:
            self.state.next_is_challenge, part.challenge = False, True
            self.state.challenge_visit = part.visit
            part.work, part.earlier_work, part.released_by, part.scrapped_by = {}, {}, "", ""

    # Records that are on their way.

    def add_ticket(self, ticket: Ticket) -> bool:
        """Note that a record has begun to arrive. Return False if that was known."""
        state = self.state
        known = (state.begun_between_parts, state.orphans, *(part.begun for part in self.present()))
        if any(ticket in tickets for tickets in known):
            return False
        tickets = state.current.begun if state.current else state.begun_between_parts
        tickets.append(ticket)
        del tickets[:-MAX_TICKETS]
        return True

    def redeem_tickets(self, record: Record) -> tuple[Part | None, bool]:
        """Strike off the record's tickets. Return the part that was there when it began, and whether none was."""
        state, tickets = self.state, {(record.source, ticket) for ticket in record.begun}
        is_orphan = not tickets.isdisjoint(state.orphans)
        state.orphans = [ticket for ticket in state.orphans if ticket not in tickets]
        state.begun_between_parts = [ticket for ticket in state.begun_between_parts if ticket not in tickets]
        owners = [part for part in self.present() if not tickets.isdisjoint(part.begun)]
        for part in owners:
            part.begun = [ticket for ticket in part.begun if ticket not in tickets]
            self.mark_changed(part)
        state.leaving = [part for part in state.leaving if part.begun]
        return (owners[0] if owners and not is_orphan else None), is_orphan

    def stop_waiting_for(self, part: Part) -> None:
        """Give up the records that are on their way to a part that has left."""
        state = self.state
        state.leaving = [other for other in state.leaving if other is not part]
        if part.counter is not None or not part.complete:
            part.add_doubt(UNHEARD, f"a record of {part.begun[0][0]} was still on its way when the part left")
        state.orphans, part.begun = [*state.orphans, *part.begun][-MAX_TICKETS:], []
        self.mark_changed(part)
