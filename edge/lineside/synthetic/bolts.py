"""Tightening curves from a physical model: an M10 steel bolt with a washer, run down fast and tightened to a torque.

The tool stops at its target whatever the joint does, so every fault here is one that a controller passes.
The shipped tightening model is trained on these curves, so a seed must keep giving the same numbers.
"""

from dataclasses import dataclass, replace

import numpy as np

from lineside.core.records import LOOSENING, TIGHTENING, Curve, Floats, Outcome

FAULTS = ("cross-thread", "missing-washer", "oil", "stick-slip", "re-hit", "early-yield")
TARGET_NM, LOW_NM, HIGH_NM = 45.0, 42.0, 48.0
WORN_DRAG_LOSS = 0.7  # the share of its prevailing torque that a fully worn thread has lost

# The bolt.
_DIAMETER_M = 0.010
_PITCH_MM = 1.5
_WASHER_MM = 2.0
_YIELD_KNEE_N = 600  # it goes from elastic to plastic over about this much force
_YIELD_LOSS = 0.85  # the share of its stiffness that it loses past yield; steel hardens a little, so not all
_THREAD_ENTRY_DEG = 15  # the prevailing torque builds up over about this angle
_RUNOUT = 0.12  # the prevailing torque swings by this share once a turn, as no thread is quite round
_SLIPS_FROM_NM = 0.3 * TARGET_NM  # below this the faces are not pressed hard enough to stick
_BREAKAWAY = 0.8  # the share of its tightening torque at which it comes loose

# The tool.
_SAMPLE_S = 0.0025
_RUNDOWN_DEG_S = 1800.0
_FINAL_DEG_S = 200.0
_SHIFT_NM = 5.0  # it slows down over this much torque as the head seats
_SHIFT_START = 0.4  # and begins to at this share of it
_SPIN_UP_S = 0.08
_RELEASE_S = 0.03
_TOOL_NM_DEG = 12.0  # the socket and the spindle wind up too
_GAIN_NOISE = 0.002  # of the transducer, as a share of the torque
_NOISE_NM = 0.03

# The model's grid.
_STEP_DEG = 0.25
_PAST_SEATING_DEG = 900  # more than the softest faulty joint needs to reach the target


@dataclass(frozen=True)
class JointDesign:
    """A joint as it is drawn. Each real one scatters about these values."""

    rundown_deg: float = 1440
    drag_nm: float = 0.8  # prevailing torque
    stiffness_n_deg: float = 225  # clamp force for each degree
    target_nm: float = TARGET_NM  # another target makes it a larger or smaller bolt: all torques scale with it


STANDARD = JointDesign()

# Five, three and four values, so that sixty designs in a row all differ, and neighbours differ in everything.
_RUNDOWNS_DEG = (STANDARD.rundown_deg, 900, 1980, 1150, 2340)
_DRAGS_NM = (STANDARD.drag_nm, 1.6, 0.5)
_STIFFNESSES_N_DEG = (STANDARD.stiffness_n_deg, 135, 300, 175)
DESIGNS = len(_RUNDOWNS_DEG) * len(_DRAGS_NM) * len(_STIFFNESSES_N_DEG)


def joint_design(number: int, target_nm: float = TARGET_NM) -> JointDesign:
    """Return one of a series of visibly different joints. Number 0 is the standard one."""
    return JointDesign(
        rundown_deg=_RUNDOWNS_DEG[number % len(_RUNDOWNS_DEG)],
        drag_nm=_DRAGS_NM[number % len(_DRAGS_NM)],
        stiffness_n_deg=_STIFFNESSES_N_DEG[number % len(_STIFFNESSES_N_DEG)],
        target_nm=target_nm,
    )


@dataclass(frozen=True)
class _RealJoint:
    """One real joint, with its scatter and its fault."""

    rundown_deg: float
    drag_nm: float
    snug_deg: float  # the faces bed in over about this angle
    stiffness_n_deg: float
    nut_factor: float  # torque = nut factor × diameter × clamp force
    yield_n: float
    galling_nm: float = 0.0  # what a crossed thread has added by the end of the rundown
    slip_share: float = 0.0  # how far the torque drops at each slip
    slip_deg: float = 5.0
    held_nm: float = 0.0  # a bolt that is already tight does not turn below this


def bolt(
    rng: np.random.Generator, fault: str | None = None, design: JointDesign = STANDARD, wear: float = 0.0
) -> Curve:
    """Return one tightening, evenly spaced in time, with its release.

    `fault` is one of FAULTS, or None for a good joint. `wear` goes from 0 for a new thread to 1 for a worn one.
    """
    joint = _good_joint(design, rng)
    joint = replace(joint, drag_nm=joint.drag_nm * (1 - WORN_DRAG_LOSS * wear))
    if fault is not None:
        joint = _with_fault(joint, fault, rng)
    shut_off_nm = TARGET_NM + rng.uniform(-0.6, 1.0)
    angle, torque = _torque_by_angle(joint, shut_off_nm, rng)
    angle, torque = _sampled_in_time(angle, torque, rng)
    return _measured(angle, torque, design, rng)


def loosening(rng: np.random.Generator, design: JointDesign = STANDARD) -> Curve:
    """Return the curve of a tight bolt that is undone by one turn. Its angle and torque are negative."""
    joint = _good_joint(design, rng)
    breakaway_nm = _BREAKAWAY * TARGET_NM
    angle = np.arange(0, 360, _FINAL_DEG_S * _SAMPLE_S)
    winding_up = angle * _TOOL_NM_DEG
    turned = angle - breakaway_nm / _TOOL_NM_DEG
    unclamping = breakaway_nm - turned * joint.stiffness_n_deg * joint.nut_factor * _DIAMETER_M
    torque = np.minimum(winding_up, np.maximum(unclamping, joint.drag_nm))
    return _measured(-angle, -torque, design, rng, operation=LOOSENING)


def _good_joint(design: JointDesign, rng: np.random.Generator) -> _RealJoint:
    return _RealJoint(
        rundown_deg=rng.normal(design.rundown_deg, 55),
        drag_nm=design.drag_nm * rng.lognormal(0, 0.15),
        snug_deg=6 * rng.lognormal(0, 0.15),
        stiffness_n_deg=design.stiffness_n_deg * rng.lognormal(0, 0.025),
        nut_factor=0.2 * rng.lognormal(0, 0.04),
        yield_n=37_000 * rng.lognormal(0, 0.03),
    )


def _with_fault(joint: _RealJoint, fault: str, rng: np.random.Generator) -> _RealJoint:
    match fault:
        case "cross-thread":  # it rubs more and more, and seats early
            return replace(joint, galling_nm=rng.uniform(3, 14), rundown_deg=joint.rundown_deg * rng.uniform(0.6, 1))
        case "missing-washer":  # further to go, and a shorter, stiffer grip
            return replace(
                joint,
                rundown_deg=joint.rundown_deg + 360 * _WASHER_MM / _PITCH_MM,
                stiffness_n_deg=joint.stiffness_n_deg * rng.uniform(1.1, 1.25),
                snug_deg=joint.snug_deg * 0.6,
            )
        case "oil":  # the same torque now stretches the bolt much further
            slippery = rng.uniform(0.6, 0.75)
            return replace(joint, nut_factor=joint.nut_factor * slippery, drag_nm=joint.drag_nm * slippery)
        case "stick-slip":  # the head turns in jerks
            return replace(joint, slip_share=rng.uniform(0.08, 0.25), slip_deg=rng.uniform(4, 9))
        case "re-hit":  # all that turns freely is the play in the socket
            return replace(joint, rundown_deg=rng.uniform(10, 50), drag_nm=0.1, held_nm=rng.uniform(38, 44))
        case "early-yield":  # a soft bolt begins to stretch below the target
            return replace(joint, yield_n=rng.uniform(0.7, 0.88) * TARGET_NM / (joint.nut_factor * _DIAMETER_M))
    raise ValueError(f"no fault is called {fault!r}; there are {', '.join(FAULTS)}")


def _torque_by_angle(joint: _RealJoint, shut_off_nm: float, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Return evenly spaced angles and the torque at each, up to where the tool shuts off."""
    angle = np.arange(0, joint.rundown_deg + _PAST_SEATING_DEG, _STEP_DEG)
    torque = _prevailing_torque(joint, angle, rng) + _clamping_torque(joint, angle - joint.rundown_deg)

    # Stick-slip is a sawtooth with teeth of uneven length.
    slips = np.cumsum(rng.uniform(0.5, 1.5, len(angle))) * _STEP_DEG / joint.slip_deg
    dropped = joint.slip_share * (1 - slips % 1)
    torque *= 1 - np.where(torque > _SLIPS_FROM_NM, dropped, 0)

    end = int((torque >= shut_off_nm).argmax()) + 1
    return angle[:end], np.minimum(torque[:end], shut_off_nm)


def _prevailing_torque(joint: _RealJoint, angle: Floats, rng: np.random.Generator) -> Floats:
    """Return what it takes to turn the thread alone."""
    once_a_turn = np.sin(np.radians(angle) + rng.uniform(0, 2 * np.pi))
    progress = np.clip(angle / joint.rundown_deg, 0, 1)
    engaged = -np.expm1(-angle / _THREAD_ENTRY_DEG)
    torque: Floats = (joint.drag_nm + joint.galling_nm * progress**1.5) * (1 + _RUNOUT * once_a_turn) * engaged
    return torque


def _clamping_torque(joint: _RealJoint, past_seating_deg: Floats) -> Floats:
    """Return what it takes to stretch the bolt. `logaddexp(0, x)` is a ramp with a rounded corner."""
    if joint.held_nm:
        wound_up = np.clip(past_seating_deg * _TOOL_NM_DEG, 0, joint.held_nm)
        turned_deg = np.maximum(past_seating_deg - joint.held_nm / _TOOL_NM_DEG, 0)
        return wound_up + turned_deg * joint.stiffness_n_deg * joint.nut_factor * _DIAMETER_M
    elastic_n = joint.stiffness_n_deg * joint.snug_deg * np.logaddexp(0, past_seating_deg / joint.snug_deg)
    past_yield_n = _YIELD_KNEE_N * np.logaddexp(0, (elastic_n - joint.yield_n) / _YIELD_KNEE_N)
    clamp_n: Floats = elastic_n - _YIELD_LOSS * past_yield_n
    return clamp_n * joint.nut_factor * _DIAMETER_M


def _sampled_in_time(angle: Floats, torque: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Return the angles and torques that the tool records as it speeds up, slows down, stops and lets go."""
    slowed = np.clip(np.maximum.accumulate(torque) / _SHIFT_NM - _SHIFT_START, 0, 1)
    speed = _RUNDOWN_DEG_S * (_FINAL_DEG_S / _RUNDOWN_DEG_S) ** slowed * rng.normal(1, 0.01)
    # From rest it gains speed evenly. The tenth of a degree keeps the first speed above zero.
    speed = np.minimum(speed, np.sqrt(2 * _RUNDOWN_DEG_S / _SPIN_UP_S * (angle + 0.1)))
    reached_s = np.cumsum(np.gradient(angle) / speed)
    times_s = np.arange(reached_s[-1], 0, -_SAMPLE_S)[::-1]  # counted back from the end, so that the peak is a sample

    since_stop_s = np.arange(1, 5 * _RELEASE_S / _SAMPLE_S) * _SAMPLE_S
    letting_go = np.exp(-since_stop_s / _RELEASE_S) * torque[-1]
    unwinding = angle[-1] - (torque[-1] - letting_go) / _TOOL_NM_DEG
    return (
        np.concatenate([[0], np.interp(times_s, reached_s, angle), unwinding]),
        np.concatenate([[0], np.interp(times_s, reached_s, torque), letting_go]),
    )


def _measured(
    angle: Floats, torque: Floats, design: JointDesign, rng: np.random.Generator, operation: str = TIGHTENING
) -> Curve:
    """Return the curve as the controller reports it: at the design's size, with noise, and rounded."""
    torque = torque * (1 + rng.normal(0, _GAIN_NOISE, len(torque))) + rng.normal(0, _NOISE_NM, len(torque))
    torque = np.round(torque * (design.target_nm / TARGET_NM), 3)
    angle = np.round(angle, 2)
    return Curve(
        angle_deg=angle,
        torque_nm=torque,
        time_s=np.arange(len(angle), dtype=np.float64) * _SAMPLE_S,
        controller=Outcome.OK,
        operation=operation,
        values={"torque_nm": round(float(np.abs(torque).max()), 2), "angle_deg": float(round(np.abs(angle).max()))},
        units={"torque_nm": "Nm", "angle_deg": "deg"},
    )
