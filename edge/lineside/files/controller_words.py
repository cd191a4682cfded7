"""What tightening controllers call the program and their own verdict, and how they write that verdict."""

import re

from lineside.core.records import Outcome

PROGRAM_NAME = re.compile(
    r"(p[ -]?set|parameter[ _]?set|prg|prog|program(me?)?|程序)([ _.-]*(id|no|nr|number|nummer|name|#|号))?\.?", re.I
)
# Not "batch status" or "job status", which are NOK until the last bolt is done.
RESULT_NAME = re.compile(
    r"((overall|total|final|tightening|cycle|result|torque|angle|gesamt|拧紧)[ _]?)?"
    r"(result|status|verdict|judge?ment|ergebnis|bewertung|结果|判定)|ok ?/ ?n(ok|g)|io ?/ ?nio|pass ?/ ?fail",
    re.I,
)
_OK = re.compile(r"ok|i\.? ?o\.?|pass(ed)?|good|accept(ed)?|合格", re.I)
_NOK = re.compile(r"(nok|not ok|n\.? ?i\.? ?o|ng|fail(ed)?|bad|reject(ed)?|abort(ed)?|不合格)(?![a-z]).*", re.I)


def verdict_in(cell: str) -> Outcome | None:
    """Return the verdict that the cell gives, if any. A NOK may have its reason behind it."""
    cell = cell.strip()
    if _NOK.fullmatch(cell):
        return Outcome.NOK
    return Outcome.OK if _OK.fullmatch(cell) else None
