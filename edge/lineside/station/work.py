"""Puts records at a part's positions, and takes them away again."""

from collections.abc import Sequence

from msgspec.structs import replace

from lineside.core.records import Curve, Record, program_key
from lineside.station import bolts, readings
from lineside.station.batches import RunAheads, note_loosened_bad_bolt
from lineside.station.part import Attempt, Part, Position
from lineside.station.plan import ANY_ONE_RECORD, UNPLANNED, Need, Plan, fitting_plans
from lineside.station.setup import StationConfig


def plans_for(part: Part, config: StationConfig) -> Sequence[Plan]:
    """Return the plans that the part can still have."""
    if not config.plans:
        return (ANY_ONE_RECORD if part.counter is None else config.counted_plan,)
    if not config.plans[0].variant:
        return config.plans
    return fitting_plans(config.plans, part.variant, part.name, part.first_program())


def plan_of(part: Part, config: StationConfig) -> Plan | None:
    """Return the part's plan, or None while that is not known."""
    plans = plans_for(part, config)
    return plans[0] if len(plans) == 1 else None


def need_of(part: Part, source: str, config: StationConfig) -> Need:
    """Return what the part needs from this source, as far as is known."""
    plan = plan_of(part, config)
    return plan.need(source) if plan else UNPLANNED


def program_of(part: Part, config: StationConfig) -> str:
    """Return the program of the part's records that name none, or "" while that is not known."""
    return program_in(plan_of(part, config), part)


def program_in(plan: Plan | None, part: Part) -> str:
    """Return the same for a part whose plan has been looked up already."""
    return (plan.program or part.variant or part.first_program()) if plan else ""


def position_name(positions: Sequence[Position], index: int, need: Need, of_bolt: bool) -> str:
    """Return what a position is called: by the plan, else by the device, else by its place in the order."""
    if index < len(need.bolts):
        return need.bolts[index].position
    if index >= len(positions):
        return str(index + 1)
    return positions[index].name or str(index + 1 if of_bolt else readings.ordinal(index, positions))


def name_of_position(part: Part, source: str, index: int, config: StationConfig) -> str:
    """Return what one of the part's positions is called, or "" while the part's plan is not known."""
    if (plan := plan_of(part, config)) is None:
        return ""
    return position_name(part.work.get(source, []), index, plan.need(source), config.source(source).gives == "curves")


def add_record(part: Part, seq: int, record: Record, config: StationConfig) -> tuple[int, Attempt]:
    """Put a tightening or a reading at its position. Return that position's index, and the attempt to fill in."""
    positions = part.work.setdefault(record.source, [])
    attempt = Attempt(seq, program=record.program, channels=_channels(record, config))
    index, replaces = _place(part, record, config)
    positions += [Position() for _ in range(len(positions), index + 1)]
    position = positions[index]
    if isinstance(record, Curve):
        attempt.batch_count = record.batch_count
        position.spindle = record.spindle
        position.name = bolts.named_position(record, config)
        position.reworked |= position.attempts > 0
        position.attempts += 1
    else:
        position.name = program_key(record.position)
        position.channels = attempt.channels
        # A reading that takes the place of one that said nothing bad is no further attempt.
        if not (replaces and position.standing):
            position.attempts += 1
    if replaces:
        position.standing.clear()
    position.standing.append(attempt)
    if isinstance(record, Curve):
        part.earlier_work = {}
    return index, attempt


def has_room(part: Part, record: Record, config: StationConfig) -> bool:
    """Whether a record that names no part can be this part's, rather than the first of the next."""
    need = need_of(part, record.source, config)
    if need.open_ended or (record.fault and config.source(record.source).several_channels and not record.values):
        is_surely_here = config.source(record.source).sampled and (part.announced or bool(part.begun))
        return is_surely_here or not part.complete
    positions = part.work.get(record.source, [])
    index, replaces = _place(part, record, config)
    position = positions[index] if index < len(positions) else Position()
    if not position.standing:
        if isinstance(record, Curve):
            return index < need.count
        return not readings.is_surplus([*readings.read_so_far(positions), _channels(record, config)], need)
    if not isinstance(record, Curve):
        return replaces and not part.complete
    is_latest = position.latest_seq() == max(other.latest_seq() for other in positions)
    if replaces:
        return position.is_bad() and (is_latest or not part.complete)
    # The batch count says that the bolt which was just rejected is being hit again.
    return position.is_bad() and is_latest and sum(bool(other.standing) for other in positions) < need.count


def loosen(part: Part, curve: Curve, config: StationConfig, run_aheads: RunAheads) -> int | None:
    """Undo the bolt that was loosened, and return its index. None if no bolt stood."""
    if part.earlier_work:  # only a part that has been here before has a bolt to loosen
        part.work, part.earlier_work = part.earlier_work | part.work, {}
    positions, need = part.work.get(curve.source, []), _need_for_placing(part, curve, config)
    curve = _with_count_if_position(part, curve)
    index = bolts.place_of_loosening(curve, positions, need, config, part.visit)
    if index is None:
        return None
    if all(position.latest_seq() < part.visit for position in positions):
        part.batch_counts_repairs |= bolts.begins_fresh_batch(curve, index, need, config)
    is_latest = positions[index].latest_seq() == max(position.latest_seq() for position in positions)
    if is_latest and positions[index].is_bad() and bolts.stays_counted(curve, index, need, config):
        note_loosened_bad_bolt(run_aheads, curve, positions[index].standing[-1].controller_rejected_it())
    positions[index].standing.clear()
    return index


def cancel(part: Part, source: str, channel: str) -> int | None:
    """Undo this visit's latest reading of the channel, and return its `seq`. None if there is none."""
    with_channel = [
        position
        for position in part.work.get(source, [])
        if position.latest_seq() >= part.visit and (not position.channels or channel in position.channels)
    ]
    if not with_channel:
        return None
    position = max(with_channel, key=Position.latest_seq)
    attempt = position.standing.pop()
    if attempt.is_rejected():
        position.reworked = True
    else:  # taking back a reading that said nothing bad costs no attempt
        position.attempts -= 1
    return attempt.seq


def _place(part: Part, record: Record, config: StationConfig) -> tuple[int, bool]:
    """Return the record's index, and whether it replaces what stands there."""
    positions, need = part.work.get(record.source, []), need_of(part, record.source, config)
    if isinstance(record, Curve):
        curve = _with_count_if_position(part, record)
        return bolts.place_of_tightening(curve, positions, _need_for_placing(part, curve, config), config)
    program, channels = program_of(part, config), _channels(record, config)
    if not record.position:
        return readings.place_of_reading(channels, positions, need, program, part.visit), True
    index = bolts.index_of_name(program_key(record.position), positions, need)
    standing = positions[index].standing if index < len(positions) else []
    return index, all(old.seq < part.visit or readings.must_be_measured_again(old, program) for old in standing)


def _with_count_if_position(part: Part, curve: Curve) -> Curve:
    """Return the curve without its batch, if that only counts the repairs of a part that has come back."""
    return replace(curve, batch_size=0) if part.batch_counts_repairs else curve


def _need_for_placing(part: Part, curve: Curve, config: StationConfig) -> Need:
    """Return the need to place a bolt by. While the plan is open, that of the largest which its program allows."""
    plans = plans_for(part, config)
    if len(plans) != 1:
        plans = fitting_plans(plans, "", "", curve.program) or config.plans
    return max((plan.need(curve.source) for plan in plans), key=lambda need: need.count)


def _channels(record: Record, config: StationConfig) -> tuple[str, ...]:
    return tuple(record.values) if config.source(record.source).several_channels else ()
