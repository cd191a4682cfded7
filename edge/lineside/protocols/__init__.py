"""Bytes in, events out. Nothing here touches a socket or a clock."""
