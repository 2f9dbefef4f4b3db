"""Puts the daemon on a machine, keeps it there, and takes it off."""
