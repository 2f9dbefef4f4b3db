"""What the daemon of a subordinate does for its principal, and for its own status."""
