"""The driver that runs the stations live: one loop for the I/O, one thread for the journal."""
