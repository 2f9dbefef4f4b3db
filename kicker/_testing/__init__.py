"""`kicker.testing`: the real delivery code around a simulated daemon, for charms' tests."""
