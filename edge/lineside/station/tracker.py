"""The part tracker: which part is at the station, and whose each record is.

It only keeps the parts' state. The station then looks at each part that has changed, and announces what follows.
"""

from lineside.core.events import Decision, Entry, PartOpened
from lineside.core.records import LOOSENING, TIGHTENING, Curve, Finding, Record
from lineside.station import identity, outages, work
from lineside.station.assessment import EXTRA_WORK, assess
from lineside.station.names import real_name, same_name
from lineside.station.part import NAMES_DIFFER, UNHEARD, Part, Ticket
from lineside.station.presence import Presence
from lineside.station.release import doubt
from lineside.station.returning import was_held

SPARE_RECORDS = 1000  # that a part may have beyond its plan, before it is clear that nobody is counting parts


class PartTracker(Presence):
    def open(self, entry: Entry, opened: PartOpened) -> None:
        """Take in that the PLC has counted a part, or that a scanner has read one."""
        if opened.counter is None:
            self._scanned(entry, opened.part, opened.variant)
        else:
            self._counted(entry, opened.counter, real_name(opened.part, self.config.no_name), opened.variant)

    def _counted(self, entry: Entry, counter: int, name: str, variant: str) -> None:
        state, before = self.state, self.state.current
        scanned, state.upcoming = state.upcoming, None
        if before and before.counter is None and not before.record_seqs:  # it was scanned just ahead of its count
            scanned, before, state.current = before, None, None
        part = self.arrive(scanned or Part(entry.seq), entry, announced=True)
        outages.note_counted_part(self, part, before)
        part.counter = state.counter = counter
        if scanned and not self.config.plans:  # without a plan, only the counter makes it a part that can come back
            identity.welcome_back(self, part)
        identity.identify(self, part, name, variant, "PLC")

    def _scanned(self, entry: Entry, name: str, variant: str) -> None:
        part = self.state.current
        is_scanned_again = part and name and same_name(name, part.name)
        if part and is_scanned_again and (part.counter is not None or self._is_under_way(part)):
            part.announced = True
            identity.identify(self, part, name, variant, "scanner")
        elif part and part.counter is not None:
            self._scanned_while_counted(entry, part, name, variant)
        else:
            earlier = part if is_scanned_again else self.state.departed.find(name)
            is_good = earlier is not None and (earlier.is_only_looked_up() or not was_held(earlier, self.config))
            part = self.arrive(Part(entry.seq, came_back_good=is_good), entry, announced=True)
            identity.identify(self, part, name, variant, "scanner")
            if not self.config.plc:
                outages.doubt_if_unheard(self, part, but="")

    def _is_under_way(self, part: Part) -> bool:
        """Whether work on the part can simply go on. Otherwise a second scan means that it has been away."""
        has_rejected_reading = any(
            position.standing and position.standing[-1].is_rejected()
            for source, positions in part.work.items()
            if self.config.source(source).gives != "curves"
            for position in positions
        )
        return not (part.complete or part.doubts or has_rejected_reading)

    def _scanned_while_counted(self, entry: Entry, part: Part, name: str, variant: str) -> None:
        """A scan names the PLC's part until work on that has begun, and from then on the next part."""
        state = self.state
        if not part.record_seqs and not part.timed_out:
            names_differ = identity.identify(self, part, name, variant, "scanner")
            if not (names_differ and part.named_by == "scanner"):
                return
        if state.upcoming and name and same_name(name, state.upcoming.name):
            return
        if state.upcoming:
            self.leave(state.upcoming)
        state.upcoming = Part(entry.seq, entry.time_s, announced=True)
        identity.identify(self, state.upcoming, name, variant, "scanner")

    def heard(self, device: str, is_heard: bool) -> None:
        """Take in that a device's messages are being lost, or no longer are."""
        if is_heard:
            outages.note_heard_again(self, device)
        else:
            outages.note_silence(self, device)

    def work_begun(self, entry: Entry, ticket: Ticket) -> None:
        """Take in that a record has begun to arrive. It is for the part that is here now."""
        if not self.add_ticket(ticket):
            return
        outages.note_work_without_plc(self)
        if part := self.state.current:
            part.since_s = entry.time_s if part.complete else part.since_s
            outages.note_fresh_work(part, ticket[0])
            self.mark_changed(part)

    def part_of(self, entry: Entry, record: Record) -> tuple[Part | None, Finding | None]:
        """Return the record's part, which may be a new one, or None if it stands alone.

        With it comes the finding, if it is in doubt whose the record is.
        """
        owner, is_orphan = self.redeem_tickets(record) if record.begun else (None, False)
        part = self.state.current
        if self.config.source(record.source).polled and self.config.plc:
            return None, None
        if owner is None:
            outages.note_work_without_plc(self)
        elif owner.left and self._admits(owner, record):
            return owner, self._join(owner, entry, record)
        began_earlier = is_orphan or (owner is not None and owner.left)
        if part and part.announced and (began_earlier or (record.late and not outages.is_late_but_sure(part, record))):
            if record.late and record.source in part.outages:
                part.add_doubt(UNHEARD, f"{record.source} has sent work late that may be this part's")
                self.mark_changed(part)
            return None, self._leave_alone(record)
        if not (part and self._admits(part, record)):
            if not self._can_open_part(record):
                return None, self._leave_alone(record)
            part = self._open_by_record(entry, record)
        return part, self._join(part, entry, record)

    def _admits(self, part: Part, record: Record) -> bool:
        """Whether the record is of this part, rather than a sign that the next one has come."""
        if part.counter is not None:
            return True
        if part.announced and not part.left and (part.has_doubt(UNHEARD) or part.has_doubt(NAMES_DIFFER)):
            return True  # its work cannot be trusted, so only the next scan shows that it has gone
        if record.part and part.name:
            scanner_disagrees = part.announced and not part.name_confirmed and not part.complete
            return scanner_disagrees or same_name(record.part, part.name)
        if isinstance(record, Curve) and record.operation != TIGHTENING:
            return True
        return work.has_room(part, record, self.config) or self._is_extra_work(part, record)

    def _is_extra_work(self, part: Part, record: Record) -> bool:
        """Whether a record that names no part, and that this one has no room for, still counts against it."""
        if part.left or record.part or not self._can_open_part(record):
            return False
        is_curve = isinstance(record, Curve)
        came_back = bool(part.scrapped_by) or any(attempt.seq < part.visit for attempt in part.standing())
        if part.announced:
            # A bad or unfinished part must not go on as a new one without a name. New bolts, though, with no
            # loosening before them, are another part's, unless this one was scanned to be repaired.
            is_done = part.complete and not part.begun and assess(part, self.config).good_so_far
            return came_back or not (is_curve or is_done)
        # The next part will begin with a named bolt too. Were this reading taken for that part's, every later part
        # would pass on the reading of the one before.
        sets_the_order = bool(part.name) and part.began_with_bolt and not came_back
        return sets_the_order and not is_curve and record.source in part.work

    def _can_open_part(self, record: Record) -> bool:
        if isinstance(record, Curve) and record.operation != TIGHTENING:
            return record.operation == LOOSENING and bool(self.config.plans and self.state.departed.find(record.part))
        return any(record.source in plan.needs for plan in self.config.plans)

    def _open_by_record(self, entry: Entry, record: Record) -> Part:
        """Open the part that nothing has announced but this record."""
        state, before = self.state, self.state.current
        if before and before.complete and before.begun:  # it has no room for those records either
            before.begun, state.begun_between_parts = [], before.begun
        # What it has been through is in doubt if it missed its scan, or comes after a part that was in doubt.
        is_unsure = bool(before and before.doubts) or any(own.names_parts for own in self.config.traits.values())
        part = Part(entry.seq, has_unknown_bolts=is_unsure, began_with_bolt=isinstance(record, Curve))
        if before and not record.part:
            identity.doubt_unscanned_work(part, before)
        self.arrive(part, entry, announced=False)
        outages.doubt_if_unheard(self, part, but=record.source)
        if record.late and not (record.part and all(p.needs.keys() <= {record.source} for p in self.config.plans)):
            part.add_doubt(UNHEARD, f"it was worked on while {record.source} was not being heard")
        return part

    def _leave_alone(self, record: Record) -> Finding | None:
        """Let a record stand alone. Return the finding if it is surely of a part, and nobody knows which."""
        identity.distrust_namesake(self, record)
        if record.late and (self.config.plans or self.config.plc):
            return doubt(UNHEARD, f"it was made while {record.source} was not being heard, on an unknown part")
        return None

    def _join(self, part: Part, entry: Entry, record: Record) -> Finding | None:
        """Make the record the part's. Return the finding if that is in doubt."""
        vouched_for = bool(record.part and part.announced and same_name(record.part, part.name))
        is_named_after_leaving = part.left and bool(record.part) and not part.name
        stale = identity.doubt_stale_name(self, part, record)
        names_differ = identity.identify(self, part, record.part, "", "controller") or stale
        if names_differ:
            identity.distrust_namesake(self, record)
        unheard = outages.doubt_about_record(part, record, vouched_for)
        early_scan = identity.doubt_early_scan(self, part)
        part.name_confirmed |= vouched_for
        if not (record.late or record.begun):
            outages.note_fresh_work(part, record.source)
        part.record_seqs.append(entry.seq)
        if is_named_after_leaving:  # it could not be remembered when it left
            self.remember(part)
        if len(part.record_seqs) > SPARE_RECORDS and not part.left:
            self._end_if_endless(part)
        return early_scan or names_differ or unheard

    def _end_if_endless(self, part: Part) -> None:
        """End a part that only grows, as when the PLC's counter has stopped while the line runs on."""
        plan = work.plan_of(part, self.config)
        if len(part.record_seqs) > SPARE_RECORDS + (sum(need.count for need in plan.needs.values()) if plan else 0):
            part.add_doubt(EXTRA_WORK, "it has had far more work than one part can: are the parts being counted?")
            self.leave(part)

    def find(self, visit: int, name: str = "") -> Part | None:
        """Return the part of this visit, or the latest of this name, if it is here or remembered."""
        departed = self.state.departed
        for part in (*reversed(self.present()), *departed.held.values(), *departed.good.values()):
            if part.visit == visit or (name and same_name(name, part.name)):
                return part
        return None

    def decide(self, decision: Decision) -> None:
        """Release or scrap a part, or take that back."""
        # A scrapped part stays scrapped whichever of its visits the person had in view. A release covers only one.
        part = self.find(decision.visit, "" if decision.fate == "released" else decision.part)
        if not part or part.challenge:
            return
        part.decided_here, part.decided_after_leaving = True, part.left
        part.scrapped_by = decision.by if decision.fate == "scrapped" else ""
        if decision.fate in ("released", "scrapped", "undecided"):
            part.released_by = decision.by if decision.fate == "released" else ""
        if part.left:
            self.remember(part)
        elif part.counter is None and (part.released_by or part.scrapped_by):
            self.leave(part)
        self.mark_changed(part)
