"""The ordered log of everything that the stations were told, in SQLite."""
