"""The environment that a probe's program inherits."""

from __future__ import annotations

import os

from ..._hook_paths import LIBRARIES_VARIABLE, MODULES_VARIABLE

# These are the service's own. Some would let a program speak to systemd in its name.
_PRIVATE = {
    *('NOTIFY_SOCKET', 'WATCHDOG_PID', 'WATCHDOG_USEC', 'JOURNAL_STREAM', 'INVOCATION_ID'),
    *('STATE_DIRECTORY', 'RUNTIME_DIRECTORY', 'SYSTEMD_EXEC_PID'),
    *(MODULES_VARIABLE, LIBRARIES_VARIABLE),
}
_LOCAL_HOSTS = 'localhost,127.0.0.1,::1'
# On a login shell's PATH, but not on every system's for services.
_SNAP_COMMANDS = '/snap/bin'


def for_programs() -> dict[str, str]:
    environment = {k: v for k, v in os.environ.items() if k not in _PRIVATE}
    exempt = environment.get('no_proxy') or environment.get('NO_PROXY')
    if exempt != '*':
        exempt = f'{exempt},{_LOCAL_HOSTS}' if exempt else _LOCAL_HOSTS
        environment.update(no_proxy=exempt, NO_PROXY=exempt)
    if _SNAP_COMMANDS not in (folders := os.get_exec_path()):
        environment['PATH'] = os.pathsep.join([*folders, _SNAP_COMMANDS])
    return environment
