"""Keeps a live check's lower control limit from lying below zero on a channel such as a runout."""


def lower_control_limit(calculated: float, mean: float, has_been_negative: bool) -> float:
    """Return the limit for the page to draw. Zero is a natural bound until a reading below it shows otherwise."""
    return calculated if has_been_negative or mean <= 0 else max(calculated, 0.0)
