"""The ways in which a device hands over one part at a time: by a counter, or by ready and acknowledge.

A handshake is given what the registers held, and answers with the step to take. It does no I/O.
"""

from msgspec import Struct
from msgspec.structs import replace

from lineside.devices.modbus.protocol.part_counter import CounterMove, PartCounter, missed_words

ABANDONED = "its registers were not read before the device moved on"
DOUBTFUL_DROP = "its counter has started again, and a part may have been missed"


class Poll(Struct, frozen=True):
    """What the signal registers held. None stands for one that the device does not have."""

    counter: int | None = None
    ready: int | None = None
    busy: int | None = None
    acknowledge: int | None = None


class Contents(Struct, frozen=True):
    """What the data registers held. The digests are empty if the registers changed while they were being read."""

    digest: str = ""  # of everything, with the count
    values: str = ""  # a digest of the measurements alone
    blank: bool = False  # the measurements are all zero


class HandoverState(Struct, frozen=True, omit_defaults=True):
    """How far the handover has come. It is stored with each record, so that a restart neither repeats nor skips one."""

    counter: PartCounter | None = None
    lap: int = 0  # after how many counts the counter was seen to come round to 0; 0 if it never was
    # The latest part that was read, as in Contents.
    digest: str = ""
    values: str = ""
    blank: bool = False
    # The part that is known to be there, but has not been read yet.
    due: bool = False
    late: bool = False
    ticket: str = ""


class RecordDue(Struct, frozen=True):
    """A record that is to be made: of the data just read, or with `fault` in its place."""

    fault: str = ""
    late: bool = False
    ticket: str = ""


class Step(Struct):
    """What to do next: make the records, then read the data or write the acknowledgement."""

    records: list[RecordDue] = []
    fetch: bool = False  # and pass what was read to `fetched`
    write: int | None = None  # once the records are stored
    # To be counted.
    missed: int = 0
    restarted: bool = False
    repeat: bool = False


class Handshake:
    """What both ways share. `modulus` is that of the counter's register."""

    def __init__(self, modulus: int) -> None:
        self.taken = HandoverState()
        self.watching = False  # whether the poll before this one was answered; the driver clears it on connecting
        self._modulus = modulus

    def polled(self, poll: Poll) -> Step:
        """Take what the signal registers held, and return what to do."""
        raise NotImplementedError

    def fetched(self, poll: Poll, contents: Contents) -> Step:
        """Take what the data registers held, after a step that asked for them, and return what to do."""
        raise NotImplementedError

    def needs_ticket(self) -> bool:
        """Whether a record is sure to come, of work that was done just now, and has not been announced."""
        return self.taken.due and not self.taken.late and not self.taken.ticket

    def announced(self, ticket: str) -> None:
        self.taken = replace(self.taken, ticket=ticket)

    def _follow(self, step: Step, move: CounterMove, counter: PartCounter | None) -> None:
        """Take the counter's new place, and account for the parts that it skipped."""
        self.taken = replace(self.taken, counter=counter)
        step.missed, step.restarted = move.missed, move.restarted
        if move.missed:
            step.records.append(RecordDue(missed_words(move.missed), late=not self.watching))

    def _settle(self, step: Step, contents: Contents, fault: str = "") -> None:
        """Make the record of the part that was due."""
        taken = self.taken
        step.records.append(RecordDue(fault, taken.late, taken.ticket))
        self.taken = HandoverState(taken.counter, taken.lap, contents.digest, contents.values, contents.blank)


class ByReady(Handshake):
    """The handshake in which the device sets `ready`, clears it when `acknowledge` is 1, and waits for 0 again."""

    def polled(self, poll: Poll) -> Step:
        step, taken = Step(), self.taken
        offered = bool(poll.ready and not poll.acknowledge)
        same_count = taken.counter is None or taken.counter.last == poll.counter
        if taken.due and not (offered and same_count):
            self._settle(step, Contents(), ABANDONED)
        if offered:
            if not self.taken.due and not self.taken.digest:  # with a digest, it may be the stored part again
                self._begin(step, poll)
            step.fetch = True
        else:  # the device is done with that part, so the next is new even if it reads the same
            self.taken = replace(self.taken, digest="")
            if poll.acknowledge and not poll.ready:
                step.write = 0
        self.watching = True
        return step

    def fetched(self, poll: Poll, contents: Contents) -> Step:
        step = Step()
        if not self.taken.due and contents.digest != self.taken.digest:
            self._begin(step, poll)
        if self.taken.due:
            self._settle(step, contents)
        else:
            step.repeat = True
        if contents.digest:  # not if the device has moved on, or it would take this for its next part
            step.write = 1
        return step

    def _begin(self, step: Step, poll: Poll) -> None:
        if poll.counter is not None:
            known = self.taken.counter or PartCounter(poll.counter)
            self._follow(step, *known.moved_to(poll.counter, self._modulus))
        self.taken = replace(self.taken, due=True)


class ByCounter(Handshake):
    """The handshake in which the device adds 1 to its counter for each part.

    With `acknowledge`, it then waits for the count's echo.
    """

    def polled(self, poll: Poll) -> Step:
        step, taken = Step(), self.taken
        if taken.counter and taken.counter.last == poll.counter and not taken.due and not _is_waiting(poll):
            self.watching = True
            return step
        if self.taken.due and (poll.busy or poll.counter != self._known(poll).last):
            self._settle(step, Contents(), ABANDONED)
        if self.taken.due:
            step.fetch = True
        elif poll.busy:
            self._skip_missed(step, poll)
        elif self._is_doubtful_zero(poll):
            step.fetch = True
            return step  # with `watching` as it was, for `fetched` to decide by
        else:
            self._count(step, poll)
        self.watching = True
        return step

    def fetched(self, poll: Poll, contents: Contents) -> Step:
        step = Step()
        if self._is_doubtful_zero(poll):
            self._weigh_zero(step, poll, contents)
        elif self.taken.due or contents.digest != self.taken.digest:
            self._settle(step, contents)
        if _is_waiting(poll):
            step.write = poll.counter
        self.watching = True
        return step

    def _count(self, step: Step, poll: Poll) -> None:
        """Follow the counter, and have the data read if it stands for a new part."""
        known, (move, counter) = self._known(poll), self._move(poll)
        if poll.counter == 0 and known.last and poll.acknowledge == 0:
            # The echo of the part before would still stand if the counter had come round.
            move, counter = CounterMove(new_part=False, restarted=True), known.restarted()
        late = poll.acknowledge is None and not self.watching
        self._follow(step, move, counter)
        if late and move.restarted and not move.missed:  # or it came round, past parts that nobody saw
            step.records.append(RecordDue(DOUBTFUL_DROP, late=True))
        if counter.last >= self.taken.lap:
            self.taken = replace(self.taken, lap=0)
        if move.new_part:
            self.taken = replace(self.taken, due=True, late=late)
        # A restart between two first parts leaves the counter at 1, and only the data can tell.
        step.fetch = move.new_part or (_is_waiting(poll) and poll.counter == 1)
        if _is_waiting(poll) and not step.fetch:
            step.write = poll.counter

    def _skip_missed(self, step: Step, poll: Poll) -> None:
        """Account for the parts before the one that is being written."""
        move, counter = self._move(poll)
        if move.missed:
            self._follow(step, move, PartCounter((counter.last - 1) % self._modulus_at(poll)))

    def _is_doubtful_zero(self, poll: Poll) -> bool:
        """Whether the counter has fallen to 0, and only the data can tell a part from a restart."""
        if poll.counter != 0 or self._known(poll).last == 0 or poll.acknowledge == 0:
            return False
        was_at_its_end = self._move(poll)[0].new_part
        return not (was_at_its_end and self._saw_every_count(poll))

    def _weigh_zero(self, step: Step, poll: Poll, contents: Contents) -> None:
        """Decide by the data whether a counter that fell to 0 stands for a part or a restart.

        New measurements are a part's, and wiped ones are a restart's. Anything else may be either.
        """
        taken, known = self.taken, self._known(poll)
        was_at_its_end = self._move(poll)[0].new_part
        unwatched = not self._saw_every_count(poll)
        is_new = bool(taken.values and contents.values) and contents.values != taken.values and not contents.blank
        if is_new and (was_at_its_end or not unwatched):
            missed = max(taken.lap - 1 - known.last, 0) if poll.acknowledge is None else 0
            self._follow(step, CounterMove(new_part=True, missed=missed), PartCounter(0))
            self.taken = replace(self.taken, lap=known.last + 1, late=unwatched)
            self._settle(step, contents)
            return
        self._follow(step, CounterMove(new_part=False, restarted=True), known.restarted())
        was_wiped = contents.blank and not taken.blank and not was_at_its_end
        if not was_wiped:
            step.records.append(RecordDue(DOUBTFUL_DROP, late=unwatched))

    def _saw_every_count(self, poll: Poll) -> bool:
        return self.watching or poll.acknowledge is not None

    def _known(self, poll: Poll) -> PartCounter:
        """Return where the counter stood. The first count ever found is no part, unless the device waits with it."""
        count = poll.counter or 0
        return self.taken.counter or PartCounter(count - 1 if _is_waiting(poll) and count else count)

    def _move(self, poll: Poll) -> tuple[CounterMove, PartCounter]:
        return self._known(poll).moved_to(poll.counter or 0, self._modulus_at(poll))

    def _modulus_at(self, poll: Poll) -> int:
        """Return the counter's lap if one was seen and still fits, or else its register's."""
        count = poll.counter or 0
        fits = self.taken.lap > max(count, self._known(poll).last)
        # A device that waits for each echo skips no count, so its drop to any other than 0 is a restart.
        return self.taken.lap if fits and (poll.acknowledge is None or count == 0) else self._modulus


def _is_waiting(poll: Poll) -> bool:
    """Whether the device waits for the echo of its count."""
    return poll.acknowledge is not None and poll.acknowledge != poll.counter
