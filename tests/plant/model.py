"""An operator, devices and a PLC that act at random, and the two promises that are checked after each step.

The operator does nothing that docs/parts.md lists as beyond what the box can know, such as loosening an earlier bolt
where no position is reported. Whatever else leaves the box in doubt is an excuse for holding a good part, and is
counted.
"""

import random
from collections import Counter, deque

from msgspec.structs import replace

from lineside.core import events
from lineside.core.records import Curve, Outcome, Reading
from tests.plant.layout import WRONG_PROGRAM, random_layout
from tests.plant.wiring import DirectWiring
from tests.plant.workpiece import TightBolt, Workpiece

PARTS_PER_LAYOUT = 50
KEPT_STEPS = 300  # for the message of a failure
PAUSE_S = 130  # longer than a part may take


class BrokenPromise(AssertionError):
    pass


def run(seed, parts):
    """Run that many parts through random stations. Return the tallies, or raise BrokenPromise."""
    tally = Counter()
    for number in range(parts // PARTS_PER_LAYOUT):
        rng = random.Random(f"{seed}/{number}")
        layout = random_layout(rng)
        Plant(layout, DirectWiring(layout), rng, tally, f"seed {seed}, layout {number}").run(PARTS_PER_LAYOUT)
    return tally


class Plant:
    def __init__(self, layout, wiring, rng, tally, name):
        self.layout, self.wiring, self.rng, self.tally, self.name = layout, wiring, rng, tally, name
        self.mishap = rng.choice((0.02, 0.06, 0.15))  # the chance of each kind, at each step
        self.variant = layout.variants[0]
        self.piece = self.before = None
        self.finished_pieces = deque(maxlen=6)  # that may come back
        self.counter = self.counter_seen = self.made = self.tightening_id = 0
        self.vin, self.plc_name, self.last_count = "", "", 0
        self.away = {}  # by device, the messages that it has kept back
        self.curve_on_its_way = None
        self.origins = {}  # by a record's seq: its piece, and whether that was good just after
        self.released = self.arriving = self.has_had_work = False
        self.box_knows_it_is_here = self.has_tightened = False
        self.gauge_comes_first = rng.random() < 0.5

    def chance(self, weight=1.0):
        return self.rng.random() < self.mishap * weight

    def run(self, parts):
        for _ in range(parts):
            self.arrive()
            self.work()
            self.leave()

    # What is checked.

    def check(self, closed_parts=()):
        piece = self.piece
        for closed in {closed.visit: closed for closed in closed_parts}.values():
            if closed.release == "ok" and not closed.released_by and "tool" not in self.away:
                self.check_entry(closed)
        if self.arriving:
            return
        passes = self.layout.plc and self.wiring.plc_releases(self.counter)
        if passes and not piece.released:
            self.require(piece.is_good(), "a bad part got OK")
            self.require(
                piece.excuses or piece.visits > 1 or not piece.has_too_many_attempts(),
                "a part got OK after too many attempts",
            )
        # A curve that is on its way takes a moment, and the lamp waits for it.
        if self.wiring.is_green() and self.box_knows_it_is_here and not self.curve_on_its_way and self.past_is_known():
            self.require(not piece.has_bad_work(), "a bad part is green")
            self.require(not (self.layout.reports_loosenings and piece.has_loosened_bolt()), "a loose bolt is green")
            self.require(piece.bolts or piece.readings, "an untouched part is green")

    def past_is_known(self):
        """Whether the box can know all that has been done to the piece, and so whether it is good so far.

        If not, the lamp can only speak for this visit's work until that is finished.
        """
        layout, piece = self.layout, self.piece
        if piece.visits > 1:
            return not piece.excuses and (layout.plc_names or layout.scanner)
        if "a rejected bolt's count fitted two positions" in piece.excuses:
            return False
        return layout.plc or "results were lost" not in piece.excuses

    def check_entry(self, closed):
        origins = [self.origins[seq] for seq in closed.record_seqs]
        if not origins:
            return
        piece = origins[0][0]
        self.require(all(other is piece for other, _ in origins), "an OK was made of several parts' work")
        self.require(origins[-1][1] or piece.is_good(), "a bad part is ok in the journal")
        self.require(closed.part in ("", piece.name) or "stale name" in piece.excuses, "an OK went to another name")
        self.released |= piece is self.piece

    def require(self, promise, words):
        if not promise:
            steps = "\n".join(f"  {seq}: {_short(event)}" for seq, event in self.wiring.log[-KEPT_STEPS:])
            raise BrokenPromise(f"{words} ({self.name})\n{self.layout}\n{self.piece}\n{steps}")

    # Parts come and go.

    def arrive(self):
        layout, rng = self.layout, self.rng
        self.before, self.released = self.piece, False
        del self.wiring.log[:-KEPT_STEPS]
        self.piece = piece = self.returning_piece() or self.new_piece()
        piece.visits, piece.garbled = piece.visits + 1, set()
        piece.excuses |= {
            f"{device} was away when it came" for device in self.away if device != "gauge" or not layout.plc
        }
        self.box_knows_it_is_here = self.has_tightened = False
        self.vin, self.plc_name, self.last_count = piece.name, piece.name, 0
        if self.before and self.before is not piece and piece.visits == 1 and self.chance(0.7):
            self.keep_a_stale_name()
        steps = [self.count_part] * layout.plc + [self.scan] * layout.scanner
        # A scan that comes before the counter is taken for the next part's only if the part before has had work.
        if len(steps) == 2 and self.before is not piece and self.has_had_work and rng.random() < 0.5:
            steps.reverse()
        self.arriving = True
        for step in steps:
            step()
        self.arriving = self.has_had_work = False
        self.check()

    def new_piece(self):
        if self.rng.random() < 0.2:
            self.variant = self.rng.choice(self.layout.variants)
        self.made += 1
        name = f"V{self.variant.number}-{self.made}"
        return Workpiece(name, self.variant, self.layout.sampled, self.layout.max_attempts)

    def returning_piece(self):
        layout = self.layout
        if not (layout.has_names and self.finished_pieces and self.chance(2)) or self.away or self.curve_on_its_way:
            return None
        piece = self.rng.choice(self.finished_pieces)
        if piece is self.before and not (layout.plc_names or layout.scanner):
            return None  # nothing would tell this from a stale name, or from a part that never left
        if not (layout.announces_parts or piece.loose() or piece.bad_bolts()):
            return None  # its readings have no name, so they would be taken for the part before
        self.finished_pieces.remove(piece)
        if not (layout.plc_names or layout.scanner or piece.loose() or piece.bad_bolts()):
            piece.excuses.add("only a bolt could have said that it had come back")
        if piece.is_good() and not piece.released:
            piece.excuses.add("it came back with nothing open")
        if not all(good for _, good in piece.readings):  # it has been mended meanwhile
            if self.count_rejection(piece):
                piece.excuses.add("a feature was rejected too often")
            piece.readings = [(channels, good) for channels, good in piece.readings if good]
            if layout.sampled:
                piece.excuses.add("a rejected sample must be measured again")
        return piece

    def keep_a_stale_name(self):
        layout, before = self.layout, self.before
        others_know = layout.plc_names or layout.scanner
        left_ok = before.is_good() and not before.excuses and not before.has_too_many_attempts()
        if layout.plc_names and self.rng.random() < 0.5:
            if not (layout.scanner or left_ok) or layout.variant_by == "serial" or self.away:
                return
            self.plc_name = before.name
        elif layout.vin and (others_know or layout.plc) and not self.away and not before.excuses and self.has_had_work:
            self.vin = before.name
        else:
            return
        for piece in (self.piece, before):
            piece.excuses.add("stale name")
        if before in self.finished_pieces:
            self.finished_pieces.remove(before)

    def count_part(self):
        self.counter += 1
        if "line" not in self.away:
            self.tell_counter()

    def tell_counter(self):
        name = self.plc_name if self.layout.plc_names else ""
        variant = str(self.piece.variant.number) if self.layout.variant_by == "plc" else ""
        skipped = [events.PartOpened(counter=count) for count in range(self.counter_seen + 1, self.counter)]
        self.counter_seen, self.box_knows_it_is_here = self.counter, True
        for event in (*skipped, events.PartOpened(counter=self.counter, part=name, variant=variant)):
            self.send(event)

    def scan(self):
        if "scan" not in self.away:
            self.box_knows_it_is_here |= not self.layout.plc
            self.send(events.PartOpened(part=self.piece.name))

    def leave(self):
        layout, piece = self.layout, self.piece
        if self.curve_on_its_way and not (layout.announces_parts and self.rng.random() < 0.5):
            self.deliver_curve()
        if self.curve_on_its_way or self.away:
            piece.excuses.add("it left before the box had heard all")
        only_bolts_name_it = layout.variant_by in ("expects", "program") or not (layout.plc_names or layout.scanner)
        if piece.readings and not piece.bolts and only_bolts_name_it:
            piece.excuses.add("it left before a bolt had named it or its program")
        if layout.plc:
            self.released = self.wiring.plc_releases(self.counter)
        self.tally["parts"] += 1
        if not piece.is_good() or piece.has_too_many_attempts():
            self.tally["bad parts held"] += not piece.released
        elif self.released:
            self.tally["good parts released"] += 1
            self.tally["of them reworked"] += any(count > 1 for count in piece.tightenings.values())
            self.tally["of them on a later visit"] += piece.visits > 1
        else:
            self.require(piece.excuses, "a good part is held")
            self.tally["good parts held with an excuse"] += 1
            self.tally[f"excuse: {min(piece.excuses)}"] += 1
        if "stale name" not in piece.excuses and not piece.released:
            self.finished_pieces.append(piece)
        if not layout.announces_parts and (piece.excuses or not piece.is_good()):
            # With nothing to announce the next part, only a pause shows that an odd one has gone.
            self.bring_all_back()
            self.check(self.wiring.wait(PAUSE_S))

    # The work.

    def work(self):
        rng = self.rng
        for _ in range(30):
            self.disturb()
            steps = self.sensible_steps()
            if self.chance(0.4) or (not steps and not self.chance(3)):
                return
            if not steps or self.chance():
                steps = self.odd_steps()
            if steps:
                rng.choice(steps)()

    def sensible_steps(self):
        """What a good operator would do next."""
        piece, layout, steps = self.piece, self.layout, []
        if mendable := [position for position in piece.bad_bolts() if self.can_loosen(position)]:
            if self.rng.random() < 0.85:
                return [lambda: self.mend(mendable[0])]
            if not layout.reports_loosenings:
                return []
        if piece.loose() and (layout.reports_loosenings or not piece.bad_bolts()):
            in_any_order = layout.positions in ("step", "spindle") and (piece.bolts or layout.variant_by != "program")
            position = self.rng.choice(piece.loose()) if in_any_order else piece.loose()[0]
            steps.append(lambda: self.tighten(position))
        # Without a counter, only a sample that is measured between two bolts is surely this part's.
        may_measure = not layout.sampled or (
            (layout.plc or (self.has_had_work and piece.bolts and piece.loose() and not piece.excuses))
            and self.chance(5)
        )
        # Where only the controller names parts, the box asks that they all begin with a bolt, or all with a reading.
        if layout.vin and not (layout.announces_parts or layout.sampled or self.has_tightened):
            may_measure = self.gauge_comes_first or not (steps or piece.visits > 1)
            steps = [] if may_measure and not piece.readings and piece.unmeasured() else steps
        if (to_measure := [c for c in piece.unmeasured() if c not in piece.garbled]) and may_measure:
            steps.append(lambda: self.measure(self.rng.choice(to_measure)))
        return steps

    def odd_steps(self):
        piece, layout, steps = self.piece, self.layout, []
        if layout.reports_loosenings and "stale name" not in piece.excuses:
            good = [
                position for position in piece.bolts if position not in piece.bad_bolts() or layout.positions != "batch"
            ]
            steps += [lambda p=position: self.loosen(p) for position in good if self.can_loosen(position)]
        is_surely_this_part = layout.plc or (layout.vin and "stale name" not in piece.excuses)
        if is_surely_this_part and piece.bolts and not (piece.excuses or piece.bad_bolts() or piece.visits > 1):
            if self.says_position() and layout.reports_loosenings:
                steps.append(lambda: self.tighten(self.rng.choice(list(piece.bolts))))
            elif not self.says_position() and not piece.loose():
                steps.append(lambda: self.tighten(piece.latest()))
        is_named_by_its_bolts = layout.vin and not (layout.scanner or self.gauge_comes_first or layout.sampled)
        is_whole = piece.is_finished() and not piece.excuses and piece.visits == 1
        if piece.readings and (layout.plc or (is_whole and (is_named_by_its_bolts or layout.scanner))):
            steps.append(lambda: self.measure(self.rng.choice(piece.readings)[0][0]))
        if (
            self.says_position()
            and len(piece.loose()) > 1
            and piece.bolts
            and layout.has_names
            and not piece.bad_bolts()
        ):
            steps.append(lambda: self.tighten(piece.loose()[-1]))  # it skips one
        if layout.plc and not self.away and not self.curve_on_its_way and not piece.is_good():
            steps.append(self.decide)
        return steps

    def says_position(self):
        return self.layout.positions != "order" and (self.layout.positions != "batch" or len(self.piece.positions) > 1)

    def can_loosen(self, position):
        """Whether the controller's messages would show which bolt it is."""
        piece, latest = self.piece, self.piece.latest()
        if self.layout.positions in ("step", "spindle"):
            return True
        if not self.layout.reports_loosenings:
            return position == latest
        if self.says_position():
            return position == latest or latest not in piece.bad_bolts()
        if piece.excuses and piece.visits > 1:
            return False  # the box may have forgotten which bolts are tight
        if latest in piece.bad_bolts():
            return position == latest
        earlier_bad = [p for p in piece.bad_bolts() if piece.bolts[p].visit < piece.visits]
        return position == max(earlier_bad, key=lambda p: piece.bolts[p].order, default=latest)

    def mend(self, position):
        self.loosen(position)
        if not self.layout.reports_loosenings or self.layout.positions == "batch":
            self.tighten(position)

    def tighten(self, position):
        self.deliver_curve()
        piece, layout = self.piece, self.layout
        program = piece.variant.programs[position - 1]
        torque_nm, controller_ok, good, fault = layout.torque_nm(program, position), True, True, ""
        if self.chance():
            controller_ok = good = False
        elif self.chance():
            torque_nm, good = (
                layout.torque_nm(program, 1 if position == 2 else 2) + 3 * (not layout.limits_by_position),
                False,
            )
        elif layout.variant_by != "expects" and self.chance(0.5):
            program, torque_nm, good = WRONG_PROGRAM, layout.torque_nm(WRONG_PROGRAM, position), False
            if layout.variant_by == "program" or layout.positions == "batch":
                piece.excuses.add("a wrong program hid its variant or position")
        elif self.wiring.can_fail and self.chance(0.5):
            fault = "its curve never came"
        if position in piece.bolts:  # it is hit again
            good = False
            controller_ok |= layout.positions == "batch"  # or its count would be the same as another bolt's
            if not layout.reports_loosenings:
                piece.excuses.add("a second hit cannot be seen to be undone")
        if layout.positions == "batch" and not controller_ok and position > 1:
            previous = piece.bolts.get(position - 1)
            if not previous or not previous.controller_ok:
                piece.excuses.add("a rejected bolt's count fitted two positions")
        piece.released, self.has_tightened = False, True
        piece.tightenings[position] = piece.tightenings.get(position, 0) + 1
        piece.bolts[position] = TightBolt(good, controller_ok, self.tightening_id, piece.visits, seen=not fault)
        self.last_count = position - (not controller_ok and not layout.counts_nok)
        verdict = Outcome.OK if controller_ok else Outcome.NOK
        self.from_tool(position, self.last_count, program, torque_nm, controller=verdict, fault=fault)

    def loosen(self, position):
        self.deliver_curve()
        piece, layout = self.piece, self.layout
        was_latest, bolt = position == piece.latest(), piece.bolts.pop(position)
        if not layout.reports_loosenings:
            return
        piece.released = False
        count = position - layout.counts_down
        if was_latest and not bolt.controller_ok:
            count = position - (not layout.counts_nok)
        program = piece.variant.programs[position - 1]
        self.from_tool(position, count, program, -5, controller=Outcome.OK, operation="loosening")

    def from_tool(self, position, count, program, torque_nm, **fields):
        layout = self.layout
        self.tightening_id += 1
        if layout.positions == "batch":
            fields |= {"batch_size": len(self.piece.positions), "batch_count": count}
        curve = Curve(
            source="tool",
            id=str(self.tightening_id),
            part=self.vin if layout.vin else self.rng.choice(("", "No BCode", "0000")),
            program=str(program),
            position=str(position) if layout.positions == "step" else "",
            spindle=str(position) if layout.positions == "spindle" else "1",
            values={"torque_nm": torque_nm},
            **fields,
        )
        origin = (self.piece, self.piece.is_good())
        if "tool" in self.away:
            self.away["tool"].append((curve, origin))
        elif self.wiring.can_fail and self.rng.random() < 0.2:
            self.curve_on_its_way = (replace(curve, begun=(curve.id,)), origin)
            self.send(events.WorkBegun(source="tool", ticket=curve.id))
        else:
            self.send(curve, origin)

    def deliver_curve(self):
        if self.curve_on_its_way:
            (curve, origin), self.curve_on_its_way = self.curve_on_its_way, None
            self.send(curve, origin)

    def measure(self, channel):
        piece, layout = self.piece, self.layout
        channels = layout.gauge_channels if layout.one_line else (channel,)
        if "gauge" in self.away:
            return
        if not layout.announces_parts:
            self.deliver_curve()
        if self.wiring.can_fail and self.chance(0.5):
            piece.released = False
            if not layout.plc or not piece.unmeasured():
                piece.excuses.add("a garbled line")
            self.send(Reading(source="gauge", fault="garbage"), (piece, False))
            if not layout.plc:
                piece.garbled |= set(channels)  # the operator has not noticed
            elif not piece.unmeasured() or layout.sampled:
                piece.excuses.add("a garbled line")
            return
        if channel not in piece.unmeasured():
            piece.excuses.add("it was measured twice")
        good = not self.chance(1.5)
        other = next(variant for variant in layout.variants if variant is not piece.variant)
        values = dict.fromkeys(channels, layout.size_mm(piece.variant))
        values[channel] = layout.size_mm(piece.variant if good else other)
        piece.readings.append((channels, good))
        piece.released &= good or bool(piece.excuses)  # in doubt, its program may be another
        self.send(Reading(source="gauge", values=values), (piece, piece.is_good()))
        if len(channels) == 1 and (self.chance() or (not good and self.rng.random() < 0.5)):
            piece.readings.pop()
            piece.released = False
            if not good and self.count_rejection(piece):
                piece.excuses.add("a feature was rejected too often")
            if layout.sampled:
                piece.excuses.add("a rejected sample must be measured again")
            self.released = False
            self.send(events.Cancelled(source="gauge", channel=channel))

    def count_rejection(self, piece):
        """Count one rejected reading, and return whether the attempts may have run out."""
        piece.rejections += 1
        return piece.rejections >= self.layout.max_attempts

    def decide(self):
        fate = "released" if self.piece.excuses else self.rng.choice(("released", "scrapped"))
        if decision := self.wiring.about_the_part_here(events.Decision(by="Ann", reason="seen", fate=fate)):
            self.piece.released, self.piece.scrapped = fate == "released", fate == "scrapped"
            if self.piece.scrapped and not (self.layout.plc_names or self.layout.scanner):
                self.piece.excuses.add("stale name")  # it may have had no name yet, so it does not come back
            self.send(decision)
            self.require(self.wiring.plc_releases(self.counter) == self.piece.released, "a decision had no effect")

    # What happens around the work.

    def disturb(self):
        rng, wiring = self.rng, self.wiring
        if rng.random() < 0.3:
            self.send(events.Ack(by="operator"))
        if self.chance(0.3):
            self.send(rng.choice((events.Bypass(by="lead", reason="trial", duration_s=600), events.BypassEnded())))
        if self.chance(0.3):
            wiring.reload(shadow=rng.random() < 0.5)
            self.check()
        if self.away and rng.random() < 0.4:
            self.bring_back(rng.choice(sorted(self.away)))
        if self.chance(0.3):
            self.restart()
        if wiring.can_fail and self.chance(0.5):
            self.take_away(rng.choice(self.devices()))
        if wiring.can_fail and self.layout.plc and not self.curve_on_its_way and self.chance(0.3):
            self.check(wiring.wait(PAUSE_S))

    def devices(self):
        layout = self.layout
        return ["tool", *["gauge"] * bool(layout.gauge_channels), *["scan"] * layout.scanner, *["line"] * layout.plc]

    def take_away(self, device):
        if device not in self.away:
            self.away[device] = []
            if not self.layout.plc:
                self.piece.excuses.add("an outage, and no counter")
            self.send(events.Health(device=device, up=False))

    def bring_back(self, device):
        """The tool then gives what it kept back: fetched from its history, sent again, or only as a gap in its ids."""
        kept = self.away.pop(device)
        if device == "line" and self.counter_seen != self.counter:
            self.away[device] = []
            self.tell_counter()
            del self.away[device]
        if device == "tool":
            self.deliver_curve()
        how = self.rng.choice(("fetched", "sent again", "gap"))
        if kept and how == "gap":
            for _, (piece, _) in kept:
                piece.excuses.add("results were lost")
            kept = [(Curve(source="tool", fault="results were missed"), (kept[-1][1][0], False))]
        if any(piece is not self.piece for _, (piece, _) in kept):
            self.piece.excuses.add("an earlier part's results came late")
        if device == "tool":
            self.piece.tool_outages += 1
            if kept and self.piece.tool_outages > 1:
                self.piece.excuses.add("results came late after a second outage")
        if kept and not self.layout.plc:
            self.piece.excuses.add("an outage, and no counter")
        closed = self.wiring.send(events.Health(device=device, up=True))[1]
        for curve, origin in kept:
            seq, more = self.wiring.send(replace(curve, late=how != "sent again"))
            self.origins[seq] = origin
            closed += more
        self.check(closed)

    def bring_all_back(self):
        for device in self.rng.sample(sorted(self.away), len(self.away)):
            self.bring_back(device)

    def restart(self):
        self.wiring.restart()
        if not self.layout.plc:
            self.piece.excuses.add("an outage, and no counter")
        if self.wiring.can_fail:
            for device in self.devices():
                self.take_away(device)
            self.bring_all_back()

    def send(self, event, origin=None):
        seq, closed = self.wiring.send(event)
        if origin:
            self.origins[seq] = origin
            if origin[0] is self.piece:
                self.box_knows_it_is_here |= not self.layout.plc
                self.released = False
                self.has_had_work |= not self.away and not self.piece.excuses
        self.check(closed)


def _short(event):
    if not hasattr(event, "__struct_fields__"):
        return event
    fields = {name: getattr(event, name) for name in event.__struct_fields__}
    shown = {name: value for name, value in fields.items() if not hasattr(value, "shape") and (value or name == "up")}
    return f"{type(event).__name__} {' '.join(f'{name}={value}' for name, value in shown.items())}"
