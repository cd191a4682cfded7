"""What every check has in common."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

from lineside.checks.model import Fitted
from lineside.core.records import Finding, Record
from lineside.core.settings import Budget, Settings, Title


class Check:
    """Judges one program's records. The station makes one for each program, so a changeover is not a shift."""

    def judge(self, records: Sequence[Record]) -> list[Finding]:
        """Return one finding for each record, the same however the stream is cut into batches.

        A record that cannot be judged gets an `unjudged` finding with the reason, and leaves the state as it was.
        `warn` is repeated on every record for as long as the evidence stands: the station makes one alarm of that.
        """
        raise NotImplementedError

    def judge_one(self, record: Record) -> Finding:
        """Return the finding for one record, as they come live. A check overrides this only to be quicker."""
        return self.judge([record])[0]

    def state(self) -> Any:
        """Return what must survive a restart, as plain values for MessagePack. Later versions must still read it."""
        return None

    def restore(self, state: Any) -> None:
        """Take up an earlier `state`, perhaps from other settings or another model, and keep what still holds.

        A check whose state can be None gets that back too.
        """

    def relearn(self) -> bool:
        """Forget what was learned from the line. Return False if this check learns nothing there."""
        return False

    def summary(self) -> dict[str, Any]:
        """Return plain JSON values for `status` and the page: limits, or a baseline and the parts it still needs."""
        return {}


class CheckSettings(Settings, frozen=True, kw_only=True):
    """The base class of a check's table in the configuration."""

    # "channel": one number of each record. "row": several, perhaps from several sources. "curve": the samples.
    takes: ClassVar[Literal["channel", "row", "curve"]]
    raises: ClassVar[Literal["nok", "warn"]] = "warn"  # unless it is given another `severity`

    kind: str
    name: str = ""
    title: Title = ""
    source: str = ""
    sources: tuple[str, ...] = ()  # instead of `source`: the part's records are joined into one row
    channel: str = ""  # filled in by the loader where the source leaves no doubt
    shadow: bool = False
    severity: Literal["nok", "warn"] | None = None
    interlock: bool | None = None  # whether it holds a part at the PLC; by default `nok` does and `warn` does not
    by_position: bool = False  # whether each position on the part has a baseline of its own

    def complete(self) -> bool:
        """Whether there is anything to judge by. Before the first model, for one, there is not."""
        return True

    def budget(self, trained_for: float | None) -> float | None:
        """Return the good records to one false alarm, or None for a check that has no such rate, such as `limits`.

        `trained_for` is the budget of the check's model, if it has one.
        """
        return None

    def build(self, fitted: Fitted | None) -> Check:
        """Make the check for one program. Raises UserError if the settings and the model do not go together.

        `fitted` is the program's model, which every learned check is given.
        """
        raise NotImplementedError


class LearnedSettings(CheckSettings, frozen=True, kw_only=True):
    """The base class of the settings of checks that judge with a model."""

    shipped_model: ClassVar[str] = ""  # the file in exported_models/ that serves when `model` is left out

    model: str = ""
    false_alarm_every: Budget | None = None  # by default what the model was trained for: see Fitted.budget

    def complete(self) -> bool:
        return bool(self.model or self.shipped_model)

    def budget(self, trained_for: float | None) -> float | None:
        return (self.false_alarm_every or trained_for) if self.complete() else None
