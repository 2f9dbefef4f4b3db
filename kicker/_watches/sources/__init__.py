"""The ways in which probes reach their sources. No hook imports these."""
