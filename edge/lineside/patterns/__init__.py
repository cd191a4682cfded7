"""The parts of the pattern check: a baseline says what is usual, the detector when, and the namer what."""
