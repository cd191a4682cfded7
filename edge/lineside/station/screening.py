"""What is known of a record before any check sees it."""

from lineside.core.records import (
    CONTROLLER_REJECTED,
    NOT_A_TIGHTENING,
    RECORDED,
    TIGHTENING,
    Curve,
    Finding,
    Outcome,
    Record,
)
from lineside.station.release import doubt


def screen(record: Record) -> tuple[list[Finding], bool]:
    """Return the controller's verdict and the record's own faults as findings, and whether checks may see it."""
    findings, fault = [], record.fault
    if type(record) is Curve:
        if record.controller is Outcome.NOK:
            reason = ": ".join(filter(None, [CONTROLLER_REJECTED, record.controller_reason]))
            findings.append(Finding(check="controller", outcome=Outcome.NOK, reason=reason, interlock=True))
        if record.operation != TIGHTENING:
            return [*findings, doubt(RECORDED, NOT_A_TIGHTENING + record.operation, "record")], False
        if len(record.torque_nm) or not record.values:  # a controller without curves sends only its final values
            fault = fault or record.flaw()
    if fault:
        return [*findings, doubt("faulty", fault, "record")], False
    return findings, True
