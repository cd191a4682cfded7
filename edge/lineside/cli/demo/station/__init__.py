"""`lineside demo --station`: examples/station.toml on simulators, with an operator who builds what is typed."""
