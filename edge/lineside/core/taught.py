"""A model that was taught at the line and is in force, as the configuration and the journal know it."""

from msgspec import Struct


class ModelInForce(Struct, frozen=True, kw_only=True):
    """It judges one program of one tool, in the place of the configuration's model or in shadow beside it."""

    source: str
    program: str  # without leading zeros; empty for a tool that names no programs
    sha256: str
    in_shadow: bool = False

    def name(self) -> str:
        """Return what the list of changes and the reports call it."""
        subject = f"{self.source} program {self.program}" if self.program else self.source
        return f"on trial for {subject}" if self.in_shadow else f"taught for {subject}"
