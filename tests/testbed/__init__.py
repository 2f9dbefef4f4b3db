"""Real machines, a Juju stand-in and a test snap: see docs/testbed.md."""
