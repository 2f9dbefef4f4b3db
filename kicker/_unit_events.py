"""What a watch tells of the systemd units that it follows, beside its readings."""

from __future__ import annotations

from typing import Literal, NamedTuple

Job = Literal['start', 'stop']

# It has a start job for as long as the machine is going down.
SHUTDOWN = 'shutdown.target'


class UnitState(NamedTuple):
    active_state: str
    """As systemd has it, but `active` during a reload too."""
    is_down: bool
    """Whether it neither runs nor is on its way up, or keeps restarting."""
    label: str = ''
    """Whatever else a reading shows of it."""
    has_stop_job: bool = False
    keeps_restarting: bool = False
    was_seen_up: bool = True
    """Whether it has been anything but inactive while it was followed."""
    never_started: bool = False
    """Whether systemd is known not to have started it since the machine booted."""
    is_changing_on_request: bool = False
    """Whether it is starting because somebody asked, or is stopping and may be restarted."""
    is_unused: bool = False
    """Whether it is known never to have run on this machine, as after its package is installed."""
    may_be_needless: bool = False
    """Whether it has just exited, and may turn out to be a spare service with nothing to do."""
    is_job: bool = False
    """Whether it is a watched one-shot, which is inactive when it has succeeded."""

    @property
    def has_failed(self) -> bool:
        """It still has while systemd tries again."""
        return 'failed' in (self.active_state, self.label)


class UnitEvent(NamedTuple):
    """A unit has just changed its state, which no reading may show yet."""

    unit: str
    job: Job | None = None
    """What somebody asked for, if this is its beginning. A restart begins with a stop."""
    is_starting: bool = False
    """Whether it has a process, or is getting one."""
    has_ended: bool = False
    """Whether it has come to rest without failing, after a stop or by its own exit."""
    stopped_at: float = 0.0
    """For a stop or an end, when it began, by the wall clock."""
