"""Which position a tightening is at, and which bolt a loosening undoes."""

from collections.abc import Sequence

from lineside.core.records import Curve, Outcome, program_key
from lineside.station.part import Position
from lineside.station.plan import Need
from lineside.station.setup import StationConfig


def named_position(curve: Curve, config: StationConfig) -> str:
    """Return the position that the controller names outright, or ""."""
    if config.position_by == "order":
        return ""
    return program_key(curve.spindle if config.position_by == "spindle" else curve.position)


def lone_position(curve: Curve, config: StationConfig) -> str:
    """Return the position of a curve that belongs to no part, as far as the curve alone tells."""
    if (named := named_position(curve, config)) or config.position_by != "auto" or curve.batch_size < 2:
        return named
    if curve.controller is Outcome.NOK:  # controllers count only what they accept
        return str(curve.batch_count % curve.batch_size + 1)
    return str(curve.batch_count) if curve.batch_count else ""


def place_of_tightening(
    curve: Curve, positions: Sequence[Position], need: Need, config: StationConfig
) -> tuple[int, bool]:
    """Return the tightening's index among the positions, and whether it replaces the bolt that stands there.

    It replaces one only where the controller reports no loosenings. The index can lie past the end of the list.
    """
    index = _stated_index(curve, positions, need, config)
    if index is not None:
        return index, not config.reports_loosenings
    if not config.reports_loosenings:
        for index, position in enumerate(positions):
            if len(position.standing) == 1 and position.is_bad() and _same_spindle(position, curve, config):
                return index, True
    return _next_in_order(curve, positions, need, config), False


def place_of_loosening(
    curve: Curve, positions: Sequence[Position], need: Need, config: StationConfig, visit: int
) -> int | None:
    """Return the index of the bolt that the loosening undoes, or None if no bolt stands."""
    newest_first = sorted(
        (index for index, position in enumerate(positions) if position.standing),
        key=lambda index: -positions[index].latest_seq(),
    )
    if not newest_first:
        return None
    if name := named_position(curve, config):
        stated: int | None = index_of_name(name, positions, need)
    else:
        stated = _loosened_by_batch_count(curve, positions[newest_first[0]], need, config)
    if stated in newest_first:
        return stated
    candidates = [index for index in newest_first if _same_spindle(positions[index], curve, config)] or newest_first
    # A part comes back to have its bad bolts mended, not its last one.
    bad = [index for index in candidates if positions[index].is_bad()]
    if candidates[0] not in bad:
        return next((index for index in bad if positions[index].latest_seq() < visit), candidates[0])
    return candidates[0]


def is_behind_later_bolts(index: int, positions: Sequence[Position], config: StationConfig, visit: int) -> bool:
    """Whether a loosening of this bolt would be taken for a later one, as the controller names no position."""
    position = positions[index]
    if position.name or not config.reports_loosenings or position.latest_seq() < visit:
        return False
    rivals = [other for other in positions if other.spindle == position.spindle or config.position_by == "order"]
    return any(other.latest_seq() > position.latest_seq() for other in rivals)


def begins_fresh_batch(loosening: Curve, index: int, need: Need, config: StationConfig) -> bool:
    """Whether the controller has counted nothing yet, so that it will call the redo of this later bolt its first."""
    return loosening.batch_count == 0 and index in _batch(loosening, need, config)[1:]


def stays_counted(loosening: Curve, index: int, need: Need, config: StationConfig) -> bool:
    """Whether the controller's batch count still includes the bolt at this index, which has just been loosened."""
    batch = _batch(loosening, need, config)
    return index in batch and batch.index(index) + 1 == loosening.batch_count and not config.loosening_counts_down


def index_of_name(name: str, positions: Sequence[Position], need: Need) -> int:
    """Return the index of the position that a device names, by the plan's name for it or by its number."""
    names = [bolt.position for bolt in need.bolts]
    if name in names:
        return names.index(name)
    if name.isdecimal() and 1 <= int(name) <= len(names):
        return int(name) - 1
    known = [position.name for position in positions]
    return known.index(name) if name in known else max(len(positions), len(names))


def _stated_index(curve: Curve, positions: Sequence[Position], need: Need, config: StationConfig) -> int | None:
    """Return the index that the controller states, outright or by its batch count."""
    if name := named_position(curve, config):
        return index_of_name(name, positions, need)
    batch, count = _batch(curve, need, config), curve.batch_count
    if not batch or not 0 <= count <= len(batch):
        return None
    if curve.controller is not Outcome.NOK:
        return batch[count - 1] if count else None
    # Most controllers count only what they accept, so a rejected bolt carries the count of the bolt before it.
    if count == 0 or (count == len(batch) and not any(_at(positions, index).attempts for index in batch)):
        return batch[0]
    at_count = _at(positions, batch[count - 1])
    if not at_count.standing or (at_count.is_bad() and not config.reports_loosenings):
        return batch[count - 1]
    earlier = at_count.standing[-1]
    counts_rejected_bolts = earlier.controller_rejected_it() and earlier.batch_count == count
    return batch[count - 1] if counts_rejected_bolts else batch[count % len(batch)]


def _loosened_by_batch_count(curve: Curve, latest: Position, need: Need, config: StationConfig) -> int | None:
    """Return the index that a loosening's batch count points at, or None where it means the latest bolt."""
    attempt = latest.standing[-1]
    if attempt.controller_rejected_it() and attempt.batch_count == curve.batch_count:
        return None
    if latest.is_bad() and not attempt.controller_rejected_it() and attempt.batch_count == curve.batch_count + 1:
        return None  # the controller has counted down for the bolt that the lamp is red for
    batch = _batch(curve, need, config)
    count = curve.batch_count + 1 if config.loosening_counts_down else curve.batch_count
    return batch[count - 1] if 1 <= count <= len(batch) else None


def _batch(curve: Curve, need: Need, config: StationConfig) -> Sequence[int]:
    """Return the indexes that the controller's batch counts through: all of the tool's, or those of one program.

    A batch of any other size says nothing about this part.
    """
    if config.position_by != "auto" or need.open_ended or need.count < 2 or not curve.batch_size:
        return ()
    if any(bolt.spindle for bolt in need.bolts):
        return ()
    if curve.batch_size == need.count:
        return range(need.count)
    program = program_key(curve.program)
    of_program = [index for index, bolt in enumerate(need.bolts) if program in bolt.programs]
    return of_program if len(of_program) == curve.batch_size else ()


def _next_in_order(curve: Curve, positions: Sequence[Position], need: Need, config: StationConfig) -> int:
    """Return a loosened position if there is one, else the next that is to do, else the latest bolt's."""
    size = len(positions) + 1 if need.open_ended else need.count
    free = [index for index in range(size) if _is_free_for(curve, index, positions, need, config)]
    if loosened := [index for index in free if _at(positions, index).attempts]:
        program = program_key(curve.program)
        return next((index for index in loosened if need.bolts and program in need.bolts[index].programs), loosened[0])
    if free:
        return free[0]
    # One too many is taken for a second hit on a tight bolt. Loosening it then leaves that bolt to do again,
    # whereas a position of its own would leave the part looking complete with a bolt loose.
    return max(
        range(len(positions)),
        key=lambda index: (_same_spindle(positions[index], curve, config), positions[index].latest_seq()),
        default=need.count,
    )


def _is_free_for(curve: Curve, index: int, positions: Sequence[Position], need: Need, config: StationConfig) -> bool:
    position = _at(positions, index)
    if position.standing:
        return False
    if need.bolts and need.bolts[index].spindle:
        return need.bolts[index].spindle == program_key(curve.spindle)
    return need.count == 1 or _same_spindle(position, curve, config)


def _same_spindle(position: Position, curve: Curve, config: StationConfig) -> bool:
    """Whether this curve's spindle can have worked at the position. A fixed spindle reaches only its own bolt."""
    return config.position_by == "order" or not (position.spindle and curve.spindle != position.spindle)


_UNTOUCHED = Position()


def _at(positions: Sequence[Position], index: int) -> Position:
    return positions[index] if index < len(positions) else _UNTOUCHED
