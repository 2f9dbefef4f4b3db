"""The parts of a machine that the service's sandbox hides, unless a watch needs them."""

from __future__ import annotations

import os
import re

# The unit file lists in this variable the openings that it did not make.
CLOSED_VARIABLE = 'KICKER_CLOSED'
# The unit file sets this one, to say that there is a sandbox.
SANDBOX_VARIABLE = 'KICKER_SANDBOX'
# And this one to the socket of the service that runs programs outside the sandbox.
SUPERVISOR_VARIABLE = 'KICKER_SUPERVISOR'
# The mounts outside the sandbox.
HOST_MOUNTS = '/proc/1/mountinfo'

# The openings that paths need, each with those paths.
_BY_PATH = {
    'devices': r'/dev(?!/(null|shm)(/|$))(/|$)',
    'modules': r'(/usr)?/lib/modules(/|$)',
    'processes': r'/proc/\d+(/|$)',
    # The kernel shows these only to a process that may trace their owner.
    'tracing': r'/proc/\d+/(task/\d+/)?(cwd|environ|exe|fd|fdinfo|io|s?map\w+|ns|root)(/|$)',
}
OPENINGS = frozenset({*_BY_PATH, 'netlink'})
_FOLDERS = ('/dev', '/lib/modules', '/usr/lib/modules', '/proc/')


def needed_for(path: str) -> set[str]:
    """Return the openings that an absolute path needs, as far as its text tells."""
    path = os.path.normpath('/' + path.lstrip('/'))
    if not path.startswith(_FOLDERS):  # Saves an ordinary hook from compiling the patterns.
        return set()
    return {name for name, pattern in _BY_PATH.items() if re.match(pattern, path)}
