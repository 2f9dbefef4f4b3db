"""A subordinate charm that runs its principal's update-status when a watch changes."""

from .charm import StatusKicker

__all__ = ['StatusKicker']
