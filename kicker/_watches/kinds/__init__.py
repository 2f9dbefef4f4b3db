"""One file for each kind of watch."""
