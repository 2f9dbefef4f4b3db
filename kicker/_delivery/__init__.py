"""Decides what the charm has yet to see, and when to kick it. There is no I/O here."""
