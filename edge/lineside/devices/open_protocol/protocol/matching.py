"""Decides which curve is which result's. It never guesses: what could be paired in two ways stays unpaired.

A pair always has to agree (see `agreement`). Equal ids then settle it, unless this controller numbers its curves apart
from its results, or not at all. That is found out from the pairs themselves.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from typing import NamedTuple

from lineside.core.records import TIGHTENING, Curve
from lineside.devices.open_protocol.protocol.agreement import (
    CurveBesideResult,
    PairDistance,
    agrees,
    came_together,
    fit,
    other_origin,
)
from lineside.devices.open_protocol.protocol.curves import operation
from lineside.devices.open_protocol.protocol.held import Held
from lineside.devices.open_protocol.protocol.options import Options
from lineside.devices.open_protocol.protocol.outbox import Outbox

_MAX_COMPARED = 16  # of the results and of the curves that wait, the oldest: each is compared with each
_MEMO = "curve-ids"


class Ids(Enum):
    """What the ids of this controller's curves are good for."""

    UNKNOWN = b"unknown"  # no pair has shown it yet
    EQUAL = b"equal"  # a curve bears its result's
    USELESS = b"useless"  # curves are numbered in another way


class Match(NamedTuple):
    """A result, and the curve that is taken to be its own."""

    result: Held
    curve: Held
    fit: CurveBesideResult

    @property
    def record(self) -> Curve:
        return self.fit.curve

    def has_one_id(self) -> bool:
        return self.result.id == self.curve.id


class Matcher:
    """Its methods take the results and the curves that wait, oldest first. For pairs, only whole ones are given."""

    def __init__(self, options: Options, out: Outbox) -> None:
        self._options, self._out = options, out
        self.ids = Ids.USELESS if options.pair_by == "time" else Ids.UNKNOWN

    def restore(self, memo: Mapping[str, bytes]) -> None:
        if _MEMO in memo and self._options.pair_by == "id":
            self.ids = Ids(memo[_MEMO])

    def at_once(self, results: Sequence[Held], curves: Sequence[Held], nothing_else: bool) -> list[Match]:
        """Return the pairs that nothing still to come could put in doubt. With `nothing_else`, no more is waiting."""
        if self.ids is Ids.USELESS or curves[0].id is None:
            alone = nothing_else and len(results) == len(curves) == 1
            return self._learn(self._sent_as_one(results[0], curves[0]) if alone else [])

        same_id = self._same_id(results, curves)
        if self.ids is Ids.EQUAL and len(results) == len(curves) == 1:  # the usual case
            return same_id
        chosen = _unambiguous([match for match in same_id if agrees(match.fit, same_id=True)])
        chosen += [m for m in _only_ones(same_id, chosen) if self.ids is Ids.EQUAL or not len(m.record.torque_nm)]
        paired = _members(chosen)
        left = [held for held in (*results[:_MAX_COMPARED], *curves[:_MAX_COMPARED]) if held not in paired]
        sure = [match for match in chosen if self.ids is Ids.EQUAL or match.fit.distance.seconds == 0]
        return self._learn([match for match in sure if not self._has_rival(match, left)])

    def after_waiting(self, results: Sequence[Held], curves: Sequence[Held], last_chance: bool) -> list[Match]:
        """Return the pairs, now that no more is expected. Mark what agrees with something and stays unpaired.

        With `last_chance`, one of them is about to time out.
        """
        same_id = [] if self.ids is Ids.USELESS else self._same_id(results, curves)
        by_id = _unambiguous([match for match in same_id if agrees(match.fit, same_id=True)])
        compared = itertools.product(results[:_MAX_COMPARED], curves[:_MAX_COMPARED])
        agreeing = [m for pair in compared if (m := self._match(*pair)) and agrees(m.fit, m.has_one_id())]
        by_agreement = _unambiguous(agreeing)
        chosen = by_agreement if self._is_better(by_agreement, by_id) else by_id
        if not by_id and not last_chance and self._is_slight_evidence(chosen):
            chosen = []
        self._learn(chosen)
        if self.ids is not Ids.USELESS:  # what is left with one id belongs together, though it cannot be judged
            chosen = chosen + _only_ones(same_id, chosen)

        paired = _members(chosen)
        in_doubt = _members([match for match in agreeing if paired.isdisjoint((match.result, match.curve))])
        for held in (*results, *curves):
            held.in_doubt = held in in_doubt
        return chosen

    def may_own(self, result: Held, curve: Held) -> bool:
        """Return whether the curve may be this result's, as far as can be told without its samples."""
        if self.ids is Ids.EQUAL and curve.id not in (None, result.id):
            return False
        return not other_origin(result, curve, self._options)

    def nobody_elses(self, result: Held, results: Sequence[Held], curves: Sequence[Held]) -> Held | None:
        """Return the one curve that can only be this result's, though it is not whole or does not show its torque."""
        assert result.result
        own = [curve for curve in curves if not curve.is_maybe_repeat() and self.may_own(result, curve)]
        if self.ids is not Ids.USELESS and any(curve.id is not None for curve in own):
            own = [curve for curve in own if curve.id == result.id]
            results = [other for other in results if other.id == result.id]
        elif operation(result.result, self._options) != TIGHTENING:  # it need not have a curve at all
            return None
        if len(own) != 1 or result.in_doubt or own[0].in_doubt:
            return None
        return None if any(self.may_own(other, own[0]) for other in results if other is not result) else own[0]

    def doubt_ids(self) -> None:
        """Stop trusting that ids are equal, since a curve that agreed with a result has timed out beside it."""
        if self.ids is Ids.EQUAL:
            self._note(Ids.UNKNOWN)

    def _note(self, ids: Ids) -> None:
        if ids is not self.ids:
            self.ids, self._out.memo[_MEMO] = ids, ids.value

    def _match(self, result: Held, curve: Held) -> Match | None:
        found = fit(result, curve, self._options)
        return Match(result, curve, found) if found else None

    def _same_id(self, results: Sequence[Held], curves: Sequence[Held]) -> list[Match]:
        """Return the pairs with one id that agree in all but perhaps the torque."""
        by_id: dict[int | None, list[Held]] = {}
        for curve in curves:
            by_id.setdefault(curve.id, []).append(curve)
        pairs = ((result, curve) for result in results for curve in by_id.get(result.id, ()))
        return [match for pair in itertools.islice(pairs, _MAX_COMPARED**2) if (match := self._match(*pair))]

    def _sent_as_one(self, result: Held, curve: Held) -> list[Match]:
        if not came_together(result, curve) or (curve.is_maybe_repeat() and curve.order < result.order):
            return []
        match = self._match(result, curve)
        return [match] if match and agrees(match.fit, match.has_one_id()) and not match.fit.distance.seconds else []

    def _has_rival(self, match: Match, left: Sequence[Held]) -> bool:
        """Return whether something older that is left over would fit one half of the pair as well."""
        for held in left:
            if held.result and held.order < match.result.order:
                rival = self._match(held, match.curve)
            elif held.samples and held.order < match.curve.order:
                rival = self._match(match.result, held)
            else:
                continue
            fits_as_well = rival and (match.record.fault or rival.fit.distance <= match.fit.distance)
            if rival and fits_as_well and agrees(rival.fit, rival.has_one_id()):
                return True
        return False

    def _is_better(self, by_agreement: Sequence[Match], by_id: Sequence[Match]) -> bool:
        """Return whether the pairs that leave ids aside explain more of what has come."""
        if self.ids is Ids.EQUAL:
            # One such pair may as well be a result that lost its curve, beside a curve that lost its result.
            numbered_apart = [m for m in by_agreement if not m.has_one_id() and not m.fit.distance.seconds]
            return len(by_agreement) > len(by_id) and len(numbered_apart) > 1
        if len(by_agreement) != len(by_id):
            return len(by_agreement) > len(by_id)
        return _seconds_apart(by_agreement) < _seconds_apart(by_id)

    def _is_slight_evidence(self, chosen: Sequence[Match]) -> bool:
        """Return whether one pair alone would show the ids useless, while each half may yet get its own partner."""
        if self.ids is not Ids.UNKNOWN or len(chosen) != 1 or chosen[0].curve.id is None:
            return False
        (match,) = chosen
        return not match.fit.is_exact or match.result.restored or match.curve.restored

    def _learn(self, chosen: list[Match]) -> list[Match]:
        """Note what these pairs show of the ids, and return them."""
        telling = [match for match in chosen if match.curve.id is not None and not match.record.fault]
        if telling and self._options.pair_by == "id":
            self._note(Ids.EQUAL if all(match.has_one_id() for match in telling) else Ids.USELESS)
        return chosen


def _unambiguous(agreeing: list[Match]) -> list[Match]:
    """Return the pairs that can be made in only one way, where each half takes the partners that are closest to it."""
    if len(agreeing) < 2:
        return agreeing
    least: dict[Held, PairDistance] = {}
    for match in agreeing:
        for held in (match.result, match.curve):
            least[held] = min(least.get(held, match.fit.distance), match.fit.distance)
    closest = [match for match in agreeing if least[match.result] == least[match.curve] == match.fit.distance]
    return [match for group in _groups(closest) for match in _told_apart(group)]


def _groups(matches: list[Match]) -> Iterator[list[Match]]:
    """Yield the matches in groups that share no result and no curve."""
    while matches:
        members, size = {matches[0].result}, 0
        while size < len(members):
            size = len(members)
            members |= _members([match for match in matches if match.result in members or match.curve in members])
        yield [match for match in matches if match.result in members]
        matches = [match for match in matches if match.result not in members]


def _told_apart(group: list[Match]) -> list[Match]:
    """Return the pairs in a group of results and curves that all look alike, or none if nothing tells."""
    if len(group) == 1:
        return group
    results = sorted({match.result for match in group}, key=lambda held: held.order)
    curves = sorted({match.curve for match in group}, key=lambda held: held.order)
    exact = [match for match in group if match.fit.is_exact]
    if len(exact) == min(len(results), len(curves)) and len(_members(exact)) == 2 * len(exact):
        return exact
    if len(results) != len(curves) or not (_took_turns(results, curves) or _are_in_sequence(results)):
        return []
    partners = dict(zip(results, curves, strict=True))
    in_order = [match for match in group if partners[match.result] is match.curve]
    return in_order if len(in_order) == len(results) else []


def _took_turns(results: Sequence[Held], curves: Sequence[Held]) -> bool:
    """Return whether results and curves came by turns."""
    arrived = sorted((*results, *curves), key=lambda held: held.order)
    return all(bool(one.result) != bool(other.result) for one, other in itertools.pairwise(arrived))


def _are_in_sequence(held_results: Sequence[Held]) -> bool:
    """Return whether one spindle made these one after another, so that their curves keep that order."""
    results = [held.result for held in held_results if held.result]
    return len({result.spindle for result in results}) == 1 and len({result.time for result in results}) == len(results)


def _only_ones(same_id: Sequence[Match], chosen: Sequence[Match]) -> list[Match]:
    """Return the pairs that are left, where neither half has another partner with its id."""
    paired = _members(chosen)
    left = [match for match in same_id if paired.isdisjoint((match.result, match.curve))]
    return [group[0] for group in _groups(left) if len(group) == 1]


def _members(matches: Sequence[Match]) -> set[Held]:
    return {held for match in matches for held in (match.result, match.curve)}


def _seconds_apart(matches: Sequence[Match]) -> float:
    return sum(match.fit.distance.seconds for match in matches)
