"""How teaching reaches the daemon: over its control socket, from the command and from the page's threads alike."""

from collections.abc import Sequence
from pathlib import Path

from lineside.core.errors import UserError
from lineside.core.events import Label
from lineside.daemon.control import ControlRequest, NotRunning, ask

_LABELS_A_REQUEST = 10  # so that a request stays within the 64 kB of one line, however long its texts are


class LineBySocket:
    """The daemon that runs on this `data_dir`, if one does."""

    def __init__(self, data_dir: Path) -> None:
        self._data_dir = data_dir

    def label(self, labels: Sequence[Label]) -> None:
        """Put these labels in the journal."""
        try:
            for first in range(0, len(labels), _LABELS_A_REQUEST):
                ask(self._data_dir, ControlRequest(labels=list(labels[first : first + _LABELS_A_REQUEST])))
        except NotRunning as error:
            raise UserError(f"{error}, and only the daemon writes labels into the journal") from error

    def take_up_taught(self, by: str, via: str) -> bool:
        """Have the daemon judge by what is now taught, and return False if none is running."""
        try:
            ask(self._data_dir, ControlRequest("reload", by=by, via=via, only_taught=True))
        except NotRunning:
            return False
        return True
