"""Which of the watches' problems somebody has to look at."""

from __future__ import annotations

from typing import NamedTuple


class Alarm(NamedTuple):
    watch: str
    reason: str
    """Such as `nginx.service has failed`."""
    subject: str = ''
    """What `forget` takes, if that would end the alarm."""
