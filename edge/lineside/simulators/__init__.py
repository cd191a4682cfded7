"""Devices on pseudo-terminals and loopback, and the data that they send."""
