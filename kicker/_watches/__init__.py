"""Watches: what a charm defines, and what probes it.

``kinds/`` has one file for each kind of watch. Hooks import those, so they import ``sources/``,
and whatever else is slow to load, only once a probe runs.
"""
