"""A curve's samples, turned so that everything else can ignore which way the tool ran."""

import math
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

_TINY = 1e-9  # stands in for an angle or a torque of zero, which others divide by


class Samples(Protocol):
    """What `Aligned` reads of a curve."""

    @property
    def angle_deg(self) -> NDArray[np.float64]: ...

    @property
    def torque_nm(self) -> NDArray[np.float64]: ...


class Aligned:
    """A curve turned so that its angle rises from 0 and its peak is positive. Turning back counts as standing still."""

    __slots__ = (
        "direction",
        "end_deg",
        "peak_at",
        "peak_nm",
        "sign",
        "start_deg",
        "torque_nm",
        "total_deg",
        "turned_deg",
    )

    def __init__(self, curve: Samples) -> None:
        angle, torque = curve.angle_deg, curve.torque_nm
        self.start_deg, self.end_deg = angle.item(0), angle.item(-1)
        rises = angle.item(len(angle) // 2) + self.end_deg >= 2 * self.start_deg
        self.direction = 1.0 if rises else -1.0
        self.turned_deg: NDArray[np.float64] = np.maximum.accumulate(
            angle - self.start_deg if rises else self.start_deg - angle
        )
        self.total_deg: float = self.turned_deg.item(-1) or _TINY
        self.peak_at = int(np.abs(torque).argmax())
        self.sign = math.copysign(1, torque.item(self.peak_at))
        self.torque_nm = torque if self.sign > 0 else -torque
        self.peak_nm: float = self.torque_nm.item(self.peak_at) or _TINY

    def own_deg(self, turned_deg: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return these angles on the curve's own axis."""
        return self.start_deg + self.direction * turned_deg
