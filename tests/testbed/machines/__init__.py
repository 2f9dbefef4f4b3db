"""Real machines for tests: LXD containers that run systemd and snapd."""

from tests.testbed.machines._lxd import Lxd
from tests.testbed.machines._machine import Machine

__all__ = ['Lxd', 'Machine']
